//! `pqdns query`.

use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use pqdns_transport::client;
use pqdns_wire::{Edns, Flags, Message, Name, Question, RrType};

use crate::report::Report;

const DEFAULT_SERVER: &str = "127.0.0.1:5335";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The name, or an address for a reverse lookup; the type [default: A]; and the server, as
    /// @ADDRESS[:PORT], @udp://… or @tcp://… [default: @127.0.0.1:5335]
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

    /// Seconds to wait for the reply
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    timeout: u16,
}

pub(crate) async fn run(arguments: Arguments) -> Result<String, Box<dyn Error>> {
    let (servers, words): (Vec<_>, Vec<_>) =
        arguments.words.iter().map(String::as_str).partition(|word| word.starts_with('@'));
    let (over_tcp, server) = match servers[..] {
        [] => parse_server(DEFAULT_SERVER)?,
        [server] => parse_server(&server[1..])?,
        _ => return Err("give only one @server".into()),
    };
    let flags = Flags::RD | Flags::AD | Flags::CD.when(arguments.cd);
    let query = Message::query(parse_question(&words)?, flags, Some(Edns::new(arguments.dnssec)));
    let report = tokio::time::timeout(
        Duration::from_secs(arguments.timeout.into()),
        ask(server, over_tcp, &query),
    )
    .await
    .map_err(|_| format!("no reply from {server} in {} seconds", arguments.timeout))?
    .map_err(|error| format!("no answer from {server}: {error}"))?;
    Ok(if arguments.json { format!("{:#}\n", report.to_json()) } else { report.to_string() })
}

async fn ask(
    server: SocketAddr,
    mut over_tcp: bool,
    query: &Message,
) -> Result<Report, Box<dyn Error>> {
    let start = Instant::now();
    loop {
        let bytes = match over_tcp {
            true => client::over_tcp(server, query.to_bytes()).await?,
            false => client::over_udp(server, query.to_bytes()).await?,
        };
        let reply = Message::parse(&bytes)?;
        if over_tcp || !reply.flags.has(Flags::TC) {
            let transport = if over_tcp { "tcp" } else { "udp" };
            return Ok(Report {
                reply,
                server,
                transport,
                size: bytes.len(),
                elapsed: start.elapsed(),
            });
        }
        over_tcp = true;
    }
}

fn parse_server(text: &str) -> Result<(bool, SocketAddr), String> {
    let (scheme, address) = text.split_once("://").unwrap_or(("udp", text));
    let over_tcp = match scheme.to_ascii_lowercase().as_str() {
        "udp" => false,
        "tcp" => true,
        _ => return Err(format!("{scheme:?} is not a transport: use udp:// or tcp://")),
    };
    let address = address
        .parse()
        .or_else(|_| address.trim_matches(['[', ']']).parse().map(|ip| SocketAddr::new(ip, 53)));
    Ok((
        over_tcp,
        address.map_err(|_| {
            format!("{text:?} is not a server address, such as 192.0.2.1 or [::1]:5335")
        })?,
    ))
}

fn parse_question(words: &[&str]) -> Result<Question, String> {
    let (name, rtype) = match *words {
        [name] => (name, None),
        // As with dig, the type may come first.
        [first, second] if second.contains('.') && first.parse::<RrType>().is_ok() => {
            (second, Some(first))
        }
        [name, rtype] => (name, Some(rtype)),
        _ => return Err("give a name, and at most one type".into()),
    };
    let (name, default_type) = name
        .parse()
        .map_or((name.to_owned(), RrType::A), |address| (reverse_name(address), RrType::PTR));
    let name = Name::from_unicode(&name)
        .map_err(|error| format!("{name:?} is not a domain name: {error}"))?;
    Ok(Question::new(name, rtype.map_or(Ok(default_type), str::parse)?))
}

fn reverse_name(address: IpAddr) -> String {
    match address {
        IpAddr::V4(v4) => {
            v4.octets().iter().fold("in-addr.arpa".into(), |name, byte| format!("{byte}.{name}"))
        }
        IpAddr::V6(v6) => v6.octets().iter().fold("ip6.arpa".into(), |name, byte| {
            format!("{:x}.{:x}.{name}", byte & 15, byte >> 4)
        }),
    }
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
