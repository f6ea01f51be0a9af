//! The metrics of one resolver, as text and as numbers.

use std::collections::BTreeMap;

use prometheus::TextEncoder;
use prometheus::core::{Collector, Desc};
use prometheus::proto::{Metric, MetricFamily, MetricType};

#[derive(Default)]
pub(crate) struct Registry {
    inner: prometheus::Registry,
    /// A scrape leaves out a metric that has no series yet. This has them all.
    pub(crate) descriptions: Vec<Desc>,
}

impl Registry {
    pub(crate) fn add<C: Collector + Clone + 'static>(
        &mut self,
        collector: prometheus::Result<C>,
    ) -> C {
        let collector = collector.expect("metric names and buckets are valid constants");
        self.inner.register(Box::new(collector.clone())).expect("metric names are distinct");
        self.descriptions.extend(collector.desc().into_iter().cloned());
        collector
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        Snapshot(self.inner.gather())
    }
}

/// Every value at one moment.
pub struct Snapshot(Vec<MetricFamily>);

impl Snapshot {
    /// In Prometheus's text format.
    pub fn to_text(&self) -> String {
        TextEncoder::new().encode_to_string(&self.0).unwrap_or_default()
    }

    /// The same without the names of zones, for a reader who may not see what is asked.
    pub fn without_names(mut self) -> Self {
        self.0.retain(|family| family.name() != crate::upstreams::CLEAR_ZONES);
        self
    }

    /// The sum of a metric's series for each value of `label`. A histogram gives its count.
    pub fn by(&self, name: &str, label: &str) -> BTreeMap<&str, f64> {
        sums(self.0.iter().filter(|family| family.name() == name), label)
    }

    /// The sum of all the series of a metric.
    pub fn total(&self, name: &str) -> f64 {
        self.by(name, "").get("").copied().unwrap_or_default()
    }
}

/// How often one algorithm was used, and the CPU time of that.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cost {
    /// The algorithm.
    pub name: String,
    /// Not zero.
    pub count: f64,
    /// For all those uses.
    pub cpu_seconds: f64,
}

/// For each value of `label` that `counts` has counted.
pub(crate) fn costs(counts: &impl Collector, cpu: &impl Collector, label: &str) -> Vec<Cost> {
    let cpu = sums_by(cpu, label);
    let used = sums_by(counts, label).into_iter().filter(|&(_, count)| count > 0.0);
    used.map(|(name, count)| {
        let cpu_seconds = cpu.get(&name).copied().unwrap_or_default();
        Cost { name, count, cpu_seconds }
    })
    .collect()
}

/// The sum of one family's series for each value of `label`.
pub(crate) fn sums_by(family: &impl Collector, label: &str) -> BTreeMap<String, f64> {
    let families = family.collect();
    sums(families.iter(), label).into_iter().map(|(value, sum)| (value.into(), sum)).collect()
}

fn sums<'a>(
    families: impl Iterator<Item = &'a MetricFamily>,
    label: &str,
) -> BTreeMap<&'a str, f64> {
    let mut sums = BTreeMap::new();
    for family in families {
        for metric in family.get_metric() {
            let pair = metric.get_label().iter().find(|pair| pair.name() == label);
            *sums.entry(pair.map_or("", |pair| pair.value())).or_default() +=
                value(metric, family.get_field_type());
        }
    }
    sums
}

fn value(metric: &Metric, kind: MetricType) -> f64 {
    match kind {
        MetricType::COUNTER => metric.get_counter().get_value(),
        MetricType::HISTOGRAM => metric.get_histogram().get_sample_count() as f64,
        _ => metric.get_gauge().get_value(),
    }
}
