//! What 10,000 name servers can cost, by what they do on port 853.

use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, thread};

use futures_util::{StreamExt, stream};
use pqdns_host::{Task, Workers};
use pqdns_metrics::Metrics;
use pqdns_testkit::records;
use pqdns_tls::{Identity, Origin, ServerTls};
use pqdns_transport::{
    Client, Encryption, Handler, Outcome, Transport, bind_tcp, bind_udp, client, serve_doq,
    serve_dot,
};
use pqdns_wire::{Flags, Message, Rcode, echo_case};
use tokio::sync::watch;

use crate::daemon::{self, DNS, Daemon};
use crate::{Zones, block_on, query};

const SERVERS: u32 = 10_000;

/// The server of the zone `many`. Those of its children follow it.
pub(crate) const FIRST: Ipv4Addr = Ipv4Addr::new(198, 19, 0, 1);

/// The names that are being looked up at one time.
const AT_ONCE: usize = 16;
const AT_ONCE_WHEN_SLOW: usize = 900;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Manner {
    Accept,
    Stall,
    Reset,
}

/// Every server in one. The parent is asked only for its children's names, which tells them apart.
fn answer(request: &[u8]) -> Vec<u8> {
    let query = Message::parse(request).unwrap();
    let name = &query.question.as_ref().unwrap().name;
    let number =
        name.labels().next().and_then(|label| str::from_utf8(label).ok()?.parse::<u32>().ok());
    let mut reply = query.reply(Rcode::NOERROR);
    if !name.is_below(&pqdns_testkit::name("many")) {
        reply.rcode = Rcode::REFUSED;
    } else if let Some(number) = number {
        reply.authority = records(&format!("{name} 3600 NS ns.{name}"));
        reply.additional = records(&format!("ns.{name} 3600 A {}", address(1 + number)));
    } else {
        reply.flags = reply.flags | Flags::AA;
        reply.answer = records(&format!("{name} 3600 A 10.0.0.1"));
    }
    let mut reply = reply.to_bytes();
    echo_case(request, &mut reply);
    reply
}

struct Many;

impl Handler for Many {
    fn handle(
        &self,
        request: &[u8],
        _: Client,
        _: tokio::time::Instant,
        out: &mut Vec<u8>,
    ) -> Outcome {
        out.extend(answer(request));
        Outcome::Answered
    }
}

fn address(number: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(FIRST.to_bits() + number)
}

fn port_53(number: u32) -> Task {
    let socket = std::net::UdpSocket::bind((address(number), 53)).unwrap();
    socket.set_nonblocking(true).unwrap();
    Box::pin(async {
        let socket = tokio::net::UdpSocket::from_std(socket)?;
        let mut request = [0; 512];
        loop {
            let (len, client) = socket.recv_from(&mut request).await?;
            socket.send_to(&answer(&request[..len]), client).await?;
        }
    })
}

fn port_853(manner: Manner) -> Workers {
    let address = SocketAddr::from((Ipv4Addr::UNSPECIFIED, 853));
    let listener = bind_tcp(address, 1).unwrap().remove(0);
    let socket = (manner != Manner::Reset).then(|| bind_udp(address, 1).unwrap().remove(0));
    let work: Task = match socket {
        Some(socket) if manner == Manner::Accept => Box::pin(async {
            let identity =
                Identity::new(Origin::temporary().unwrap(), &["ns".parse().unwrap()]).unwrap();
            let open = watch::Sender::new(());
            let encryption = |transport: Transport| Encryption {
                tls: ServerTls::new(&daemon::policy(), identity.clone(), transport.protocols())
                    .unwrap(),
                handshakes: Metrics::default().handshakes(transport.label()),
                closing: open.subscribe(),
            };
            let dot = serve_dot(listener, encryption(Transport::Dot), Arc::new(Many));
            tokio::try_join!(dot, serve_doq(socket, encryption(Transport::Doq), Arc::new(Many)))
                .map(drop)
        }),
        unread => Box::pin(async move {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            loop {
                let (mut stream, _) = listener.accept().await?;
                match unread {
                    Some(_) => drop(tokio::spawn(async move {
                        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
                    })),
                    None => stream.set_zero_linger()?,
                }
            }
        }),
    };
    let mut workers = Workers::default();
    workers.spawn("port-853".into(), vec![work]).unwrap();
    workers
}

