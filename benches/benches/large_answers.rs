//! What a large answer costs by each method, across a slow and lossy link to `pqdns shim`.
//!
//! It prints the tables of docs/large-answers.md.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use pqdns_benches::{Link, Shape, is_selected, isolate, mean_ms, median_ms};
use pqdns_crypto::Algorithm;
use pqdns_fragment::{Method, Mode};
use pqdns_server::{Shim, ShimSettings};
use pqdns_testkit::{START, host, key, question, signed};
use pqdns_transport::{Fetcher, Peers, client};
use pqdns_wire::{Edns, Flags, Message, UDP_PAYLOAD};
use pqdns_zone::{Tree, Validity, ZoneSpec};
use tokio::time::{sleep, timeout};

/// Round trips in milliseconds, loss, and the number of samples.
const CONDITIONS: [(u64, f64, usize); 4] =
    [(20, 0.0, 15), (20, 0.05, 60), (200, 0.0, 5), (200, 0.05, 30)];

const TCP_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
enum Way {
    /// What other resolvers do: UDP, and then a new connection.
    UdpThenTcp,
    KeptTcp,
    Fragments(Method, Mode),
}

fn ways() -> Vec<(String, Way)> {
    let mut ways =
        vec![("UDP, then TCP".into(), Way::UdpThenTcp), ("Kept TCP".into(), Way::KeptTcp)];
    for method in [Method::Qbf, Method::Arrf] {
        let label = |mode| format!("{} {mode}", method.name().to_uppercase());
        ways.extend(
            method.modes().iter().map(|&(name, mode)| (label(name), Way::Fragments(method, mode))),
        );
    }
    ways
}

struct Client {
    way: Way,
    fetcher: Fetcher,
    server: SocketAddr,
    query: Vec<u8>,
    /// The recursor's timeout for a datagram.
    patience: Duration,
    fell_back: AtomicBool,
}

impl Client {
    async fn ask(&self, expected: usize) -> io::Result<Vec<u8>> {
        let Self { fetcher, server, query, patience, .. } = self;
        let reply = match self.way {
            Way::KeptTcp if expected > UDP_PAYLOAD.into() => {
                return fetcher.over_tcp(*server, query, TCP_PATIENCE).await;
            }
            Way::Fragments(..) => fetcher.in_fragments(*server, query, expected, *patience).await?,
            _ => timeout(*patience, client::over_udp(*server, query.clone())).await??,
        };
        match self.way {
            _ if !Flags::of(&reply).has(Flags::TC) => Ok(reply),
            Way::UdpThenTcp => {
                timeout(TCP_PATIENCE, client::over_tcp(*server, query.clone())).await?
            }
            way => {
                self.fell_back.fetch_or(matches!(way, Way::Fragments(..)), Relaxed);
                fetcher.over_tcp(*server, query, TCP_PATIENCE).await
            }
        }
    }

    async fn ask_until_answered(&self, expected: usize) -> Vec<u8> {
        loop {
            match self.ask(expected).await {
                Err(error) if error.kind() == io::ErrorKind::TimedOut => {}
                result => return result.unwrap(),
            }
        }
    }
}

struct Cell {
    times: Vec<Duration>,
    bytes: u64,
    answer_len: usize,
    fell_back: bool,
}

