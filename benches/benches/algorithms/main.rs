//! Each group is one job, done by every algorithm, so that criterion's report compares them.
//!
//! Keys are made only for the benchmarks that are selected.

mod dns;
mod hit;
mod primitives;
mod tls;

use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{
    AxisScale, BenchmarkGroup, Criterion, PlotConfiguration, SamplingMode, criterion_group,
    criterion_main,
};

/// The slowest algorithm of a group takes thousands of times as long as the fastest.
fn group<'a>(criterion: &'a mut Criterion, name: &str) -> BenchmarkGroup<'a, WallTime> {
    let mut group = criterion.benchmark_group(name);
    group
        .sampling_mode(SamplingMode::Flat)
        .plot_config(PlotConfiguration::default().summary_scale(AxisScale::Logarithmic));
    group
}

/// Short, since there are hundreds. `-- --measurement-time 5 NAME` looks closer at one.
fn settings() -> Criterion {
    Criterion::default()
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400))
        .sample_size(10)
        .nresamples(2000)
}

criterion_group! {
    name = benches;
    config = settings();
    targets = primitives::key_exchange, primitives::signatures, dns::rrsig, tls::handshakes, tls::ciphers, dns::reassembly, dns::ebox, hit::hit
}
criterion_main!(benches);

/// Up to 256 results of `make`, or what half a second allows. A CPU learns the branches of one
/// signature that it checks again and again, and then seems a third faster.
fn varied<T>(make: impl FnMut(u8) -> T) -> Vec<T> {
    let start = std::time::Instant::now();
    (0..=u8::MAX)
        .take_while(|&turn| turn == 0 || start.elapsed() < Duration::from_millis(500))
        .map(make)
        .collect()
}
