//! Look-up plus handshake, with and without an E-Box, across slow links.
//!
//! It prints the tables of docs/ebox.md.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use pqdns_benches::{Link, Shape, is_selected, isolate, mean_ms, median_ms, start_resolver};
use pqdns_ebox::Packing;
use pqdns_testkit::{Internet, Pki, name, question, unsigned};
use pqdns_transport::client;
use pqdns_wire::{Flags, Message};
use quinn::Endpoint;
use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::{TlsAcceptor, TlsConnector};

const ROUND_TRIPS_MS: [u64; 3] = [40, 77, 180];
const RESOLVER_ROUND_TRIP: Duration = Duration::from_millis(5);
const PORT: u16 = 443;

/// The E-Box client's own wait for a first reply.
const LOOKUP_PATIENCE: Duration = Duration::from_millis(250);

/// After this pqdnsd's forwarder would also start again.
const QUIC_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
struct Condition {
    label: &'static str,
    quic: bool,
    window: Option<u16>,
    rate: Option<u32>,
    loss: f64,
}

const TLS: Condition = Condition { label: "TLS", quic: false, window: None, rate: None, loss: 0.0 };
const QUIC: Condition = Condition { label: "QUIC", quic: true, ..TLS };
const CONDITIONS: [Condition; 9] = [
    TLS,
    Condition { label: "TLS, 2 KB window", window: Some(2048), ..TLS },
    Condition { label: "TLS, 4 KB window", window: Some(4096), ..TLS },
    Condition { label: "TLS, 8 KB window", window: Some(8192), ..TLS },
    Condition { label: "TLS, 1 Mbit/s", rate: Some(1_000_000), ..TLS },
    Condition { label: "TLS, 5% loss", loss: 0.05, ..TLS },
    QUIC,
    Condition { label: "QUIC, 1 Mbit/s", rate: Some(1_000_000), ..QUIC },
    Condition { label: "QUIC, 5% loss", loss: 0.05, ..QUIC },
];

fn serve(address: SocketAddr, pki: &Pki, quic: bool) {
    if quic {
        let config = quinn::ServerConfig::with_crypto(Arc::new(
            QuicServerConfig::try_from(pki.server()).unwrap(),
        ));
        let endpoint = Endpoint::server(config, address).unwrap();
        tokio::spawn(async move {
            while let Some(incoming) = endpoint.accept().await {
                tokio::spawn(async { Some(incoming.await.ok()?.closed().await) });
            }
        });
        return;
    }
    let listener =
        TcpListener::from_std(pqdns_transport::bind_tcp(address, 1).unwrap().remove(0)).unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(pki.server()));
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            stream.set_nodelay(true).unwrap();
            tokio::spawn(acceptor.accept(stream));
        }
    });
}

struct Client<'a> {
    pki: &'a Pki,
    host: &'a str,
    resolver: SocketAddr,
    server: SocketAddr,
    quic: bool,
}

impl Client<'_> {
    /// Until the client may send its request. The box is fetched beside the look-up, and over TCP,
    /// beside the opening of the connection too.
    async fn connect(&self, with_box: bool) -> Duration {
        let start = Instant::now();
        let config = async {
            let ebox = if with_box {
                pqdns_ebox::fetch_from(self.resolver, &name(self.host)).await.ok()
            } else {
                None
            };
            self.pki.client(ebox.as_ref().map(|ebox| ebox.chain()))
        };
        let reach = async {
            let query = Message::query(question(self.host), Flags::RD, None).to_bytes();
            while timeout(LOOKUP_PATIENCE, client::over_udp(self.resolver, query.clone()))
                .await
                .is_err()
            {}
            if self.quic { None } else { Some(TcpStream::connect(self.server).await.unwrap()) }
        };
        match tokio::join!(config, reach) {
            (config, Some(stream)) => {
                stream.set_nodelay(true).unwrap();
                TlsConnector::from(Arc::new(config))
                    .connect(self.host.to_owned().try_into().unwrap(), stream)
                    .await
                    .unwrap();
            }
            (config, None) => {
                let config =
                    quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(config).unwrap()));
                let endpoint = Endpoint::client(([0; 4], 0).into()).unwrap();
                let attempt =
                    || endpoint.connect_with(config.clone(), self.server, self.host).unwrap();
                while timeout(QUIC_PATIENCE, attempt()).await.is_err() {}
            }
        }
        start.elapsed()
    }
}

