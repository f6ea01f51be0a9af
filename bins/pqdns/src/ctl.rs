//! `pqdns ctl`.

use std::error::Error;
use std::net::IpAddr;
use std::path::PathBuf;

use hyper::Method;
use pqdns_server::Config;
use pqdns_wire::Name;
use serde_json::Value;
use tokio::net::UnixStream;

use crate::admin::{Call, parameters_of};
use crate::query::parse_question;
use crate::{or_installed, printable, runs_own_resolver};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// pqdnsd's configuration, to find its state folder [default: /etc/pqdns/pqdnsd.toml, unless you run a pqdnsd of your own]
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
            "cannot reach pqdnsd at {}: {error}. Run this as its user or as root, with its --config",
            path.display()
        )
    })?;
    let (name, parameters) = match command {
        Command::Status => {
            let status = Call { method: Method::GET, name: "status", parameters: Vec::new() }
                .send(stream, None)
                .await?;
            return Ok(printable(&describe(&status)));
        }
        Command::Doctor => {
            let call = Call { method: Method::POST, name: "doctor", parameters: Vec::new() };
            return crate::doctor::report(&call.send::<Vec<_>>(stream, None).await?);
        }
        Command::Reload => ("reload", Vec::new()),
        Command::Refresh => ("refresh", Vec::new()),
        Command::Flush { name } => ("flush", vec![("name", name.to_string())]),
        Command::Pause { time } => ("pause", vec![("time", time)]),
        Command::Resume => ("pause", vec![("time", "0".into())]),
        Command::Why { words, client } => {
            let mut parameters = parameters_of(&parse_question(
                &words.iter().map(String::as_str).collect::<Vec<_>>(),
            )?);
            parameters.extend(client.map(|client| ("client", client.to_string())));
            ("why", parameters)
        }
    };
    let lines: Vec<String> =
        Call { method: Method::POST, name, parameters }.send(stream, None).await?;
    Ok(printable(&(lines.join("\n") + "\n")))
}

fn describe(status: &Value) -> String {
    let number = |value: &Value| value.as_f64().unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let sources = ["cache", "upstream", "local", "blocked", "stale"]
        .map(|source| format!("{} {source}", number(&status["by_source"][source])));
    let mut lines = vec![
        format!(
            "pqdnsd {}, {:.0} MiB",
            text(&status["version"]),
            number(&status["memory_bytes"]) / 1_048_576.0
        ),
        format!(
            "queries:   {} ({}); {} failed",
            number(&status["queries"]),
            sources.join(", "),
            number(&status["by_status"]["SERVFAIL"])
        ),
        format!("cache:     {} answers", number(&status["cached_answers"])),
        match number(&status["paused_seconds"]) {
            0.0 => "blocking:  on".into(),
            seconds => format!("blocking:  paused for {seconds} s"),
        },
    ];
    for list in status["lists"].as_array().into_iter().flatten() {
        let error = list["error"].as_str().map(|error| format!("; {error}")).unwrap_or_default();
        lines.push(format!(
            "list:      {}: {} rules, {} lines skipped{error}",
            text(&list["name"]),
            list["rules"],
            list["skipped"]
        ));
    }
    for (upstream, is_up) in status["upstreams_up"].as_object().into_iter().flatten() {
        lines.push(format!(
            "upstream:  {upstream} is {}",
            if number(is_up) > 0.0 { "up" } else { "down" }
        ));
    }
    if let Some(is_up) = status["shared_cache"]["up"].as_bool() {
        let lookups = status["shared_cache"]["lookups"].as_object().into_iter().flatten();
        let counts: Vec<_> =
            lookups.map(|(result, count)| format!("{} {result}", number(count))).collect();
        let state = if is_up { "up" } else { "down, and the log says why" };
        let counts = if counts.is_empty() { "none".into() } else { counts.join(", ") };
        lines.push(format!("shared:    the store is {state}; lookups: {counts}"));
    }
    lines.join("\n") + "\n"
}
