//! Damaged certificates and keys, of each way in which we read them.
#![no_main]

use std::fs;
use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use pem::Pem;
use pqdns_testkit::simulation::Dice;
use pqdns_tls::{Certificate, Description, Files, Issued};
use tempfile::NamedTempFile;

const ALGORITHMS: [&str; 7] = [
    "ecdsa-p256",
    "ed25519",
    "rsa",
    "ml-dsa-44",
    "falcon-512",
    "p256-ml-dsa-44",
    "p256-falcon-512",
];

fn files(file: &NamedTempFile) -> Files {
    Files { certificate: file.path().into(), key: file.path().into() }
}

static BLOCKS: LazyLock<[Vec<Pem>; 7]> = LazyLock::new(|| {
    ALGORITHMS.map(|algorithm| {
        let file = NamedTempFile::new().unwrap();
        let issued = Issued::self_signed(algorithm.parse().unwrap(), &["a.tld".parse().unwrap()]);
        issued.unwrap().write(&files(&file)).unwrap();
        pem::parse_many(fs::read(&file).unwrap()).unwrap()
    })
});

fuzz_target!(|bytes: &[u8]| {
    let dice = &mut Dice::from_bytes(bytes);
    let damage = |block: Pem| {
        let mut der = block.contents().to_vec();
        pqdns_fuzz::edit(&mut der, dice, 4);
        Description::of(&der).map(|description| description.to_string());
        Pem::new(block.tag(), der)
    };
    let blocks = BLOCKS[bytes.last().map_or(0, |&last| usize::from(last) % 7)].clone();
    let mut text =
        pem::encode_many(&blocks.into_iter().map(damage).collect::<Vec<_>>()).into_bytes();
    if dice.once_in(4) {
        pqdns_fuzz::edit(&mut text, dice, 2);
    }
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    if let Err(error) = Certificate::load(&files(&file)) {
        assert!(error.to_string().contains(file.path().to_str().unwrap()), "{error} names no file");
    }
});
