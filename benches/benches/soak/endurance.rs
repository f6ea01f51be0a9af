//! Memory for idle connections and for a cache that overflows, and starts after SIGKILL.

use std::fs;
use std::net::UdpSocket;
use std::path::Path;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use pqdns_files::writer_of;
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::attacks::{connect_tls, source};
use crate::daemon::{self, DNS, DOT_AND_DOQ, Daemon};
use crate::{NewNames, Zones, block_on, framed, query};

const CACHED_ANSWERS: &str = r#"pqdns_cache_entries{cache="answers"}"#;

pub(crate) fn idle_connections(zones: &Zones) {
    const COUNT: usize = 10_000;
    let folder = daemon::prepare(zones);
    let daemon = Daemon::start(folder.path());
    let config = daemon.client_config("dot");
    let before = daemon.mebibytes("VmRSS");
    block_on(async {
        let open = async |number| {
            let mut stream = connect_tls(source(number % 100), DOT_AND_DOQ, &config).await.unwrap();
            assert!(is_answered(&mut stream).await);
            stream
        };
        let mut streams: Vec<_> =
            stream::iter(0..COUNT).map(open).buffer_unordered(16).collect().await;
        tokio::time::sleep(Duration::from_secs(30)).await;
        let each = (daemon.mebibytes("VmRSS") - before) * 1024.0 / COUNT as f64;
        let mut held = 0;
        for stream in &mut streams {
            held += usize::from(is_answered(stream).await);
        }
        println!(
            "{held} of {COUNT} DoT connections answer after 30 idle seconds, at {each:.1} KiB each."
        );
    });
}

async fn is_answered(stream: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> bool {
    let exchange = async {
        stream.write_all(&framed(&query("www.good.tld"))).await?;
        let mut reply = vec![0; stream.read_u16().await?.into()];
        stream.read_exact(&mut reply).await
    };
    tokio::time::timeout(Duration::from_secs(5), exchange).await.is_ok_and(|result| result.is_ok())
}

/// Asks for 1,000 new names, half of them signed, 100 at a time. Returns how many were answered.
fn ask_new_names() -> usize {
    let socket = UdpSocket::bind(source(0)).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
    let burst = |zone| {
        let mut names = NewNames::below(zone);
        let mut reply = [0; 512];
        (0..100).for_each(|_| drop(socket.send_to(names.next(), DNS)));
        let rcodes = (0..100).map_while(|_| socket.recv(&mut reply).ok().map(|_| reply[3] & 15));
        rcodes.filter(|&rcode| rcode == 0).count()
    };
    ["plain.tld", "flooded.tld"].repeat(5).into_iter().map(burst).sum()
}

pub(crate) fn memory(zones: &Zones) {
    let folder = daemon::prepare(zones);
    let daemon = Daemon::start(folder.path());
    let start = Instant::now();
    let mut names = 0;
    for _ in (0..5000).take_while(|_| start.elapsed() < Duration::from_secs(900)) {
        names += ask_new_names();
        if names as f64 > 10.0 * daemon.metric(CACHED_ANSWERS) {
            break;
        }
    }
    let held = daemon.metric(CACHED_ANSWERS);
    let resident = daemon.mebibytes("VmRSS");
    println!(
        "A cache of 64 MiB holds {held} answers. After {names} names, {resident:.1} MiB are resident."
    );
    for minute in 1..=10 {
        let start = Instant::now();
        for second in 1..=60 {
            names += ask_new_names();
            std::thread::sleep(Duration::from_secs(second).saturating_sub(start.elapsed()));
        }
        println!("Minute {minute}: {names} names, {:.1} MiB.", daemon.mebibytes("VmRSS"));
    }
}

/// In turn, it is killed as it makes its CA and as it saves its cache.
pub(crate) fn kills(zones: &Zones) {
    let folder = daemon::prepare(zones);
    let folder = folder.path();
    let state = folder.join("state");
    let mut daemon = Daemon::start(folder);
    let names: usize = (0..20).map(|_| ask_new_names()).sum();
    terminate(&daemon);
    daemon.process.wait().unwrap();

    let mut landed = 0;
    let mut rounds = 0;
    let mut whole = 0;
    while landed < 100 && rounds < 1000 {
        rounds += 1;
        if rounds % 2 == 0 {
            terminate(&daemon);
        } else {
            drop(daemon);
            fs::remove_dir_all(state.join("tls")).unwrap();
            daemon = Daemon::spawn(folder);
        }
        let start = Instant::now();
        while !is_being_written(&state) && start.elapsed() < Duration::from_secs(1) {}
        std::thread::sleep(Duration::from_micros(rand::random_range(0..1000)));
        drop(daemon);
        landed += usize::from(is_being_written(&state));
        daemon = Daemon::start(folder);
        let is_clean = !daemon.log().contains("not used") && !daemon.log().contains("ERROR");
        daemon.roots();
        whole += usize::from(is_clean && daemon.metric(CACHED_ANSWERS) >= names as f64);
    }
    println!(
        "It started after each of {rounds} kills, {whole} times with all its state. {landed} left a file half written."
    );
}

fn terminate(daemon: &Daemon) {
    kill_process(Pid::from_child(&daemon.process), Signal::TERM).unwrap();
}

fn is_being_written(state: &Path) -> bool {
    let entries =
        [state, &state.join("tls")].map(fs::read_dir).into_iter().flatten().flatten().flatten();
    entries.into_iter().any(|entry| writer_of(&entry.path()).is_some())
}
