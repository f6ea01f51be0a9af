//! One new client asks a real resolver one question.

use std::sync::atomic::Ordering::Relaxed;

use pqdns_crypto::{Algorithm, MissingFeature};
use pqdns_metrics::cpu_time_of;
use pqdns_tls::names::Group;
use pqdns_transport::Transport;
use tokio::runtime::Runtime;

use super::{USUAL, named_pairs};
use crate::Suite::Resolution;
use crate::ends::Named;
use crate::helper::Usage;
use crate::report::{Topic, Value, class_of};
use crate::rig::{ENCRYPTED, PATIENCE, PLAIN, Rig, Zones, runtime};
use crate::session::Session;
use crate::stats::{Pace, Times, timed};
use crate::{Result, Signing};

const QUERIES: Topic = Topic {
    suite: Resolution,
    title: "Resolution",
    about: "DNSSEC + group + certificate, on loopback. An encrypted query has a new connection and a full handshake. Cold, the resolver walks from the root through three signed zones and validates. The client asks for no signatures, so they show in the upstream bytes. The client's CPU is a median up to the answer, and the server's a mean that includes closing. Memory is the server's peak so far.",
    charts: &["median", "bytes", "upstream_bytes"],
};

/// Algorithms of zones, and the pairs of group and certificate that each is tried with.
type Family = (&'static [&'static str], &'static [(&'static str, &'static str)]);

/// Classical, hybrid and post-quantum. A quick run takes only the first algorithm of zones in each.
const FAMILIES: [Family; 3] = [
    (&["ecdsa-p256", "rsa-sha256", "ed25519"], &[("X25519", "rsa"), ("X25519", "ecdsa-p256")]),
    (&["ecdsa-p256+ml-dsa-44"], &[USUAL, ("X25519MLKEM768", "p256-ml-dsa-44")]),
    (
        &["ml-dsa-44", "falcon-512", "slh-dsa-sha2-128f"],
        &[
            ("MLKEM512", "ml-dsa-44"),
            ("MLKEM512", "falcon-512"),
            ("MLKEM512", "slh-dsa-sha2-128f"),
            ("hqc128", "ml-dsa-44"),
        ],
    ),
];

pub(super) fn run(session: &mut Session) -> Result<()> {
    let cases = cases(session)?;
    let runtime = runtime()?;
    let mut zones = None::<Zones>;
    let name =
        |(signing, named): &(Signing, Named)| format!("{} + {}", signing.name(), named.label());
    session.each(Resolution, &cases, name, |session, case @ (signing, named)| {
        let kept = zones.take().filter(|zones| zones.signing == *signing);
        let zones = &*zones.insert(kept.map_or_else(|| Zones::start(signing), Ok)?);
        let mut rig = Rig::start(session, zones, *named)?;
        let plain = (PLAIN, signing.name(), signing.class());
        let encrypted =
            ENCRYPTED.map(|way| (way, name(case), class_of([signing.class(), named.class()])));
        for ((transport, way), label, class) in [plain].into_iter().chain(encrypted) {
            for (is_cold, state) in [(true, "cold"), (false, "cached")] {
                let operation = format!("{way} {state}");
                if session.report.find(Resolution, &operation, &label).is_none() {
                    let values =
                        measure(&runtime, &mut rig, zones, transport, is_cold, session.pace());
                    session.report.add(
                        &QUERIES,
                        &operation,
                        (&label, class),
                        values.map_err(|error| format!("{operation}: {error}"))?,
                    );
                }
            }
        }
        Ok(())
    });
    Ok(())
}

