//! Query counters. Each thread has its own, so that no cache line is written by two cores, and a
//! scrape adds them up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use pqdns_wire::{Exposure, Grade};
use prometheus::core::{Collector, Desc};
use prometheus::proto::{Bucket, Counter, Histogram, LabelPair, Metric, MetricFamily, MetricType};

/// By number; the last stands for all others.
const RCODES: [&str; 8] =
    ["NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP", "REFUSED", "YXDOMAIN", "OTHER"];
const SOURCES: [&str; 5] = ["cache", "local", "upstream", "blocked", "stale"];
const BOUNDS_MICROS: [u64; 16] = [
    10, 25, 50, 100, 250, 500, 1_000, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 1_000_000,
    2_500_000, 10_000_000,
];

/// Where an answer came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The answer cache.
    Cache,
    /// The resolver itself: a local name or a refusal.
    Local,
    /// Other servers.
    Upstream,
    /// A block list or the rebinding filter.
    Blocked,
    /// An expired answer, since other servers gave no new one.
    Stale,
}

impl Source {
    /// Its name in metrics and logs.
    pub fn label(self) -> &'static str {
        SOURCES[self as usize]
    }
}

/// One thread's counts for one transport.
#[derive(Default)]
#[repr(align(128))]
pub struct QueryCounters {
    rcodes: [AtomicU64; RCODES.len()],
    /// By grade, by whether the client's hop is post-quantum, and by the hop to the servers. One
    /// table, so that a reply takes one addition. The last place of a row is for `None`.
    kinds: [[[AtomicU64; Exposure::ALL.len() + 1]; 2]; Grade::ALL.len() + 1],
    durations: [Durations; SOURCES.len()],
}

#[derive(Default)]
struct Durations {
    buckets: [AtomicU64; BOUNDS_MICROS.len() + 1],
    nanos: AtomicU64,
}

impl QueryCounters {
    /// Counts one reply. `post_quantum` is about the key exchange of the client's connection.
    #[inline]
    pub fn count(&self, rcode: u16, grade: Option<Grade>, post_quantum: bool) {
        self.count_exposed(rcode, grade, post_quantum, None);
    }

    /// The same, for an answer that crossed `server_hop`.
    #[inline]
    pub fn count_exposed(
        &self,
        rcode: u16,
        grade: Option<Grade>,
        post_quantum: bool,
        server_hop: Option<Exposure>,
    ) {
        let grade = grade.map_or(Grade::ALL.len(), |grade| grade as usize);
        self.kinds[grade][usize::from(post_quantum)][place_of(server_hop)].fetch_add(1, Relaxed);
        self.rcodes[usize::from(rcode).min(RCODES.len() - 1)].fetch_add(1, Relaxed);
    }

    /// Records that each of `replies` took `elapsed`.
    pub fn observe(&self, source: Source, elapsed: Duration, replies: u64) {
        let nanos = elapsed.as_nanos() as u64;
        let durations = &self.durations[source as usize];
        let bucket = BOUNDS_MICROS.partition_point(|bound| bound * 1000 < nanos);
        durations.buckets[bucket].fetch_add(replies, Relaxed);
        durations.nanos.fetch_add(nanos.saturating_mul(replies), Relaxed);
    }
}

/// The replies of all threads. Each map is from a label to a count.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct QueryTotals {
    /// By response code.
    pub by_rcode: BTreeMap<&'static str, u64>,
    /// By transport.
    pub by_transport: BTreeMap<&'static str, u64>,
    /// By [`Source`].
    pub by_source: BTreeMap<&'static str, u64>,
    /// By [`Grade`].
    pub by_grade: BTreeMap<&'static str, u64>,
    /// Those under a post-quantum key exchange.
    pub post_quantum: u64,
}

type ByTransport = BTreeMap<&'static str, Vec<Arc<QueryCounters>>>;

#[derive(Clone)]
pub(crate) struct QueryShards {
    shards: Arc<Mutex<ByTransport>>,
    descriptions: [Desc; 5],
}

impl Default for QueryShards {
    fn default() -> Self {
        let descriptions = [
            ("pqdns_queries_total", "Replies to clients.", "transport rcode"),
            (
                "pqdns_query_duration_seconds",
                "Time from reading a query to having its reply.",
                "transport source",
            ),
            (
                "pqdns_post_quantum_queries_total",
                "Replies under a post-quantum key exchange.",
                "transport",
            ),
            ("pqdns_answers_total", "Replies by how well DNSSEC protects them.", "security"),
            (
                "pqdns_exposure_total",
                "Replies by their weakest hop towards the client and towards the servers.",
                "client_hop server_hop",
            ),
        ]
        .map(|(name, help, labels)| {
            Desc::new(
                name.into(),
                help.into(),
                labels.split(' ').map(Into::into).collect(),
                Default::default(),
            )
        })
        .map(|description| description.expect("metric names are valid constants"));
        Self { shards: Arc::default(), descriptions }
    }
}

impl QueryShards {
    pub(crate) fn add(&self, transport: &'static str) -> Arc<QueryCounters> {
        let counters = Arc::<QueryCounters>::default();
        self.shards.lock().entry(transport).or_default().push(counters.clone());
        counters
    }

