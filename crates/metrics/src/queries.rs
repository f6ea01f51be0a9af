//! Query counters. Each thread has its own, so that no cache line is written by two cores, and a
//! scrape adds them up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use prometheus::core::{Collector, Desc};
use prometheus::proto::{Bucket, Counter, Histogram, LabelPair, Metric, MetricFamily, MetricType};

/// By number; the last stands for all others.
const RCODES: [&str; 8] =
    ["NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP", "REFUSED", "YXDOMAIN", "OTHER"];
const SOURCES: [&str; 3] = ["cache", "local", "upstream"];
const BOUNDS_MICROS: [u64; 16] = [
    10, 25, 50, 100, 250, 500, 1_000, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 1_000_000,
    2_500_000, 10_000_000,
];

/// Where an answer came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The answer cache.
    Cache,
    /// The resolver itself: a special-use name or a refusal.
    Local,
    /// Other servers.
    Upstream,
}

/// One thread's counts for one transport.
#[derive(Default)]
#[repr(align(128))]
pub struct QueryCounters {
    rcodes: [AtomicU64; RCODES.len()],
    durations: [Durations; SOURCES.len()],
}

#[derive(Default)]
struct Durations {
    buckets: [AtomicU64; BOUNDS_MICROS.len() + 1],
    nanos: AtomicU64,
}

impl QueryCounters {
    /// Counts one reply.
    pub fn count(&self, rcode: u16) {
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

type ByTransport = BTreeMap<&'static str, Vec<Arc<QueryCounters>>>;

#[derive(Clone)]
pub(crate) struct QueryShards {
    shards: Arc<Mutex<ByTransport>>,
    descriptions: [Desc; 2],
}

impl Default for QueryShards {
    fn default() -> Self {
        let descriptions = [
            ("pqdns_queries_total", "Replies to clients."),
            ("pqdns_query_duration_seconds", "Time from reading a query to having its reply."),
        ]
        .map(|(name, help)| Desc::new(name.into(), help.into(), Vec::new(), Default::default()))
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
}

impl Collector for QueryShards {
    fn desc(&self) -> Vec<&Desc> {
        self.descriptions.iter().collect()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let (mut totals, mut durations) = (Vec::new(), Vec::new());
        for (&transport, shards) in self.shards.lock().iter() {
            for (index, rcode) in RCODES.into_iter().enumerate() {
                let mut counter = Counter::default();
                counter.set_value(sum(shards, |shard| &shard.rcodes[index]) as f64);
                let mut metric = labelled([("rcode", rcode), ("transport", transport)]);
                metric.set_counter(counter);
                totals.push(metric);
            }
            for (index, source) in SOURCES.into_iter().enumerate() {
                let mut metric = labelled([("source", source), ("transport", transport)]);
                metric.set_histogram(histogram(shards, index));
                durations.push(metric);
            }
        }
        let families = [(MetricType::COUNTER, totals), (MetricType::HISTOGRAM, durations)];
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
    shards.iter().map(|shard| field(shard).load(Relaxed)).fold(0, u64::wrapping_add)
}

fn histogram(shards: &[Arc<QueryCounters>], source: usize) -> Histogram {
    let (mut buckets, mut count) = (Vec::new(), 0);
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

fn labelled(labels: [(&str, &str); 2]) -> Metric {
    let pair = |(name, value): (&str, &str)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.into());
        pair.set_value(value.into());
        pair
    };
    Metric::from_label(labels.map(pair).into())
}
