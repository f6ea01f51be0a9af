//! A small signed tree on loopback, for the real resolver to work on.

use std::collections::HashMap;
use std::error::Error;
use std::fmt::Write;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use pqdns_crypto::Algorithm;
use pqdns_dnssec::records::RrsigHead;
use pqdns_dnssec::{Numbering, TrustAnchors};
use pqdns_ebox::Packing;
use pqdns_recursor::RootHints;
use pqdns_resolver::{SystemClock, WallClock};
use pqdns_tls::Origin;
use pqdns_wire::RrType;
use pqdns_zone::{Tree, Validity, ZoneKey, ZoneSpec};

use crate::encryption::Certificates;
use crate::listeners::Listeners;
use crate::workers::{Task, Workers};
use crate::{Config, Server, StartError};

const TAMPERED: &str = "tampered.demo";
const DOWNGRADED: &str = "downgraded.demo";

/// The zone that has an E-Box, for the demo's own listeners.
const BOXED: &str = "ebox.demo";
const ECDSA_RRSIG_LEN: usize = 105;

/// Each zone, its algorithms, and what to expect of `www` in it.
const ZONES: [(&str, &[&str], &str); 10] = [
    (".", &["ml-dsa-44"], ""),
    ("demo", &["ml-dsa-44"], ""),
    ("ml-dsa.demo", &["ml-dsa-44"], "secure, ML-DSA-44 from the root down"),
    ("falcon.demo", &["falcon-512"], "secure, Falcon-512"),
    ("slh-dsa.demo", &["slh-dsa-sha2-128s"], "secure, SLH-DSA (SPHINCS+)"),
    ("ecdsa.demo", &["ecdsa-p256"], "secure, classical ECDSA"),
    ("unsigned.demo", &[], "answered, but not secure"),
    (TAMPERED, &["ml-dsa-44"], "SERVFAIL: the address was changed after signing"),
    (DOWNGRADED, &["ml-dsa-44", "ecdsa-p256"], "SERVFAIL: the post-quantum signature was stripped"),
    (BOXED, &["ecdsa-p256"], ""),
];

/// The demo's name servers, running.
pub(crate) struct Demo {
    /// The addresses in the zones' glue, and the loopback ports that stand for them.
    ports: HashMap<IpAddr, SocketAddr>,
    _servers: Workers,
}

impl Demo {
    /// Signs and serves the zones, and points `config` at them.
    pub(crate) fn start(config: &mut Config) -> Result<Self, StartError> {
        let tree = Arc::new(build_tree(config).map_err(StartError::Demo)?);
        let mut ports = HashMap::new();
        let mut tasks = Vec::<Task>::new();
        for address in (0..ZONES.len()).map(glue_address) {
            let (port, work) = tree.clone().serve(address, (Ipv4Addr::LOCALHOST, 0).into())?;
            tasks.push(Box::pin(work));
            ports.insert(address, port);
        }
        let mut servers = Workers::new();
        servers.spawn("demo".into(), tasks)?;
        Ok(Self { ports, _servers: servers })
    }

    /// Starts the resolver on a network in which only the demo's servers exist.
    pub(crate) fn start_resolver(
        &self,
        listeners: Listeners,
        config: Config,
    ) -> Result<Server, StartError> {
        let ports = self.ports.clone();
        Server::start_bound(listeners, config, Arc::new(SystemClock), move |server| {
            ports.get(&server).copied()
        })
    }

