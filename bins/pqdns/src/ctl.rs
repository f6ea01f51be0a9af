//! `pqdns ctl`.

use std::collections::BTreeMap;
use std::error::Error;
use std::net::IpAddr;
use std::path::PathBuf;

use pqdns_api::{ListStatus, Status, request};
use pqdns_server::Config;
use pqdns_wire::Name;
use tokio::net::UnixStream;

use crate::admin::call;
use crate::query::parse_question;
use crate::{or_installed, printable, runs_own_resolver};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// pqdnsd's configuration, to find its state folder [default: /etc/pqdns/pqdnsd.toml, unless
    /// you run a pqdnsd of your own]
    #[arg(short, long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Its control socket [default: control.sock in the state folder]
    #[arg(long, global = true, value_name = "FILE")]
    socket: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show counts, lists and upstreams
    Status,

    /// Check the network, the clock, the anchors, clients and files; exits with 1 on a problem
    Doctor,

    /// Apply the configuration file again
    Reload,

    /// Download the lists now
    Refresh,

    /// Drop a name and all below it from the cache, or everything
    Flush {
        #[arg(default_value = ".", value_parser = Name::from_unicode)]
        name: Name,
    },

    /// Block nothing for a time, such as 90s, 5m or 1h
    Pause {
        #[arg(default_value = "5m")]
        time: String,
    },

    /// End a pause
    Resume,

    /// Say whether a name is local, blocked, allowed or cached, and why it resolves or fails
    Why {
        #[arg(required = true, value_name = "NAME TYPE")]
        words: Vec<String>,

        /// Only for this client's group
        #[arg(long, value_name = "ADDRESS")]
        client: Option<IpAddr>,
    },
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(
    Arguments { command, config, socket }: Arguments,
) -> Result<String, Box<dyn Error>> {
    let path = match socket {
        Some(path) => path,
        None => Config::load_control_socket(or_installed(config, runs_own_resolver).as_deref())?
            .ok_or("there is no state folder: give --config or --socket")?,
    };
    let stream = UnixStream::connect(&path).await.map_err(|error| {
        format!(
            "cannot reach pqdnsd at {}: {error}. Run this as its user or as root, with its \
             --config",
            path.display()
        )
    })?;
    let lines = match command {
        Command::Status => describe(&call(stream, request::Status::default(), None).await?),
        Command::Doctor => {
            return crate::doctor::report(&call(stream, request::Doctor::default(), None).await?);
        }
        Command::Reload => call(stream, request::Reload::default(), None).await?,
        Command::Refresh => call(stream, request::Refresh::default(), None).await?,
        Command::Flush { name } => call(stream, request::Flush::new(&name), None).await?,
        Command::Pause { time } => call(stream, request::Pause::new(&time), None).await?,
        Command::Resume => call(stream, request::Pause::new("0"), None).await?,
        Command::Why { words, client } => {
            let question = parse_question(&words.iter().map(String::as_str).collect::<Vec<_>>())?;
            call(stream, request::Why::new(&question, client), None).await?
        }
    };
    Ok(printable(&(lines.join("\n") + "\n")))
}

fn describe(status: &Status) -> Vec<String> {
    let count = |counts: &BTreeMap<_, f64>, label| counts.get(label).copied().unwrap_or_default();
    let sources = ["cache", "upstream", "local", "blocked", "stale"]
        .map(|source| format!("{} {source}", count(&status.by_source, source)));
    let failed = count(&status.by_status, "SERVFAIL");
    let mut lines = vec![
        format!("pqdnsd {}, {:.0} MiB", status.version, status.memory_bytes / 1_048_576.0),
        format!("queries:   {} ({}); {failed} failed", status.queries, sources.join(", ")),
        format!("cache:     {} answers", status.cached_answers),
        match status.paused_seconds {
            0.0 => "blocking:  on".into(),
            seconds => format!("blocking:  paused for {seconds} s"),
        },
    ];
    for ListStatus { name, rules, skipped, error, .. } in &status.lists {
        let error = error.as_ref().map(|error| format!("; {error}")).unwrap_or_default();
        lines.push(format!("list:      {name}: {rules} rules, {skipped} lines skipped{error}"));
    }
    for (upstream, &up) in &status.upstreams_up {
        lines.push(format!("upstream:  {upstream} is {}", if up > 0.0 { "up" } else { "down" }));
    }
    if let Some(shared) = &status.shared_cache {
        let state = if shared.up { "up" } else { "down, and the log says why" };
        let counts = shared.lookups.iter().map(|(result, count)| format!("{count} {result}"));
        let counts = counts.reduce(|all, next| format!("{all}, {next}")).unwrap_or("none".into());
        lines.push(format!("shared:    the store is {state}; lookups: {counts}"));
    }
    lines
}
