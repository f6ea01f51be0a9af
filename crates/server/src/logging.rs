//! The log on standard error.

use std::io;
use std::sync::OnceLock;

use pqdns_config::tables::Log;
use pqdns_config::values::LogFormat;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, Registry, fmt, reload};

type Change = Box<dyn Fn(&Log) + Send + Sync>;

/// Unset if a program that embeds the server has set up its own log.
static CHANGE: OnceLock<Change> = OnceLock::new();

pub(crate) fn start(log: &Log) {
    let (format_layer, format) = reload::Layer::new(lines(log));
    let (level_layer, level) = reload::Layer::new(log.level.get());
    if Registry::default().with(format_layer).with(level_layer).try_init().is_ok() {
        let change = move |log: &Log| {
            let _ = format.reload(lines(log));
            let _ = level.reload(log.level.get());
        };
        let _ = CHANGE.set(Box::new(change));
    }
}

pub(crate) fn change(log: &Log) {
    CHANGE.get().inspect(|change| change(log));
}

fn lines(log: &Log) -> Box<dyn Layer<Registry> + Send + Sync> {
    let layer = fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    match *log.format {
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
        _ => layer.boxed(),
    }
}