    /// The queries to try.
    pub(crate) fn guide(server: &Server) -> String {
        let mut text = String::from(
            "\nThe demo is running on a private tree of signed zones. In another terminal, try:\n\n",
        );
        let Some(dns) = server.address("dns") else { return text };
        for (zone, _, expected) in ZONES.iter().filter(|(.., expected)| !expected.is_empty()) {
            let _ =
                writeln!(text, "  pqdns query {:<20} @{dns}  # {expected}", format!("www.{zone}"));
        }
        let _ = writeln!(
            text,
            "\nIn the source folder, `pqdns` is `cargo run --release --bin pqdns --`. dig works too:\n"
        );
        let _ = writeln!(text, "  dig @{} -p {} www.ml-dsa.demo", dns.ip(), dns.port());
        if let Some(doq) = server.address("doq") {
            let _ =
                writeln!(text, "\nOver QUIC, with a post-quantum key exchange and certificate:\n");
            let _ = writeln!(text, "  pqdns query www.ml-dsa.demo @quic://{doq}");
            let _ = writeln!(
                text,
                "\nThat certificate is also in DNS, as an E-Box, so a handshake can leave it out:\n"
            );
            let _ = writeln!(
                text,
                "  pqdns ebox fetch {BOXED} @{dns}\n  pqdns ebox connect 'quic://{doq}#{BOXED}' @{dns}"
            );
        }
        if let Some(admin) = server.address("admin") {
            let _ = writeln!(
                text,
                "\nSee why a name failed, and what each algorithm cost:\n\n  pqdns trace www.{DOWNGRADED} --admin {admin}\n  http://{admin}/ in a browser"
            );
        }
        text + "\nCtrl-C stops the demo.\n"
    }
}

fn glue_address(index: usize) -> IpAddr {
    Ipv4Addr::new(192, 0, 2, 1 + index as u8).into()
}

/// Gives the listeners certificates for [`BOXED`], and packs the post-quantum one.
fn box_records(config: &mut Config) -> Result<String, Box<dyn Error + Send + Sync>> {
    config.tls.names.push(BOXED.parse()?);
    config.tls.loaded = Certificates::load_from(config, Origin::unsaved)?;
    let Some(certificate) =
        config.tls.loaded.as_ref().and_then(|loaded| loaded.identity.post_quantum())
    else {
        return Ok(String::new());
    };
    let packing = Packing { reserve: ECDSA_RRSIG_LEN, ..Packing::default() };
    let records = pqdns_ebox::pack(certificate.certified(), &BOXED.parse()?, &packing)?;
    Ok(records.iter().map(|record| format!("{record}\n")).collect())
}

fn build_tree(config: &mut Config) -> Result<Tree, Box<dyn Error + Send + Sync>> {
    let mut specs = Vec::new();
    for (index, (zone, algorithms, expected)) in ZONES.into_iter().enumerate() {
        let records = match (zone, expected) {
            (BOXED, _) => box_records(config)?,
            (_, "") => String::new(),
            _ => format!("www 300 A 203.0.113.{index}"),
        };
        let mut spec = ZoneSpec::new(zone.parse()?, glue_address(index), &records);
        for algorithm in algorithms {
            spec.keys.push(ZoneKey::generate(Algorithm::by_name(algorithm)?)?);
        }
        specs.push(spec);
    }
    let mut tree = Tree::build(&specs, Validity::around(SystemClock.unix_time()))?;

    for set in tree.zone_mut(&TAMPERED.parse()?).into_iter().flat_map(|zone| zone.sets_mut()) {
        if set.rtype == RrType::A {
            set.rdata = vec![Arc::from([203, 0, 113, 66])];
        }
    }
    for set in tree.zone_mut(&DOWNGRADED.parse()?).into_iter().flat_map(|zone| zone.sets_mut()) {
        let algorithm = |rrsig: &[u8]| Algorithm::by_number(RrsigHead::parse(rrsig)?.0.algorithm);
        if set.rtype != RrType::DNSKEY {
            set.signatures
                .retain(|rrsig| !algorithm(rrsig).is_some_and(Algorithm::is_post_quantum));
        }
    }

    let anchors = TrustAnchors::parse(tree.anchors(), &Numbering::default())?;
    config.enter_demo((RootHints::parse(tree.hints())?, anchors));
    Ok(tree)
}
