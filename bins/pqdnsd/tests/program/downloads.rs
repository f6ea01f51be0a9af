//! Lists over HTTPS. They need a process of their own, since the environment names the system's
//! CAs.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::pqdnsd;
use crate::running::{BASE, Running};

/// Serves a list of two rules. Returns its port and its certificate.
fn https_server(host: &str) -> (u16, String) {
    let own = rcgen::generate_simple_self_signed([host.to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
    let config = ServerConfig::builder_with_provider(default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![own.cert.der().clone()], key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut tls = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
            let lines = BufReader::new(&mut tls).lines().map_while(Result::ok);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            let reply = "HTTP/1.1 200 OK\r\nContent-Length: 19\r\n\r\na.example\nb.example";
            let _ = tls.write_all(reply.as_bytes());
        }
    });
    (port, own.cert.pem())
}

/// What the log says of the first download, when only the certificate `trusted` is.
fn download(port: u16, trusted: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let ca = folder.path().join("ca.pem");
    fs::write(&ca, trusted).unwrap();
    let mut command = pqdnsd(&folder, BASE, "--demo");
    command.env("SSL_CERT_FILE", ca).env_remove("SSL_CERT_DIR");
    let block = format!("block = {{ lists = ['https://127.0.0.1:{port}/ads'], proxy = '' }}");
    Running::spawn(command, folder).reload(&format!("{BASE}{block}"), "list=127.0.0.1/ads")
}

#[test]
fn a_list_is_taken_only_from_a_server_that_is_trusted_and_has_the_right_name() {
    let (port, certificate) = https_server("127.0.0.1");
    let (misnamed_port, misnamed) = https_server("other.example");
    for (port, trusted, expected) in [
        (port, &certificate, "read a list list=127.0.0.1/ads rules=2"),
        (port, &misnamed, "invalid peer certificate"),
        (misnamed_port, &misnamed, "not valid for name"),
    ] {
        let log = download(port, trusted);
        assert!(log.contains(expected), "{log}");
    }
}
