//! `pqdns shim`.

use std::error::Error;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::num::NonZero;
use std::path::PathBuf;

use clap::ArgGroup;
use ipnet::IpNet;
use pqdns_fragment::Method;
use pqdns_host::Account;
use pqdns_server::{parse_network, run_shim_as};
use pqdns_setup::{DNS_PORT, ENCRYPTED_PORT};
use pqdns_shim::Settings;
use pqdns_tls::Files;
use pqdns_transport::{Limits, Peers};

#[derive(clap::Args)]
#[command(
    group = ArgGroup::new("purpose").args(["method", "dot", "doq"]).required(true).multiple(true),
    group = ArgGroup::new("encrypted").args(["dot", "doq"]).multiple(true)
)]
pub(crate) struct Arguments {
    /// The authoritative server
    #[arg(long, value_name = "ADDR:PORT", value_parser = parse_socket::<DNS_PORT>)]
    server: SocketAddr,

    /// Where to take DNS over TLS [default port: 853]. May be given more than once
    #[arg(long, value_name = "ADDR:PORT", value_parser = parse_socket::<ENCRYPTED_PORT>)]
    dot: Vec<SocketAddr>,

    /// The same for DNS over QUIC
    #[arg(long, value_name = "ADDR:PORT", value_parser = parse_socket::<ENCRYPTED_PORT>)]
    doq: Vec<SocketAddr>,

    /// A PEM chain. Give a classical one and an ML-DSA one, and each client gets the best that it
    /// takes [default: both kinds, made anew at each start]
    #[arg(long, value_name = "FILE", requires = "encrypted")]
    certificate: Vec<PathBuf>,

    /// The key of each, in the same order [default: in the chain's file]
    #[arg(long, value_name = "FILE", requires = "certificate")]
    key: Vec<PathBuf>,

    /// Where to take UDP and TCP. May be given more than once
    #[arg(long, value_name = "ADDR:PORT", value_parser = parse_socket::<DNS_PORT>)]
    listen: Vec<SocketAddr>,

    /// How to split large answers there: qbf or arrf
    #[arg(long, requires = "listen")]
    method: Option<Method>,

    /// The resolvers that get fragments [default: for qbf, all; for arrf, none, since its replies
    /// confuse a resolver that does not know it]
    #[arg(long, value_name = "CIDR,…", value_delimiter = ',', value_parser = parse_network, requires = "method")]
    peers: Vec<IpNet>,

    /// Small UDP replies a second to one public network, fragments included. 0 is no limit
    #[arg(long, value_name = "N", default_value_t = Limits::default().reply_rate, requires = "listen")]
    reply_rate: u32,

    /// Where to serve /metrics, to anyone
    #[arg(long, value_name = "ADDR:PORT")]
    metrics: Option<SocketAddr>,

    /// The user to become once the ports are open
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
}

impl Arguments {
    fn relays_to_itself(&self) -> bool {
        let server = self.server;
        let is_on_this_host = || UdpSocket::bind((server.ip(), 0)).is_ok();
        let catches = |own: &SocketAddr| {
            let is_wildcard = own.ip().is_unspecified() && own.is_ipv4() == server.is_ipv4();
            own.port() == server.port()
                && (own.ip() == server.ip() || is_wildcard && is_on_this_host())
        };
        self.listen.iter().chain(&self.dot).any(catches)
    }

    fn peers(&self) -> Peers {
        match self.method {
            Some(Method::Qbf) if self.peers.is_empty() => Peers::everyone(Method::Qbf),
            Some(method) => Peers::default().with(&self.peers, method, method.fastest_mode()),
            None => Peers::default(),
        }
    }

    fn certificates(&self) -> Result<Vec<Files>, &'static str> {
        let keys = if self.key.is_empty() { &self.certificate } else { &self.key };
        if keys.len() != self.certificate.len() {
            return Err("give one --key for each --certificate, or none");
        }
        let pairs = self.certificate.iter().cloned().zip(keys.iter().cloned());
        Ok(pairs.map(|(certificate, key)| Files { certificate, key }).collect())
    }
}

pub(crate) fn run(arguments: Arguments) -> Result<String, Box<dyn Error>> {
    if arguments.relays_to_itself() {
        let server = arguments.server;
        return Err(format!(
            "--server {server} is the shim itself; move the server to another port"
        )
        .into());
    }
    let user = arguments.user.as_deref().map(Account::find).transpose()?;
    let mut settings = Settings::new(arguments.server);
    settings.peers = arguments.peers();
    settings.certificates = arguments.certificates()?;
    settings.listen = arguments.listen;
    settings.dot = arguments.dot;
    settings.doq = arguments.doq;
    settings.metrics = arguments.metrics;
    settings.reply_rate = arguments.reply_rate;
    settings.threads = std::thread::available_parallelism().map_or(1, NonZero::get);
    run_shim_as(settings, user.as_ref())?;
    Ok(String::new())
}

fn parse_socket<const PORT: u16>(text: &str) -> Result<SocketAddr, &'static str> {
    let bare = || text.parse::<IpAddr>().map(|address| (address, PORT).into());
    text.parse()
        .or_else(|_| bare())
        .map_err(|_| "expected an address and port, such as 192.0.2.1:53 or [::1]:53")
}
