//! What 100,000 E-Boxes take in a running resolver, and whether they are all still there.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use pqdns_benches::{is_selected, start_resolver};
use pqdns_ebox::Packing;
use pqdns_metrics::resident_bytes;
use pqdns_recursor::{Network, Protocol};
use pqdns_resolver::{Environment, SystemClock};
use pqdns_testkit::{Pki, name};
use pqdns_wire::{Flags, Message, Rcode, Record};

const BOXES: usize = 100_000;
const AT_ONCE: usize = 16;

/// A root server that has the same box under every domain.
struct Everywhere {
    records: Vec<Record>,
    queries: AtomicUsize,
}

impl Network for Everywhere {
    fn exchange(
        &self,
        _: IpAddr,
        _: Protocol,
        query: Vec<u8>,
    ) -> BoxFuture<'_, io::Result<Vec<u8>>> {
        self.queries.fetch_add(1, Relaxed);
        let bytes = query.clone();
        let query = Message::parse(&query).unwrap();
        let asked = query.question.clone().unwrap();
        let fits = |record: &&Record| {
            record.rtype == asked.rtype
                && record.owner.labels().next() == asked.name.labels().next()
        };
        let answer = self
            .records
            .iter()
            .filter(fits)
            .map(|record| Record { owner: asked.name.clone(), ..record.clone() })
            .collect();
        let reply = Message { flags: Flags::QR | Flags::AA, answer, ..query.reply(Rcode::NOERROR) };
        let mut reply = reply.to_bytes();
        pqdns_wire::echo_case(&bytes, &mut reply);
        Box::pin(async { Ok(reply) })
    }
}

async fn fetch_all(resolver: SocketAddr, count: usize) {
    let fetch = |number| async move {
        pqdns_ebox::fetch_from(resolver, &name(&format!("host{number}.example.org")))
            .await
            .unwrap();
    };
    stream::iter(0..count).for_each_concurrent(AT_ONCE, fetch).await;
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    if !is_selected("ebox_cache") || resident_bytes().is_none() {
        return;
    }
    let records = Pki::new("*.example.org").pack("example.org", &Packing::default());
    let payload: usize = records.iter().map(|record| record.rdata.len()).sum();
    let network = Arc::new(Everywhere { records, queries: AtomicUsize::new(0) });
    // The small run comes first, or it would reuse what the large one freed.
    for (size, count) in [("16MiB", BOXES / 10), ("1GiB", BOXES)] {
        let environment =
            Environment { network: network.clone(), clock: Arc::new(SystemClock), seed: 1 };
        let settings = format!("recursion.qname_minimisation = false\ncache.ebox_size = '{size}'");
        let server = start_resolver(
            ([127, 0, 0, 1], 0).into(),
            environment,
            ". NS root.\nroot. A 192.0.2.1",
            &settings,
        );
        let address = server.address("dns").unwrap();
        let before = resident_bytes().unwrap();
        fetch_all(address, count).await;
        let grown = resident_bytes().unwrap() - before;
        network.queries.store(0, Relaxed);
        fetch_all(address, count).await;
        let mebibytes = grown / 1_048_576.0;
        let each = grown / count as f64;
        let queries = network.queries.load(Relaxed);
        println!(
            "ebox_size {size}, {count} boxes of {payload} bytes: memory grew by {mebibytes:.0} MiB, {each:.0} bytes a box."
        );
        println!("Fetching them all again took {queries} upstream queries.");
        // Kept, for the same reason.
        std::mem::forget(server);
    }
}
