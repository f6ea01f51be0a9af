//! What each TLS group and signature scheme costs.

use std::time::Duration;

use prometheus::{CounterVec, HistogramVec, IntCounterVec, histogram_opts, opts};

use crate::registry::costs;
use crate::{Cost, Registry};

/// A finished TLS handshake.
#[derive(Clone, Copy, Debug, Default)]
pub struct Handshake {
    /// The key exchange group.
    pub group: &'static str,
    /// Whether that group is post-quantum.
    pub post_quantum: bool,
    /// The scheme of the server's signature, or `none` for a resumed session.
    pub signature: &'static str,
    /// The cipher suite.
    pub cipher: &'static str,
    /// Whether an earlier session was resumed.
    pub resumed: bool,
    /// Whether the server left out its chain, which the client had from an E-Box.
    pub chain_omitted: bool,
    /// From its start to its end, at this side.
    pub duration: Duration,
    /// The CPU time of this side.
    pub cpu: Duration,
    /// The bytes that this side sent and received, above TCP or UDP.
    pub bytes: [u64; 2],
}

#[derive(Clone)]
pub(crate) struct Families {
    totals: IntCounterVec,
    failures: IntCounterVec,
    with_ebox: IntCounterVec,
    bytes: IntCounterVec,
    durations: HistogramVec,
    cpu: CounterVec,
}

/// Counts the handshakes of one transport.
#[derive(Clone)]
pub struct HandshakeCounters {
    families: Families,
    transport: &'static str,
}

impl Families {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        let totals = opts!("pqdns_tls_handshakes_total", "Finished TLS handshakes.");
        let failures =
            opts!("pqdns_tls_handshake_failures_total", "TLS handshakes that failed or timed out.");
        let durations = histogram_opts!(
            "pqdns_tls_handshake_duration_seconds",
            "Time that one handshake takes, with its round trips.",
            vec![2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0]
        );
        let cpu =
            opts!("pqdns_tls_handshake_cpu_seconds_total", "Thread CPU time spent in handshakes.");
        let with_ebox =
            opts!("pqdns_ebox_handshakes_total", "TLS handshakes that left the chain out.");
        let bytes =
            opts!("pqdns_tls_handshake_bytes_total", "Bytes of handshakes, above TCP or UDP.");
        let labels = ["transport", "group", "signature", "cipher", "resumed"];
        Self {
            totals: registry.add(IntCounterVec::new(totals, &labels)),
            failures: registry.add(IntCounterVec::new(failures, &labels[..1])),
            bytes: registry
                .add(IntCounterVec::new(bytes, &[&labels[..3], &["direction"]].concat())),
            with_ebox: registry.add(IntCounterVec::new(with_ebox, &labels[..1])),
            durations: registry.add(HistogramVec::new(durations, &labels[..3])),
            cpu: registry.add(CounterVec::new(cpu, &labels[..3])),
        }
    }

    pub(crate) fn costs_by(&self, label: &str) -> Vec<Cost> {
        costs(&self.totals, &self.cpu, label)
    }

    pub(crate) fn of(&self, transport: &'static str) -> HandshakeCounters {
        self.failures.with_label_values(&[transport]);
        HandshakeCounters { families: self.clone(), transport }
    }
}

impl HandshakeCounters {
    /// Counts a handshake, or with `None`, a failure.
    pub fn record(&self, handshake: Option<&Handshake>) {
        let Families { totals, failures, with_ebox, bytes, durations, cpu } = &self.families;
        let Some(handshake) = handshake else {
            return failures.with_label_values(&[self.transport]).inc();
        };
        let resumed = if handshake.resumed { "true" } else { "false" };
        let labels =
            [self.transport, handshake.group, handshake.signature, handshake.cipher, resumed];
        totals.with_label_values(&labels).inc();
        with_ebox.with_label_values(&labels[..1]).inc_by(handshake.chain_omitted.into());
        for (direction, count) in ["sent", "received"].into_iter().zip(handshake.bytes) {
            bytes.with_label_values(&[&labels[..3], &[direction]].concat()).inc_by(count);
        }
        durations.with_label_values(&labels[..3]).observe(handshake.duration.as_secs_f64());
        cpu.with_label_values(&labels[..3]).inc_by(handshake.cpu.as_secs_f64());
    }
}