pub(crate) fn run(zones: &Zones) {
    let route = Command::new("ip").args("route add local 198.19.0.0/16 dev lo".split(' ')).status();
    assert!(route.unwrap().success());
    let mut plain = Workers::default();
    plain.spawn("port-53".into(), (0..=SERVERS).map(port_53).collect()).unwrap();

    println!(
        "| Port 853 | Names resolved | Servers probed | Most descriptors | Peak memory | Hits answered | p99 of a hit |"
    );
    println!("|---|---|---|---|---|---|---|");
    for (label, manner) in [
        ("Not tried", None),
        ("Resets", Some(Manner::Reset)),
        ("Stalls", Some(Manner::Stall)),
        ("Accepts", Some(Manner::Accept)),
    ] {
        let folder = daemon::prepare(zones);
        if manner.is_none() {
            daemon::add_settings(folder.path(), "recursion.encryption = 'off'");
        }
        let daemon = Daemon::start(folder.path());
        let port = manner.map(port_853);
        println!("| {label} | {} |", measure(&daemon, "a", AT_ONCE));
        drop(port);
        if manner == Some(Manner::Accept) {
            let _port = port_853(Manner::Stall);
            println!(
                "| Accepted, and then stalls | {} |",
                measure(&daemon, "b", AT_ONCE_WHEN_SLOW)
            );
        }
    }
}

/// Asks for the name `label` in every zone, and meanwhile for a cached one.
fn measure(daemon: &Daemon, label: &str, at_once: usize) -> String {
    let is_done = AtomicBool::new(false);
    let until_done = |pause| {
        let is_done = &is_done;
        std::iter::repeat_with(move || thread::sleep(pause)).take_while(|()| !is_done.load(Relaxed))
    };
    let descriptors = || fs::read_dir(format!("/proc/{}/fd", daemon.process.id())).unwrap().count();
    let (resolved, most, mut hits) = thread::scope(|scope| {
        let most =
            scope.spawn(|| until_done(Duration::from_millis(20)).map(|()| descriptors()).max());
        let hits = scope.spawn(|| {
            until_done(Duration::from_millis(2)).map(|()| time_hit()).collect::<Vec<_>>()
        });
        let ask = async |number| {
            let reply = client::over_udp(DNS, query(&format!("{label}.{number}.many")));
            let reply = tokio::time::timeout(Duration::from_secs(5), reply).await;
            reply.is_ok_and(|reply| Message::parse(&reply.unwrap()).unwrap().answer.len() == 1)
        };
        // As a stub does, since a client with so many queries gets no reply that is over 2 s late.
        let resolve = async |number| ask(number).await || ask(number).await;
        let outcomes = stream::iter(0..SERVERS).map(resolve).buffer_unordered(at_once);
        let resolved =
            block_on(outcomes.fold(0, async |count, is_good| count + u32::from(is_good)));
        // The probes that are still running.
        thread::sleep(Duration::from_secs(5));
        is_done.store(true, Relaxed);
        (resolved, most.join().unwrap().unwrap(), hits.join().unwrap())
    });
    let asked = hits.len();
    hits.retain(Option::is_some);
    hits.sort();
    format!(
        "{resolved} | {} | {most} | {:.0} MiB | {:.2}% | {:.1} ms",
        daemon.metric("pqdns_name_servers{"),
        daemon.mebibytes("VmHWM"),
        100.0 * hits.len() as f64 / asked as f64,
        hits[hits.len() * 99 / 100].unwrap().as_secs_f64() * 1e3,
    )
}

fn time_hit() -> Option<Duration> {
    let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
    let query = query("www.good.tld");
    let start = Instant::now();
    socket
        .send_to(&query, DNS)
        .and_then(|_| socket.recv(&mut [0; 512]))
        .ok()
        .map(|_| start.elapsed())
}