fn cases(session: &mut Session) -> Result<Vec<(Signing, Named)>> {
    let plan = session.plan;
    let pairs = named_pairs(session)?;
    let mut cases = Vec::new();
    if pairs.is_some() || !plan.dnssec.is_empty() {
        let signings = if plan.dnssec.is_empty() {
            vec![Signing(vec![Algorithm::by_name("ml-dsa-44")?])]
        } else {
            plan.dnssec.clone()
        };
        let pairs = pairs.unwrap_or(vec![Named::parse(USUAL)?]);
        return Ok(signings
            .iter()
            .flat_map(|signing| pairs.iter().map(|&named| (signing.clone(), named)))
            .collect());
    }
    for (signings, pairs) in FAMILIES {
        for signing in &signings[..if plan.quick { 1 } else { signings.len() }] {
            for &(group, certificate) in pairs {
                let is_wanted = |row: &std::result::Result<Group, MissingFeature>| {
                    row.map_or_else(|missing| missing.name, |row| row.name) == group
                };
                for group in session.built(Group::table().filter(is_wanted)) {
                    cases.push((
                        signing.parse()?,
                        Named { group, certificate: certificate.parse()?, cipher: None },
                    ));
                }
            }
        }
    }
    Ok(cases)
}

fn measure(
    runtime: &Runtime,
    rig: &mut Rig,
    zones: &Zones,
    transport: Transport,
    is_cold: bool,
    pace: Pace,
) -> Result<Vec<Value>> {
    let dialler = rig.dialler(transport)?;
    // This also fills the cache.
    let bytes = runtime.block_on(dialler.count_bytes())?;
    let before = rig.usage()?;
    let upstream_before = zones.bytes.load(Relaxed);
    let mut queries = 0;
    let samples = Pace { least_samples: pace.least_samples.max(5), ..pace }.sample(|_| {
        if is_cold {
            rig.flush()?;
        }
        let client = dialler.client()?;
        let ((result, cpu), time) =
            timed(|| cpu_time_of(|| runtime.block_on(dialler.ask(&client, PATIENCE))));
        result??;
        queries += 1;
        // The connection closes between the samples.
        drop(client);
        runtime.block_on(tokio::task::yield_now());
        Ok([time, cpu])
    })?;
    let after = rig.usage()?;
    check_validation(&zones.signing, [&before, &after], if is_cold { queries } else { 0 })?;

    let [time, cpu] =
        [0, 1].map(|column| samples.iter().map(|sample| sample[column]).collect::<Times>());
    let upstream_bytes = (zones.bytes.load(Relaxed) - upstream_before) / u64::from(queries);
    let mut values = time.brief();
    values.extend([
        Value::bytes("bytes", bytes),
        Value::bytes("upstream_bytes", upstream_bytes as usize),
    ]);
    values.extend(cpu.median("client_cpu"));
    values.push(Value::micros("server_cpu", after.cpu.saturating_sub(before.cpu) / queries));
    values.extend(after.peak_bytes.map(Value::server_memory));
    Ok(values)
}

/// Fails unless the resolver made so many whole walks with these algorithms, and checked nothing
/// else.
fn check_validation(signing: &Signing, [before, after]: [&Usage; 2], walks: u32) -> Result<()> {
    /// Three sets of keys, two DS sets and the answer.
    const CHECKS_IN_A_WALK: f64 = 6.0;
    let mut named = 0.0;
    let mut other = 0.0;
    for (name, count) in &after.checks {
        let sum = if signing.0.iter().any(|algorithm| algorithm.name() == name) {
            &mut named
        } else {
            &mut other
        };
        *sum += count - before.checks.get(name).unwrap_or(&0.0);
    }
    let is_as_named =
        other == 0.0 && named >= CHECKS_IN_A_WALK * f64::from(walks) && (walks > 0 || named == 0.0);
    if is_as_named {
        Ok(())
    } else {
        Err(format!(
            "{walks} cold queries took {named} checks with these algorithms and {other} with others"
        )
        .into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_fails_unless_the_named_algorithm_did_the_work() {
        let passes = |name: &str, count, walks| {
            let usage = |count| Usage {
                cpu: Default::default(),
                peak_bytes: None,
                checks: [(name.into(), count)].into(),
            };
            check_validation(
                &"ml-dsa-44".parse().unwrap(),
                [&usage(6.0), &usage(6.0 + count)],
                walks,
            )
            .is_ok()
        };
        assert!(passes("ml-dsa-44", 12.0, 2) && passes("ml-dsa-44", 0.0, 0));
        assert!(
            !passes("ed25519", 12.0, 2)
                && !passes("ml-dsa-44", 2.0, 2)
                && !passes("ml-dsa-44", 1.0, 0)
        );
    }
}
