//! `pqdns query`.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pqdns_fragment::Method;
use pqdns_metrics::Metrics;
use pqdns_transport::{Address, Fetcher, Peers, Remote, Transport};
use pqdns_wire::{Edns, Flags, Message, Name, Question, RrType};

use crate::client::{self, DEFAULT_SERVER};
use crate::report::Report;
use crate::say;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The name, or an address for a reverse lookup; the type [default: A]; and the server
    /// [default: @127.0.0.1:5335]. A server is @ADDRESS, or @SCHEME://HOST[:PORT][/PATH][#NAME]
    /// with udp, tcp, tls, https, h3 or quic. Without a port it is 53, 853 or 443
    #[arg(required = true, value_name = "NAME TYPE @SERVER")]
    words: Vec<String>,

    /// Print the reply as JSON
    #[arg(long)]
    json: bool,

    /// Ask for signatures and proofs (the DO bit)
    #[arg(long)]
    dnssec: bool,

    /// Ask for the data even if it is bogus (the CD bit)
    #[arg(long)]
    cd: bool,

    /// Use this port, whatever the server's address says
    #[arg(short, long)]
    port: Option<u16>,

    #[command(flatten)]
    client: client::Options,

    /// Take a large answer over UDP in fragments, by "qbf" or "arrf"
    #[arg(long, value_name = "METHOD")]
    fragments: Option<Method>,

    /// For those used to dig. An address is looked up in reverse anyway
    #[arg(short = 'x', hide = true)]
    _reverse: bool,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(mut arguments: Arguments) -> Result<String, Box<dyn Error>> {
    let mut servers = Vec::new();
    let mut words = Vec::new();
    for word in &arguments.words {
        match word.split_at_checked(1) {
            Some(("@", server)) => servers.push(server),
            Some(("+", "dnssec")) => arguments.dnssec = true,
            Some(("+", "cd" | "cdflag")) => arguments.cd = true,
            Some(("+", _)) => {
                return Err(
                    format!("{word} is an option of dig; `pqdns query --help` lists ours").into()
                );
            }
            _ => words.push(word.as_str()),
        }
    }
    if servers.len() > 1 {
        return Err("give only one @server".into());
    }
    let mut server: Address = servers.first().unwrap_or(&DEFAULT_SERVER).parse()?;
    server.port = arguments.port.unwrap_or(server.port);
    let flags = Flags::RD | Flags::AD | Flags::CD.when(arguments.cd);
    let query = Message::query(parse_question(&words)?, flags, Some(Edns::new(arguments.dnssec)));
    let peers = match arguments.fragments {
        Some(_) if server.transport != Transport::Udp => {
            return Err("--fragments is for UDP".into());
        }
        Some(method) => Peers::everyone(method),
        None => Peers::default(),
    };
    let metrics = Metrics::default();
    let fetcher = Arc::new(Fetcher::new(peers, metrics.large_answers().clone()));
    let remote = arguments.client.remote(&server)?.fetching_with(&fetcher);
    let report = ask(&remote, &query, arguments.client.patience()).await;
    let report = report.map_err(|error| format!("no answer from {server}: {error}"))?;
    if let Some(method) = arguments.fragments {
        let counts = metrics.snapshot();
        match counts
            .by("pqdns_large_answers_total", "method")
            .into_iter()
            .filter(|&(_, count)| count > 0.0)
            .count()
        {
            0 => say("The answer needed no fragments."),
            1 => say(&format!("The answer came in fragments, by {}.", method.name())),
            _ => say("Fragments did not work, so the answer came over TCP."),
        }
    }
    Ok(if arguments.json { format!("{:#}\n", report.to_json()) } else { report.to_string() })
}

async fn ask(
    remote: &Remote,
    query: &Message,
    patience: Duration,
) -> Result<Report, Box<dyn Error>> {
    let server = remote.address().clone();
    let hosts = client::hosts(&server).await?;
    let start = Instant::now();
    let bytes = remote.exchange(&hosts, query.to_bytes(), patience).await?;
    let elapsed = start.elapsed();
    let handshake = remote.last_handshake();
    Ok(Report { reply: Message::parse(&bytes)?, server, size: bytes.len(), elapsed, handshake })
}

pub(crate) fn parse_question(words: &[&str]) -> Result<Question, String> {
    let is_type = |word: &str| word.parse::<RrType>().is_ok();
    let (name, rtype) = match *words {
        [name] => (name, None),
        [name, class, rtype] if class.eq_ignore_ascii_case("in") => (name, Some(rtype)),
        // As with dig, the type may come first.
        [first, second] if is_type(first) && !is_type(second) => (second, Some(first)),
        [name, rtype] => (name, Some(rtype)),
        _ => return Err("give a name, and at most one type".into()),
    };
    let (name, default_type) = name.parse().map_or((name.to_owned(), RrType::A), |address| {
        (Name::reverse_of(address).to_string(), RrType::PTR)
    });
    let name = Name::from_unicode(&name)
        .map_err(|error| format!("{name:?} is not a domain name: {error}"))?;
    Ok(Question::new(name, rtype.map_or(Ok(default_type), str::parse)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn questions_are_read_as_people_type_them() {
        for (words, expected) in [
            (&["Example.org"][..], "example.org. A"),
            (&["example.org", "mx"], "example.org. MX"),
            (&["mx", "example.org"], "example.org. MX"),
            (&["bücher.example", "TYPE65"], "xn--bcher-kva.example. HTTPS"),
            (&["192.0.2.1"], "1.2.0.192.in-addr.arpa. PTR"),
        ] {
            assert_eq!(parse_question(words).unwrap().to_string(), expected);
        }
        assert!(
            parse_question(&["example.org", "typé"]).unwrap_err().contains("not a record type")
        );
    }
}
