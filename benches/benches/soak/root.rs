//! What a root zone of the public one's size costs to load.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use pqdns_resolver::{SystemClock, WallClock};
use pqdns_testkit::{add_digest, key, name, root_text, root_with_digest};
use pqdns_zone::{Tree, Validity};

use crate::Zones;
use crate::daemon::{self, Daemon};

const DELEGATIONS: u32 = 1500;
const EXPIRY: &str = "pqdns_root_zone_expiry_timestamp_seconds";

/// Five servers, of which four have glue in both families, and a DS.
fn delegation(number: u32) -> String {
    let server = |letter: char| {
        let host = format!("{letter}.nic.domain{number}.");
        let glue = format!("{host} A 192.0.2.2\n{host} AAAA 2001:db8:{number}::{letter}\n");
        format!("domain{number}. NS {host}\n{}", if letter == 'e' { "" } else { &glue })
    };
    ('a'..='e').map(server).collect::<String>()
        + &format!("domain{number}. DS 1 8 2 {}\n", "ab".repeat(32))
}

pub(crate) fn run(zones: &Zones) {
    let key = key("rsa-sha256");
    let validity = Validity::around(SystemClock.unix_time());
    let spec = root_with_digest(&key, &(0..DELEGATIONS).map(delegation).collect::<String>());
    let mut tree = Tree::build(&[spec], validity).unwrap();
    let root = tree.zone_mut(&name(".")).unwrap();
    add_digest(root, &key, validity, 1);
    let text = root_text(root);
    println!("{} records, {:.1} MB as text\n", text.lines().count(), text.len() as f64 / 1e6);

    let folder = daemon::prepare(zones);
    fs::write(folder.path().join("anchors"), tree.anchors()).unwrap();
    fs::write(folder.path().join("root.zone"), text).unwrap();
    daemon::add_settings(folder.path(), "dnssec.rollover = false");
    println!("| Root zone | Time from the start | Resident | At its peak |\n|---|---|---|---|");
    for (label, settings) in [
        ("None", None),
        ("From a file", Some("root_zone.sources = ['root.zone']")),
        ("From the state folder", Some("")),
    ] {
        daemon::add_settings(folder.path(), settings.unwrap_or_default());
        let start = Instant::now();
        let daemon = Daemon::spawn(folder.path());
        while !daemon.log().contains(" ready ")
            || settings.is_some() && daemon.metric(EXPIRY) == 0.0
        {
            assert!(start.elapsed() < Duration::from_secs(20), "{}", daemon.log());
            sleep(Duration::from_millis(10));
        }
        let seconds = start.elapsed().as_secs_f64();
        sleep(Duration::from_secs(2));
        let [resident, peak] = ["VmRSS", "VmHWM"].map(|field| daemon.mebibytes(field));
        println!("| {label} | {seconds:.2} s | {resident:.1} MiB | {peak:.1} MiB |");
    }
}
