//! The operator's tool.

mod cert;
mod query;
mod report;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

/// The operator's tool for pqdnsd.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Ask a DNS server one question
    #[command(override_usage = "pqdns query [OPTIONS] NAME [TYPE] [@SERVER]")]
    Query(query::Arguments),

    /// Make and inspect certificates, and export the local CA
    #[command(subcommand)]
    Cert(cert::Command),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Query(arguments) => query::run(arguments).await,
        Command::Cert(command) => cert::run(command),
    };
    match result {
        Ok(output) => {
            // The reader may have closed the pipe, as `head` does.
            let _ = std::io::stdout().write_all(output.as_bytes());
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("pqdns: {error}");
            ExitCode::FAILURE
        }
    }
}