    pub(crate) fn totals(&self) -> QueryTotals {
        let mut totals = QueryTotals::default();
        for (&transport, shards) in self.shards.lock().iter() {
            for (index, rcode) in RCODES.into_iter().enumerate() {
                let count = sum(shards, |shard| &shard.rcodes[index]);
                *totals.by_rcode.entry(rcode).or_default() += count;
                *totals.by_transport.entry(transport).or_default() += count;
            }
            for (index, source) in SOURCES.into_iter().enumerate() {
                let buckets = shards.iter().flat_map(|shard| &shard.durations[index].buckets);
                let count: u64 = buckets.map(|bucket| bucket.load(Relaxed)).sum();
                *totals.by_source.entry(source).or_default() += count;
            }
            for grade in Grade::ALL {
                let count = with_grade(shards, grade);
                *totals.by_grade.entry(grade.label()).or_default() += count;
            }
            totals.post_quantum += with_post_quantum_client(shards);
        }
        totals
    }
}

impl Collector for QueryShards {
    fn desc(&self) -> Vec<&Desc> {
        self.descriptions.iter().collect()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let mut totals = Vec::new();
        let mut durations = Vec::new();
        let mut post_quantum = Vec::new();
        let by_transport = self.shards.lock();
        for (&transport, shards) in by_transport.iter() {
            for (index, rcode) in RCODES.into_iter().enumerate() {
                totals.push(counter(
                    [("rcode", rcode), ("transport", transport)],
                    sum(shards, |shard| &shard.rcodes[index]),
                ));
            }
            post_quantum
                .push(counter([("transport", transport)], with_post_quantum_client(shards)));
            for (index, source) in SOURCES.into_iter().enumerate() {
                let mut metric = labelled([("source", source), ("transport", transport)]);
                metric.set_histogram(histogram(shards, index));
                durations.push(metric);
            }
        }
        let all: Vec<_> = by_transport.values().flatten().cloned().collect();
        let grades =
            Grade::ALL.map(|grade| counter([("security", grade.label())], with_grade(&all, grade)));
        let families = [
            (MetricType::COUNTER, totals),
            (MetricType::HISTOGRAM, durations),
            (MetricType::COUNTER, post_quantum),
            (MetricType::COUNTER, grades.into()),
            (MetricType::COUNTER, exposures(&by_transport)),
        ];
        let family = |(description, (kind, metrics)): (&Desc, _)| {
            let mut family = MetricFamily::default();
            family.set_name(description.fq_name.clone());
            family.set_help(description.help.clone());
            family.set_field_type(kind);
            family.set_metric(metrics);
            family
        };
        self.descriptions.iter().zip(families).map(family).collect()
    }
}

fn sum(shards: &[Arc<QueryCounters>], field: impl Fn(&QueryCounters) -> &AtomicU64) -> u64 {
    total(shards.iter().map(|shard| field(shard)))
}

fn place_of(hop: Option<Exposure>) -> usize {
    hop.map_or(Exposure::ALL.len(), |hop| hop as usize)
}

fn total<'a>(counts: impl Iterator<Item = &'a AtomicU64>) -> u64 {
    counts.map(|count| count.load(Relaxed)).fold(0, u64::wrapping_add)
}

fn with_grade(shards: &[Arc<QueryCounters>], grade: Grade) -> u64 {
    total(shards.iter().flat_map(|shard| shard.kinds[grade as usize].as_flattened()))
}

fn with_post_quantum_client(shards: &[Arc<QueryCounters>]) -> u64 {
    total(shards.iter().flat_map(|shard| &shard.kinds).flat_map(|[_, post_quantum]| post_quantum))
}

fn exposures(by_transport: &ByTransport) -> Vec<Metric> {
    let mut counts = BTreeMap::<_, u64>::new();
    for (transport, shards) in by_transport {
        for post_quantum in [false, true] {
            let client_hop = Exposure::of_client(transport, post_quantum).label();
            for hop in Exposure::ALL.map(Some).into_iter().chain([None]) {
                let grades = shards.iter().flat_map(|shard| &shard.kinds);
                let count = total(grades.map(|row| &row[usize::from(post_quantum)][place_of(hop)]));
                let server_hop = hop.map_or("none", Exposure::label);
                *counts.entry((client_hop, server_hop)).or_default() += count;
            }
        }
    }
    let metric = |((client_hop, server_hop), count)| {
        counter([("client_hop", client_hop), ("server_hop", server_hop)], count)
    };
    counts.into_iter().map(metric).collect()
}

fn histogram(shards: &[Arc<QueryCounters>], source: usize) -> Histogram {
    let mut buckets = Vec::new();
    let mut count = 0;
    for index in 0..=BOUNDS_MICROS.len() {
        count += sum(shards, |shard| &shard.durations[source].buckets[index]);
        if let Some(&bound) = BOUNDS_MICROS.get(index) {
            let mut bucket = Bucket::default();
            bucket.set_upper_bound(bound as f64 / 1e6);
            bucket.set_cumulative_count(count);
            buckets.push(bucket);
        }
    }
    let mut histogram = Histogram::default();
    histogram.set_bucket(buckets);
    histogram.set_sample_count(count);
    histogram.set_sample_sum(sum(shards, |shard| &shard.durations[source].nanos) as f64 / 1e9);
    histogram
}

fn counter<const N: usize>(labels: [(&str, &str); N], value: u64) -> Metric {
    let mut metric = labelled(labels);
    let mut counter = Counter::default();
    counter.set_value(value as f64);
    metric.set_counter(counter);
    metric
}

fn labelled<const N: usize>(labels: [(&str, &str); N]) -> Metric {
    let pair = |(name, value): (&str, &str)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.into());
        pair.set_value(value.into());
        pair
    };
    Metric::from_label(labels.map(pair).into())
}
