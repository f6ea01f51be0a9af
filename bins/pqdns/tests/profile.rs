//! `pqdns cert profile`.

use std::fs;
use std::process::Command;

use plist::Value;
use pqdns_tls::{Description, LocalCa};

const LISTENERS: &str =
    "listen = { dot = ['192.168.1.2:853'], doh = ['127.0.0.1:443', '192.168.1.2:8443'] }";
const PUBLIC: &str = "acme = { names = ['*.a.example', 'dns.a.example'], agree_to_terms = true, command = '/bin/sh' }";

/// The profile's payloads, or the error.
fn profile(config: &str, arguments: &[&str]) -> Result<Vec<Value>, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("config"), format!("server.state_dir = '.'\n{config}")).unwrap();
    LocalCa::open_or_create_for(&folder.path().join("tls"), &["dns.lan".parse().unwrap()]).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_pqdns"));
    command.current_dir(&folder).args(["cert", "profile", "--config", "config"]).args(arguments);
    let output = command.output().unwrap();
    if !output.status.success() {
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    let profile = Value::from_reader_xml(&output.stdout[..]).unwrap();
    Ok(at(&profile, "PayloadContent").as_array().unwrap().clone())
}

/// `path` has keys and indices, with dots between them.
fn at<'a>(value: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(value, |value, step| match step.parse::<usize>() {
        Ok(index) => &value.as_array().unwrap()[index],
        Err(_) => &value.as_dictionary().unwrap()[step],
    })
}

#[test]
fn with_the_local_ca_it_carries_that_and_applies_only_at_home() {
    let payloads = profile(&format!("{LISTENERS}\ntls.names = ['dns.lan']"), &[]).unwrap();
    let root = Description::of(at(&payloads[0], "PayloadContent").as_data().unwrap()).unwrap();
    assert!(root.to_string().contains("pqdns local CA ecdsa-p256"));
    for (path, expected) in [
        ("PayloadType", "com.apple.dnsSettings.managed"),
        ("DNSSettings.ServerURL", "https://dns.lan:8443/dns-query"),
        ("DNSSettings.ServerAddresses.0", "192.168.1.2"),
        ("OnDemandRules.0.DNSServerAddressMatch.0", "192.168.1.2"),
        ("OnDemandRules.1.Action", "Disconnect"),
    ] {
        assert_eq!(at(&payloads[1], path).as_string(), Some(expected));
    }
}

#[test]
fn with_a_public_certificate_it_carries_no_ca_and_any_text_stays_text() {
    let network = "</string> & <true/>";
    let payloads =
        profile(&format!("{LISTENERS}\n{PUBLIC}"), &["--dot", "--wifi", network]).unwrap();
    assert_eq!(payloads.len(), 1);
    assert_eq!(at(&payloads[0], "DNSSettings.ServerName").as_string(), Some("dns.a.example"));
    assert_eq!(at(&payloads[0], "OnDemandRules.0.SSIDMatch.0").as_string(), Some(network));
}

#[test]
fn one_that_no_device_could_use_is_refused() {
    for (config, arguments, words) in [
        ("", &[][..], "only on loopback"),
        ("listen = { dns = ['192.168.1.2:53'], doh = ['127.0.0.1:443'] }", &[], "only on loopback"),
        ("listen.dot = ['192.168.1.2:8853']", &[], "port 853"),
        (LISTENERS, &["--name", "other.example"], "no certificate of the resolver is for"),
    ] {
        assert!(profile(config, arguments).unwrap_err().contains(words), "{config}");
    }
}