/// Milliseconds without the box and with it.
async fn measure(
    internet: &Arc<Internet>,
    (host, pki): &(String, Pki),
    condition: Condition,
    millis: u64,
) -> [f64; 2] {
    let Condition { quic, window, rate, loss, .. } = condition;
    let round_trip = Duration::from_millis(millis);
    let [near, far] = [RESOLVER_ROUND_TRIP, round_trip]
        .map(|round_trip| Link::new(Shape { round_trip, loss, rate, window }).unwrap());
    let _resolver =
        start_resolver((near.near, 53).into(), internet.environment(), &internet.hints(), "");
    serve((far.near, PORT).into(), pki, quic);
    let client =
        Client { pki, host, resolver: (near.far, 53).into(), server: (far.far, PORT).into(), quic };
    client.connect(true).await;
    let mut times = [Vec::new(), Vec::new()];
    // Rare losses cost a second each, so their mean needs many samples.
    let (rounds, at_once) = if loss == 0.0 { (5, 1) } else { (15, 20) };
    for _ in 0..rounds {
        for (times, with_box) in times.iter_mut().zip([false, true]) {
            let sample = async |turn| {
                sleep(round_trip + Duration::from_millis(50) * turn).await;
                client.connect(with_box).await
            };
            times.extend(join_all((0..at_once).map(sample)).await);
        }
    }
    times.map(|times| if loss == 0.0 { median_ms(&times) } else { mean_ms(&times) })
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    if !is_selected("ebox_handshakes") {
        return;
    }
    isolate();
    let sites = [1, 2, 3]
        .map(|length| (format!("chain{length}.a.tld"), length))
        .map(|(host, length)| (host.clone(), Pki::with(&host, &rcgen::PKCS_ML_DSA_44, length)));
    let records = sites.iter().flat_map(|(host, pki)| pki.pack(host, &Packing::default()));
    let lines: String = records
        .map(|record| format!("{record}\n"))
        .chain(sites.iter().map(|(host, _)| format!("{host}. A 192.0.2.9\n")))
        .collect();
    let internet = Internet::new([unsigned("a.tld", 3, &lines)]);

    println!("| Link | Certificates | 40 ms | 77 ms | 180 ms |\n|---|---|---|---|---|");
    let mut windowed = Vec::new();
    for condition in CONDITIONS {
        let row = |site| {
            join_all(ROUND_TRIPS_MS.map(|millis| measure(&internet, site, condition, millis)))
        };
        for (length, cells) in (1..).zip(join_all(sites.iter().map(row)).await) {
            let saving = |&[without, with]: &[f64; 2]| 100.0 * (1.0 - with / without);
            let shown: Vec<_> = cells
                .iter()
                .map(|cell| {
                    format!("{:.0}, {:.0} ({:.0}%)", cell[0], cell[1], saving(cell).round() + 0.0)
                })
                .collect();
            println!("| {} | {length} | {} |", condition.label, shown.join(" | "));
            windowed.extend(
                cells
                    .iter()
                    .filter(|_| condition.window.is_some())
                    .map(|cell| (length, saving(cell))),
            );
        }
    }
    for length in 1..=3 {
        let savings: Vec<_> =
            windowed.iter().filter(|cell| cell.0 == length).map(|cell| cell.1).collect();
        println!(
            "Mean saving over the three windows, chain of {length}: {:.0}%",
            savings.iter().sum::<f64>() / savings.len() as f64
        );
    }
}
