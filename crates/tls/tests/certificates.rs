//! Certificate files in every form, good and bad.

use std::fs;
use std::path::Path;

use data_encoding::BASE64;
use pqdns_tls::{
    Certificate, ClientTls, Files, Identity, LocalCa, Origin, Policy, Roots, ServerTls,
};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use x509_parser::der_parser::parse_der;

/// Issues a certificate, and returns its files and the text of its chain and key.
fn issue(folder: &Path, algorithm: &str, name: &str) -> (Files, String, String) {
    let files = Files { certificate: folder.join("chain.pem"), key: folder.join("key.pem") };
    LocalCa::open_or_create(folder)
        .unwrap()
        .issue(algorithm.parse().unwrap(), &[name.parse().unwrap()])
        .and_then(|issued| issued.write(&files))
        .unwrap();
    let [chain, key] =
        [&files.certificate, &files.key].map(|path| fs::read_to_string(path).unwrap());
    (files, chain, key)
}

fn load(
    files: &Files,
    chain: impl AsRef<[u8]>,
    key: impl AsRef<[u8]>,
) -> Result<Vec<String>, String> {
    fs::write(&files.certificate, chain).and_then(|()| fs::write(&files.key, key)).unwrap();
    Certificate::load(files)
        .map(|loaded| loaded.description().names.clone())
        .map_err(|error| error.to_string())
}

/// The PKCS #1 or SEC 1 key inside a PKCS #8 one.
fn unwrapped(pkcs8: &str, label: &str) -> String {
    let der = PrivateKeyDer::from_pem_slice(pkcs8.as_bytes()).unwrap();
    let (_, outer) = parse_der(der.secret_der()).unwrap();
    let inner = BASE64.encode(outer.as_sequence().unwrap()[2].as_slice().unwrap());
    format!("-----BEGIN {label} PRIVATE KEY-----\n{inner}\n-----END {label} PRIVATE KEY-----\n")
}

#[test]
fn every_algorithm_loads_in_every_form() {
    let folder = tempfile::tempdir().unwrap();
    for algorithm in
        ["rsa", "ecdsa-p256", "ecdsa-p384", "ed25519", "ml-dsa-44", "ml-dsa-65", "ml-dsa-87"]
    {
        let (files, chain, key) = issue(folder.path(), algorithm, "DNS.lan.");
        let root = LocalCa::open(folder.path()).unwrap().root(false).to_owned();
        let utf16 = |text: &str| {
            format!("\u{feff}{}", text.replace('\n', "\r\n"))
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect::<Vec<_>>()
        };
        let together = [key.trim_end(), &chain].concat();
        let traditional = match &algorithm[..3] {
            "rsa" => unwrapped(&key, "RSA"),
            "ecd" => {
                "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n"
                    .to_owned()
                    + &unwrapped(&key, "EC")
            }
            _ => key.clone(),
        };
        for result in [
            load(&files, &chain, traditional),
            load(&files, utf16(&chain), utf16(&key)),
            load(&files, &together, &together),
            load(&files, root + &chain.replace('\n', "\n    "), format!("Bag Attributes\n{key}")),
        ] {
            assert_eq!(result, Ok(vec!["dns.lan".into()]), "{algorithm}");
        }
    }
}

