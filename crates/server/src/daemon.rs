//! The life of the process: logs, limits, reloads and a clean stop.

use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use pqdns_metrics::Metrics;
use pqdns_resolver::SystemClock;
use pqdns_resolver::trace::Trace;
use pqdns_wire::Question;
use tokio::runtime::Runtime;

use crate::config::{Log, LogFormat};
use crate::demo::Demo;
use crate::lan::{Lists, NameFiles};
use crate::listeners::{Inherited, Listeners};
use crate::network::Wiring;
use crate::service::{self, News};
use crate::signals::{Signal, Signals};
use crate::state::StateFolder;
use crate::{Config, Server, Shim, ShimSettings, StartError};

const DNS_PORT: u16 = 53;

/// Runs the resolver until SIGTERM or Ctrl-C.
pub fn run(config: Config) -> Result<(), StartError> {
    let start = |listeners, config| {
        Server::start_bound(listeners, config, Arc::new(SystemClock), on_usual_port)
    };
    serve(config, start, |_| String::new())
}

/// Runs the resolver over the demo's zones, which replace the configured hints and anchors.
pub fn run_demo(config: Config) -> Result<(), StartError> {
    // It makes the local CA, so it must start after privileges are dropped.
    let mut name_servers = None;
    let start = |listeners, mut config| {
        name_servers.insert(Demo::start(&mut config)?).start_resolver(listeners, config)
    };
    serve(config, start, Demo::guide)
}

/// Traces `question` in this process, as a resolver with `config` would. Opens no listener.
pub async fn trace_here(config: Config, question: &Question) -> Result<Trace, StartError> {
    let metrics = Metrics::default();
    let wiring = Wiring::on_sockets(Arc::new(SystemClock), on_usual_port, &config.peers, &metrics);
    let resolver = wiring.resolver(&config, &metrics)?;
    if config.follows_anchors {
        resolver.restore_anchors(&StateFolder(config.state_dir.clone()).anchors());
    }
    let mut files = NameFiles::default();
    let now = resolver.unix_time().into();
    files.refresh(&config.local, now);
    resolver.set_local_names(files.names(&config.local, now));
    Ok(resolver.trace(question).await)
}

/// Reads the lists and the files of local names as a start would, and logs what each holds.
/// Returns whether every list that is a file can be used.
pub fn check(config: &Config) -> bool {
    start_logging(&Log::default());
    config.warnings().for_each(|warning| tracing::warn!("{warning}"));
    NameFiles::default().refresh(&config.local, 0);
    let mut lists = Lists::new(None);
    lists.refresh(&config.block);
    !lists.has_bad_file()
}

fn on_usual_port(server: IpAddr) -> Option<SocketAddr> {
    Some((server, DNS_PORT).into())
}

/// Runs a shim until SIGTERM or Ctrl-C.
pub fn run_shim(settings: &ShimSettings) -> Result<(), StartError> {
    let (runtime, mut signals) = prepare(&Log::default())?;
    if settings.peers.is_empty() {
        tracing::warn!("there are no --peers, so every client gets ordinary answers");
    }
    let shim = Shim::start(settings)?;
    for address in shim.addresses() {
        tracing::info!(%address, server = %settings.server, "listening");
    }
    while runtime.block_on(signals.next()) == Signal::Reload {}
    Ok(())
}

fn serve(
    config: Config,
    start: impl FnOnce(Listeners, Config) -> Result<Server, StartError>,
    greeting: fn(&Server) -> String,
) -> Result<(), StartError> {
    let inherited = Inherited::from_environment()?;
    let (runtime, mut signals) = prepare(&config.log)?;
    config.warnings().for_each(|warning| tracing::warn!("{warning}"));
    let listeners = Listeners::take_or_bind(&config, inherited)?;
    let threads = config.threads;
    crate::privileges::settle(&config)?;
    let mut server = start(listeners, config)?;
    if let Some(interval) = service::watchdog_interval() {
        server.watch(interval, || service::tell(News::Alive))?;
    }
    for (listener, address) in server.addresses() {
        tracing::info!(%listener, %address, "listening");
    }
    tracing::info!(version = %env!("CARGO_PKG_VERSION"), threads, "ready");
    let _ = io::stdout().write_all(greeting(&server).as_bytes());
    service::tell(News::Ready);

    while runtime.block_on(signals.next()) == Signal::Reload {
        service::tell(News::Reloading);
        // The outcome is logged.
        let _ = server.reload();
        service::tell(News::Ready);
    }
    service::tell(News::Stopping);
    tracing::info!("stopping");
    server.stop();
    Ok(())
}

/// Comes before the ports open, so that whoever sees them open can stop us cleanly.
fn prepare(log: &Log) -> io::Result<(Runtime, Signals)> {
    start_logging(log);
    #[cfg(unix)]
    raise_file_limit();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let signals = runtime.block_on(async { Signals::listen() })?;
    Ok((runtime, signals))
}

fn start_logging(log: &Log) {
    let builder = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_target(false)
        .with_max_level(log.level.0);
    // A program that embeds the server may have set up logging already.
    let _ = match log.format.0 {
        LogFormat::Text => builder.log_internal_errors(false).try_init(),
        LogFormat::Json => builder.log_internal_errors(false).json().flatten_event(true).try_init(),
    };
}

/// Each upstream query has a socket of its own, and the usual soft limit is only 1024.
#[cfg(unix)]
pub fn raise_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
}
