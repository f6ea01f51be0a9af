//! The resolver.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use pqdns_server::Config;

/// A validating DNS resolver with post-quantum DNSSEC.
///
/// Runs in the foreground until SIGTERM or Ctrl-C, and reloads on SIGHUP. Without a configuration
/// file, it resolves from the root servers and listens on 127.0.0.1:5335.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The TOML configuration file
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Check the configuration and the files that it names, and exit
    #[arg(long)]
    check: bool,

    /// Resolve over a built-in tree of signed zones on loopback, with no need for the Internet
    #[arg(long, conflicts_with = "check")]
    demo: bool,

    /// Write the man page and shell completions into a folder such as /usr/local/share, and exit
    #[arg(long, value_name = "DIR", exclusive = true)]
    manuals: Option<PathBuf>,
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("pqdnsd: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: Arguments) -> Result<(), Box<dyn Error>> {
    if let Some(share) = arguments.manuals {
        return Ok(pqdns_manual::write(Arguments::command(), 8, &share)?);
    }
    let config = Config::load(arguments.config.as_deref())?;
    if arguments.check {
        if !pqdns_server::check(&config) {
            return Err("a list cannot be used".into());
        }
        println!("The configuration is valid.");
    } else if arguments.demo {
        pqdns_server::run_demo(config)?;
    } else {
        pqdns_server::run(config)?;
    }
    Ok(())
}