#[test]
fn a_bad_file_is_named_with_its_fault() {
    let folder = tempfile::tempdir().unwrap();
    let (_, _, other_key) = issue(folder.path(), "ecdsa-p256", "other.lan");
    let (files, chain, key) = issue(folder.path(), "ecdsa-p256", "dns.lan");
    let mut old = rcgen::CertificateParams::default();
    old.not_after = rcgen::date_time_ymd(2001, 2, 3);
    let expired = old.self_signed(&rcgen::KeyPair::from_pem(&key).unwrap()).unwrap().pem();
    for (chain, key, expected) in [
        (&chain[..], &other_key[..], "chain.pem: no certificate in it belongs to the key in"),
        (&expired, &key, "chain.pem: the certificate expired on 2001-02-03"),
        (&key, &key, "chain.pem: there is no certificate"),
        (&chain[..200], &key, "chain.pem: a certificate is damaged"),
        (&chain, &chain, "key.pem: there is no private key"),
        (&chain, &key[..100], "key.pem: the key is damaged"),
        (&chain, &key.replace("PRIVATE", "ENCRYPTED PRIVATE"), "key.pem: the key is encrypted"),
    ] {
        let error = load(&files, chain, key).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_renewal_is_taken_up_once_both_files_are_whole() {
    let folder = tempfile::tempdir().unwrap();
    let (_, new_chain, new_key) = issue(folder.path(), "ed25519", "new.lan");
    let (files, ..) = issue(folder.path(), "ecdsa-p256", "old.lan");
    let identity = Identity::new(Origin::Files(vec![files.clone()]), &[]).unwrap();
    for (path, text, expected) in [
        (&files.certificate, &new_chain[..99], "old.lan"),
        (&files.certificate, &new_chain, "old.lan"),
        (&files.key, &new_key, "new.lan"),
    ] {
        fs::write(path, text).unwrap();
        identity.refresh(&[]);
        assert_eq!(identity.descriptions()[0].names, [expected]);
    }
}

#[test]
fn state_that_cannot_be_read_stops_no_start_and_is_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let start = || {
        Identity::new(Origin::local(Some(folder.path())).unwrap(), &["dns.lan".parse().unwrap()])
            .unwrap()
    };
    start();
    let read = || {
        ["authority.pem", "ecdsa-p256.pem"]
            .map(|name| fs::read_to_string(folder.path().join(name)).unwrap())
    };
    let [authority, leaf] = read();
    for damaged in [&authority[..authority.len() - 50], &authority.replace("format 1", "format 2")]
    {
        fs::write(folder.path().join("authority.pem"), damaged).unwrap();
        assert_eq!(start().descriptions().len(), 2);
        assert_eq!(read(), [damaged, &leaf]);
    }
}

#[tokio::test]
async fn a_constrained_ca_is_believed_only_for_its_own_names() {
    let folder = tempfile::tempdir().unwrap();
    let own = ["dns.lan", "dev", "home", "*.home"].map(|name| name.parse().unwrap());
    LocalCa::open_or_create_for(folder.path(), &own).unwrap();
    let authority = LocalCa::open(folder.path()).unwrap();
    let files = Files { certificate: folder.path().join("leaf"), key: folder.path().join("leaf") };
    let policy = Policy::new(Default::default(), None, None).unwrap();
    for (name, is_own) in [
        ("dns.lan", true),
        ("tablet.dns.lan", true),
        ("192.168.7.7", true),
        ("2001:db8::1", true),
        ("dev", true),
        ("tablet.home", true),
        ("bank.dev", false),
        ("bank.example", false),
        ("notdns.lan", false),
        ("198.51.100.1", false),
    ] {
        assert_eq!(authority.permits(&name.parse().unwrap()), is_own, "{name}");
        for (algorithm, post_quantum_root) in
            [("ecdsa-p256", false), ("ml-dsa-44", false), ("ml-dsa-44", true)]
        {
            let issued =
                authority.issue(algorithm.parse().unwrap(), &[name.parse().unwrap()]).unwrap();
            let identity =
                Identity::new(Origin::Fixed(issued.write(&files).unwrap().into()), &[]).unwrap();
            let server = ServerTls::new(&policy, identity, &["dot"]).unwrap();
            fs::write(folder.path().join("root"), authority.root(post_quantum_root)).unwrap();
            let roots = Roots::load(&folder.path().join("root")).unwrap();
            let client = ClientTls::new(&policy, Some(&roots), "dot").unwrap();
            let (near, far) = tokio::io::duplex(65_536);
            let connect = tokio_rustls::TlsConnector::from(client.config())
                .connect(name.try_into().unwrap(), near);
            let accept = tokio_rustls::TlsAcceptor::from(server.config()).accept(far);
            assert_eq!(tokio::try_join!(connect, accept).is_ok(), is_own, "{name} {algorithm}");
        }
    }
}

#[test]
fn a_ca_takes_in_new_names_until_it_is_exported_and_others_are_then_left_out() {
    let folder = tempfile::tempdir().unwrap();
    let names =
        ["first.example", "second.example", "third.example"].map(|name| name.parse().unwrap());
    let open = |count: usize| LocalCa::open_or_create_for(folder.path(), &names[..count]).unwrap();
    assert!(!open(1).permits(&names[1]) && open(2).permits(&names[1]));
    let exported = open(2);
    exported.mark_exported().unwrap();
    assert_eq!(open(3).root(false), exported.root(false));
    let identity = Identity::new(Origin::Local(open(3).into()), &names).unwrap();
    assert_eq!(identity.descriptions()[0].names, ["first.example", "second.example"]);
}

#[cfg(unix)]
#[test]
fn what_root_writes_into_a_services_ca_belongs_to_that_service() {
    use std::os::unix::fs::{MetadataExt, chown};
    let folder = tempfile::tempdir().unwrap();
    // Only root can, and for others the folder stays their own.
    let _ = chown(folder.path(), Some(65_534), None);
    let authority = LocalCa::open_or_create_for(folder.path(), &[]).unwrap();
    authority.mark_exported().unwrap();
    let owner = |name| fs::metadata(folder.path().join(name)).unwrap().uid();
    assert_eq!(["authority.pem", "exported"].map(owner), [owner("."); 2]);
}
