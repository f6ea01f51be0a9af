//! What released versions wrote and offered, which every later build must read and still offer.
//!
//! The samples in `tests/released` were made by those versions, and are never changed.
#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use pqdns_dnssec::{Numbering, Rollover, TrustAnchors, Validator};
use pqdns_fleet::{Fleet, Secret};
use pqdns_metrics::Metrics;
use pqdns_server::{Config, Server, read_token};
use pqdns_testkit::{Internet, key, signed, unsigned};
use pqdns_tls::PostQuantum::Prefer;
use pqdns_transport::Transport;
use pqdns_zone::ZoneSpec;
use serde_json::Value;

use crate::admin::{api, http};
use crate::lan::{eventually, seen};
use crate::shared_cache::{at, join};
use crate::store::Store;
use crate::{ENCRYPTED, PATIENCE, Running, ask};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/0.1.0");

const API_REQUESTS: [&str; 7] = [
    "GET /api/status",
    "GET /api/clients",
    "GET /api/queries",
    "GET /api/blocked",
    "POST /api/trace?name=www.a.tld&type=A",
    "POST /api/why?name=ads.tld",
    "POST /api/pause?time=5m",
];

fn sample(name: &str) -> PathBuf {
    Path::new(SAMPLES).join(name)
}

fn internet() -> Arc<Internet> {
    let post_quantum = ZoneSpec { keys: vec![key("ml-dsa-44")], ..signed("a.tld", 3, "") };
    Internet::new([post_quantum, unsigned("b.tld", 4, "alias CNAME www.tld.")])
}

fn copy_of_samples() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let copied = Command::new("cp").arg("-r").arg(sample(".")).arg(folder.path()).status();
    assert!(copied.unwrap().success());
    folder
}

/// With no network, so that it knows only what the state folder holds.
fn on_released_state() -> Running {
    let internet = internet();
    // The cache was saved a few seconds into a run.
    internet.set_clock_error(60);
    internet.silence(|_| true);
    let folder = copy_of_samples();
    let config = Config::load(Some(&folder.path().join("config"))).unwrap();
    Running { server: Server::start(config, internet.environment()).unwrap(), folder }
}

#[test]
fn the_saved_cache_and_lists_are_used() {
    let running = on_released_state();
    assert_eq!(seen(&running, "www.tld"), "AD 10.0.0.1");
    assert_eq!(seen(&running, "gone.tld"), "AD NXDOMAIN");
    assert_eq!(seen(&running, "alias.b.tld"), "10.0.0.1");
    // Nothing listens at the list's URL.
    eventually(|| seen(&running, "ads.tld").starts_with("NXDOMAIN (15"));
}

#[test]
fn the_local_ca_and_the_admin_token_stay_the_same() {
    let running = on_released_state();
    let read = |path: PathBuf| fs::read_to_string(path).unwrap();
    assert_eq!(read(running.ca(false)), read(sample("ecdsa-root.pem")));
    assert_eq!(read(running.ca(true)), read(sample("ml-dsa-root.pem")));
    let token = read_token(&sample("state/admin.token")).unwrap();
    assert_eq!(read(sample("state/admin.token")).lines().last(), Some(&token[..]));
}

#[test]
fn learned_anchors_are_read_whole() {
    let saved = fs::read_to_string(sample("state/anchors.state")).unwrap();
    assert_eq!(Rollover::new(&validator(), &saved).to_text(), saved);
    assert_ne!(Rollover::new(&validator(), "").to_text(), saved);
}

fn validator() -> Validator {
    let anchors = fs::read_to_string(sample("anchors")).unwrap();
    let anchors = TrustAnchors::parse(&anchors, &Numbering::default()).unwrap();
    Validator::new(anchors, Numbering::default(), true)
}

#[test]
fn flush_marks_are_read_whole() {
    let fleet = fleet();
    let saved = fs::read(sample("state/cache.flushes")).unwrap();
    assert!(fleet.save_flushes().unwrap().len() < saved.len());
    assert!(fleet.restore_flushes(&saved));
    // Each copy is sealed anew, so only the lengths can be compared.
    assert_eq!(fleet.save_flushes().unwrap().len(), saved.len());
}

fn fleet() -> Arc<Fleet> {
    let secret = Secret::new(&fs::read(sample("secret")).unwrap()).unwrap();
    Fleet::new(secret.into(), PATIENCE, Metrics::default().shared_cache().clone())
}

#[test]
fn a_configuration_with_every_key_loads() {
    // A start renews the certificates that it names.
    let running = on_released_state();
    Config::load(Some(&running.folder.path().join("every-key.toml"))).unwrap();
}

#[tokio::test]
async fn every_metric_and_every_field_of_the_api_and_the_query_log_is_still_offered() {
    let offered = offers().await;
    let released = fs::read_to_string(sample("offers.txt")).unwrap();
    let missing: Vec<_> = released.lines().filter(|line| !offered.contains(*line)).collect();
    assert!(released.lines().count() > 100 && missing.is_empty(), "{missing:#?}");
}

/// One line for each metric's type, each of its labels, and each field with its JSON type.
async fn offers() -> BTreeSet<String> {
    let internet = internet();
    internet.edit("tld", "ns.tld", |set| set.signatures.clear());
    let upstream = Running::on(&internet, "");
    let store = Store::start("");
    let list = sample("list.txt");
    let config = format!(
        "{}\n[query_log]\nfile = 'log'\n[block]\nlists = [{list:?}]\n[[forward]]\nzone = 'b.tld'\nupstreams = ['{}']",
        at(&store),
        upstream.url(Transport::Udp)
    );
    let running = join(&internet, &config);
    for transport in ENCRYPTED {
        let remote = running.remote(transport, Prefer, &[]);
        for name in ["www.a.tld", "www.b.tld", "ns.tld", "ads.tld"] {
            ask(&remote, name).await.unwrap();
        }
    }
    let log = || fs::read_to_string(running.folder.path().join("log")).unwrap_or_default();
    eventually(|| log().lines().count() >= 4 * ENCRYPTED.len() && log().ends_with('\n'));

    let mut offers = BTreeSet::new();
    for line in log().lines() {
        add_fields("query log ", &serde_json::from_str(line).unwrap(), &mut offers);
    }
    let metrics = http(running.server.address("admin").unwrap(), "GET /metrics").unwrap().1;
    offers.extend(metrics.lines().flat_map(metric_offers));
    for request in API_REQUESTS {
        let route = request.split('?').next().unwrap();
        add_fields(&format!("{route} "), &api(&running, request), &mut offers);
    }
    offers
}

fn metric_offers(line: &str) -> Vec<String> {
    if let Some(name_and_type) = line.strip_prefix("# TYPE ") {
        return vec![format!("metric {name_and_type}")];
    }
    let series = line.split_once('{').filter(|_| !line.starts_with('#'));
    let Some((name, labels)) = series else { return Vec::new() };
    let labels = labels.split("\",").filter_map(|pair| pair.split_once('='));
    labels.map(|(label, _)| format!("metric {name} by {label}")).collect()
}

fn add_fields(path: &str, value: &Value, offers: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                add_fields(&format!("{path}.{name}"), field, offers);
            }
            return;
        }
        Value::Array(items) => {
            items.iter().for_each(|item| add_fields(&format!("{path}[]"), item, offers));
            "array"
        }
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    offers.insert(format!("{path}: {kind}"));
}
