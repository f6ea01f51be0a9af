//! `pqdns shim`.

use std::error::Error;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::num::NonZero;

use ipnet::IpNet;
use pqdns_fragment::Method;
use pqdns_server::{ShimSettings, parse_network, run_shim};
use pqdns_transport::Peers;

const DNS_PORT: u16 = 53;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// qbf or arrf
    #[arg(long)]
    method: Method,

    /// Where to take UDP and TCP. May be given more than once
    #[arg(long, required = true, value_name = "ADDR:PORT", value_parser = parse_socket)]
    listen: Vec<SocketAddr>,

    /// The authoritative server
    #[arg(long, value_name = "ADDR:PORT", value_parser = parse_socket)]
    server: SocketAddr,

    /// The resolvers that get fragments [default: for qbf, all; for arrf, none, since its replies
    /// confuse a resolver that does not know it]
    #[arg(long, value_name = "CIDR,…", value_delimiter = ',', value_parser = parse_network)]
    peers: Vec<IpNet>,
}

pub(crate) fn run(
    Arguments { method, listen, server, peers }: Arguments,
) -> Result<String, Box<dyn Error>> {
    let is_on_this_host = || UdpSocket::bind((server.ip(), 0)).is_ok();
    let catches = |own: &SocketAddr| {
        let is_wildcard = own.ip().is_unspecified() && own.is_ipv4() == server.is_ipv4();
        own.port() == server.port() && (own.ip() == server.ip() || is_wildcard && is_on_this_host())
    };
    if listen.iter().any(catches) {
        return Err(format!(
            "--server {server} is the shim itself; move the server to another port"
        )
        .into());
    }
    let peers = match method {
        Method::Qbf if peers.is_empty() => Peers::everyone(method),
        _ => Peers::default().with(&peers, method, method.fastest_mode()),
    };
    let threads = std::thread::available_parallelism().map_or(1, NonZero::get);
    run_shim(&ShimSettings { listen, server, peers, threads })?;
    Ok(String::new())
}

fn parse_socket(text: &str) -> Result<SocketAddr, &'static str> {
    let bare = || text.parse::<IpAddr>().map(|address| (address, DNS_PORT).into());
    text.parse()
        .or_else(|_| bare())
        .map_err(|_| "expected an address and port, such as 192.0.2.1:53 or [::1]:53")
}
