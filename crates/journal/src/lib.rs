//! What clients asked: recent queries, counts by client, the query log and dnstap.
//!
//! Each listener of each worker has a [`Tap`] of fixed size, which it fills without allocating.
//! Whoever reads one holds its lock only to copy or swap a buffer, and does all formatting and
//! writing afterwards.

mod batch;
mod dnstap;
mod entry;
mod frame_streams;
mod rotating;
mod tap;
mod writer;

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use pqdns_metrics::State;

pub use batch::{Facts, Served};
pub use dnstap::DnstapTarget;
pub use entry::Entry;
use entry::Reader;
pub use rotating::Rotation;
pub use tap::{ClientCounts, Kind, Tap};
use writer::{Sink, Writer};

/// What is kept, and where.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The query log, in JSON lines.
    pub file: Option<PathBuf>,
    /// Where dnstap goes.
    pub dnstap: Option<DnstapTarget>,
    /// For both kinds of file.
    pub rotation: Rotation,
    /// Whether client addresses are left out of everything.
    pub hide_clients: bool,
}

type Taps = Arc<Mutex<Vec<Arc<Tap>>>>;

/// All the taps of one resolver. Dropping it writes out what they hold.
#[derive(Default)]
pub struct Journal {
    taps: Taps,
    writers: Vec<Writer>,
    hide_clients: bool,
}

impl Journal {
    /// Starts a thread for each log, so that a slow one holds up no other.
    pub fn start(settings: Settings) -> io::Result<Self> {
        let Settings { file, dnstap, rotation, hide_clients } = settings;
        let lines =
            file.map(|path| Box::new(entry::JsonLines::new(path, rotation)) as Box<dyn Sink>);
        let taps = Taps::default();
        let sinks = lines.into_iter().chain(dnstap.map(|target| target.sink(rotation)));
        let writers =
            sinks.enumerate().map(|(index, sink)| Writer::start(sink, index, taps.clone()));
        Ok(Self { writers: writers.collect::<io::Result<_>>()?, taps, hide_clients })
    }

    /// A new tap for the use of one thread, for queries that arrive over `transport`.
    pub fn tap(&self, transport: &'static str) -> Arc<Tap> {
        let tap = Arc::new(Tap::new(
            transport,
            self.hide_clients,
            self.writers.iter().map(|writer| writer.wants_messages),
        ));
        self.taps.lock().push(tap.clone());
        tap
    }

    /// The latest `limit` queries of `kind` that `wanted` picks, newest first.
    pub fn recent(&self, kind: Kind, limit: usize, wanted: impl Fn(&Entry) -> bool) -> Vec<Entry> {
        let copy =
            |tap: &Arc<Tap>| tap.recent(kind).map(|batch| (Reader::new(tap.transport), batch));
        let batches: Vec<_> = self.taps.lock().iter().flat_map(copy).collect();
        let mut all: Vec<_> = batches
            .iter()
            .flat_map(|(reader, batch)| batch.iter().map(move |served| (reader, served)))
            .collect();
        all.sort_by_key(|(_, served)| served.facts.read_at);
        all.iter()
            .rev()
            .map(|(reader, served)| reader.entry(served))
            .filter(wanted)
            .take(limit)
            .collect()
    }

    /// The counts of each client, busiest first. There are none if clients are hidden.
    pub fn clients(&self) -> Vec<(IpAddr, ClientCounts)> {
        let mut sums = HashMap::<_, ClientCounts>::new();
        for (client, counts) in self.taps.lock().iter().flat_map(|tap| tap.clients()) {
            sums.entry(client.to_canonical()).or_default().add(counts);
        }
        let mut clients: Vec<_> = sums.into_iter().collect();
        clients.sort_by_key(|&(client, counts)| (std::cmp::Reverse(counts.queries), client));
        clients
    }

    /// Records how many queries each log has dropped.
    pub fn report(&self, state: &State) {
        for (index, writer) in self.writers.iter().enumerate() {
            let overflowed: u64 = self.taps.lock().iter().map(|tap| tap.overflowed(index)).sum();
            state.set_dropped(writer.label, overflowed + writer.unwritten());
        }
    }
}
