//! What a reload does to the process itself: its log, and ports that need privileges.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::running::{BASE, Running};

#[test]
fn the_log_changes_its_format_and_its_level() {
    let mut running = Running::start(tempfile::tempdir().unwrap(), BASE);
    let log = running.reload(&format!("{BASE}log.format = 'json'"), "reloaded");
    assert!(log.starts_with('{') && log.contains(r#""changed":"log.format""#), "{log}");
    running.reload(&format!("{BASE}log.level = 'warn'\nserver.allow = []"), "allow is empty");
    // That reload ends with a line of a lower level.
    let log = running.reload("bad", "cannot reload");
    assert!(!log.contains("reloaded") && !log.starts_with('{'), "{log}");
}

#[test]
fn a_port_that_needs_privileges_waits_for_a_restart_and_the_rest_is_applied() {
    let lowest_open = fs::read_to_string("/proc/sys/net/ipv4/ip_unprivileged_port_start").unwrap();
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    let is_root = folder.path().metadata().unwrap().uid() == 0;
    let base = format!("{BASE}{}", if is_root { "server.user = 'nobody'\n" } else { "" });
    let mut running = Running::start(folder, &base);
    let more = "listen.dot = ['127.0.0.1:853']\nblock.deny = ['ads.example']";
    let log = running.reload(&format!("{base}{more}"), "reloaded");
    // Containers often let anyone open any port.
    let needs_privileges = lowest_open.trim().parse::<u16>().unwrap() > 853;
    assert_eq!(log.contains("the change to [listen] needs a restart"), needs_privileges, "{log}");
    assert_eq!(log.contains("listener=dot"), !needs_privileges, "{log}");
    assert!(log.contains("list=deny"), "{log}");
}