async fn measure(
    backend: SocketAddr,
    algorithm: &str,
    way: Way,
    shape: Shape,
    samples: usize,
) -> Cell {
    let link = Link::new(shape).unwrap();
    let peers = match way {
        Way::Fragments(method, mode) => Peers::default().with(&[link.far.into()], method, mode),
        _ => Peers::default(),
    };
    let settings =
        ShimSettings { listen: vec![(link.near, 53).into()], server: backend, peers, threads: 1 };
    let _shim = Shim::start(&settings).unwrap();
    let query =
        Message::query(question(&format!("other.{algorithm}")), Flags::NONE, Some(Edns::new(true)));
    let client = Client {
        way,
        fell_back: false.into(),
        fetcher: Fetcher::new(settings.peers, Default::default()),
        server: (link.far, 53).into(),
        query: query.to_bytes(),
        patience: (shape.round_trip * 3 / 2).max(Duration::from_millis(250)),
    };
    // The first answer shows the size and opens the connection.
    let answer = client.ask_until_answered(0).await;
    let mut times = Vec::new();
    let pause = || sleep(2 * shape.round_trip);
    pause().await;
    link.take_bytes();
    for _ in 0..samples {
        let start = Instant::now();
        let again = client.ask_until_answered(answer.len()).await;
        times.push(start.elapsed());
        assert!(
            Message::parse(&again).unwrap().authority == Message::parse(&answer).unwrap().authority
        );
        pause().await;
    }
    Cell {
        times,
        bytes: link.take_bytes() / samples as u64,
        answer_len: answer.len(),
        fell_back: client.fell_back.into_inner(),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    if !is_selected("large_answers") {
        return;
    }
    isolate();
    let is_shown =
        |algorithm: &&Algorithm| algorithm.oid().is_some() || algorithm.name() == "ecdsa-p256";
    let algorithms: Vec<_> = Algorithm::all().filter(is_shown).map(Algorithm::name).collect();
    let zones: Vec<_> = algorithms
        .iter()
        .map(|name| ZoneSpec { keys: vec![key(name)], ..signed(name, 1, "") })
        .collect();
    let tree = Arc::new(Tree::build(&zones, Validity::around(START)).unwrap());
    let (backend, work) = tree.serve(host(1), ([127, 0, 0, 1], 0).into()).unwrap();
    tokio::spawn(work);

    let ways = &ways();
    let algorithms = &algorithms;
    for (millis, loss, samples) in CONDITIONS {
        let shape = Shape { round_trip: Duration::from_millis(millis), loss, ..Shape::default() };
        let row = async |algorithm| {
            join_all(ways.iter().map(|&(_, way)| measure(backend, algorithm, way, shape, samples)))
                .await
        };
        // Rows run together only where the wait dwarfs the time that they take from each other.
        let mut rows = Vec::new();
        for group in algorithms.chunks(if millis < 100 { 1 } else { algorithms.len() }) {
            rows.extend(join_all(group.iter().map(|&algorithm| row(algorithm))).await);
        }
        // Only on the long link does the time show the round trips.
        let shows_trips = loss == 0.0 && millis >= 100;
        let legend = match loss {
            _ if shows_trips => "median ms (round trips)",
            0.0 => "median ms",
            _ => "mean ms",
        };
        println!("\n### {millis} ms, {}% loss: {legend}, kB\n", loss * 100.0);
        let labels: Vec<_> = ways.iter().map(|(label, _)| label.as_str()).collect();
        println!(
            "| Algorithm, answer in kB | {} |\n|---{}|",
            labels.join(" | "),
            "|---".repeat(labels.len())
        );
        for (algorithm, cells) in algorithms.iter().zip(rows) {
            let show = |Cell { times, bytes, fell_back, .. }: &Cell| {
                let median = median_ms(times);
                let kilobytes = *bytes as f64 / 1e3;
                match loss {
                    _ if *fell_back => "falls back".into(),
                    _ if shows_trips => format!(
                        "{median:.0} ({:.0}), {kilobytes:.1}",
                        (median / millis as f64).floor()
                    ),
                    0.0 => format!("{median:.0}, {kilobytes:.1}"),
                    _ => format!("{:.0}, {kilobytes:.1}", mean_ms(times)),
                }
            };
            let shown: Vec<_> = cells.iter().map(show).collect();
            println!(
                "| {algorithm}, {:.1} | {} |",
                cells[0].answer_len as f64 / 1e3,
                shown.join(" | ")
            );
        }
    }
}
