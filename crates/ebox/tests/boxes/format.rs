use data_encoding::{BASE64, HEXLOWER};
use pqdns_crypto::{Algorithm, Digest, KeyPair};
use pqdns_ebox::{Location, PackError, Packing, pack};
use pqdns_testkit::{Pki, name, records};
use pqdns_tls::{Files, Issued};
use pqdns_wire::{Edns, Flags, Message, Question, Record};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rcgen::{
    PKCS_ECDSA_P256_SHA256, PKCS_ML_DSA_44, PKCS_ML_DSA_65, PKCS_ML_DSA_87, PublicKeyData,
};

use crate::{DOMAIN, fetch, location, reply};

#[tokio::test]
async fn every_answer_fits_and_the_chain_comes_back_whole() {
    let long = [&"x".repeat(58)[..]; 4].join(".");
    for (algorithm, length) in [(&PKCS_ML_DSA_44, 1), (&PKCS_ML_DSA_65, 2), (&PKCS_ML_DSA_87, 3)] {
        let pki = Pki::with(DOMAIN, algorithm, length);
        for (domain, reserve) in [(DOMAIN, 0), (DOMAIN, 110), (DOMAIN, 300), (&long, 0)] {
            let records = pki.pack(domain, &Packing { reserve, ..Packing::default() });
            for Record { owner, rtype, .. } in &records {
                let query = Message::query(
                    Question::new(owner.clone(), *rtype),
                    Flags::RD,
                    Some(Edns::new(true)),
                );
                assert!(reply(&records, &query.to_bytes()).unwrap().len() + reserve <= 1232);
            }
            let ebox = fetch(&records, &Location::new(name(domain))).await.unwrap();
            assert_eq!(
                (ebox.chain().certificates(), ebox.extra_key()),
                (&pki.certified.cert[..], None)
            );
            if length == 3 {
                break;
            }
        }
    }
    assert_eq!(Pki::new(DOMAIN).pack(DOMAIN, &Packing::default()).len(), 7);
}

#[tokio::test]
async fn an_extra_key_is_signed_but_is_no_part_of_the_chain() {
    let pki = Pki::new(DOMAIN);
    let key = rcgen::KeyPair::generate().unwrap().subject_public_key_info();
    let records = pki.pack(DOMAIN, &Packing { extra_key: Some(key.clone()), ..Packing::default() });
    let ebox = fetch(&records, &location()).await.unwrap();
    assert_eq!(
        (ebox.chain().certificates(), ebox.extra_key()),
        (&pki.certified.cert[..], Some(&key[..]))
    );
}

#[tokio::test]
async fn falcon_and_slh_dsa_certificates_go_in_boxes() {
    let folder = tempfile::tempdir().unwrap();
    let files = Files { certificate: folder.path().join("chain"), key: folder.path().join("key") };
    // Falcon's signatures vary in length, so at some of these sizes they also vary in records.
    for (algorithm, reserves) in [
        ("falcon-512", 200..300),
        ("falcon-1024", 0..1),
        ("slh-dsa-sha2-128s", 0..1),
        ("slh-dsa-sha2-128f", 0..1),
    ] {
        let issued = Issued::self_signed(algorithm.parse().unwrap(), &[DOMAIN.parse().unwrap()]);
        let certified = issued.unwrap().write(&files).unwrap().certified().clone();
        for reserve in reserves {
            let records =
                pack(&certified, &name(DOMAIN), &Packing { reserve, ..Packing::default() })
                    .unwrap();
            let opened = fetch(&records, &location()).await.unwrap();
            assert_eq!(
                (opened.header().algorithm.name(), opened.chain().certificates()),
                (algorithm, &certified.cert[..])
            );
        }
    }
}

#[test]
fn what_cannot_be_packed_says_why() {
    let fault = |pki: &Pki, packing| pack(&pki.certified, &name(DOMAIN), &packing).unwrap_err();
    let pki = Pki::new(DOMAIN);
    let default = Packing::default;
    assert!(matches!(
        fault(&Pki::with(DOMAIN, &PKCS_ECDSA_P256_SHA256, 1), default()),
        PackError::NotPostQuantum
    ));
    assert!(matches!(
        fault(&Pki::with(DOMAIN, &PKCS_ML_DSA_87, 4), default()),
        PackError::TooLarge
    ));
    assert!(matches!(
        fault(&pki, Packing { reserve: usize::MAX, ..default() }),
        PackError::TooLarge
    ));
    assert!(matches!(
        fault(&pki, Packing { not_after: Some(0), ..default() }),
        PackError::NeverValid
    ));
    assert!(matches!(
        fault(&pki, Packing { extra_key: Some(vec![1]), ..default() }),
        PackError::BadExtraKey
    ));
}

fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&[tag, 0x82], &(body.len() as u16).to_be_bytes()[..], &body].concat()
}

/// A Falcon-512 box as the reference program writes it, under its OID 1.3.9999.3.6.
fn reference_box(fields: &str, to_be_signed: fn(&str) -> Vec<u8>) -> Vec<Record> {
    let pair = KeyPair::generate(Algorithm::by_name("falcon-512").unwrap()).unwrap();
    let algorithm = b"\x30\x07\x06\x05\x2b\xce\x0f\x03\x06";
    let nobody = b"\x30\x00";
    let key = der(0x30, &[algorithm, &der(3, &[&[0], pair.public()])]);
    let body = der(
        0x30,
        &[
            b"\x02\x01\x01",
            algorithm,
            nobody,
            b"\x30\x1e\x17\x0d240101000000Z\x17\x0d490101000000Z",
            nobody,
            &key,
        ],
    );
    let certificate = der(0x30, &[&body, algorithm, &der(3, &[&[0], &pair.sign(&body).unwrap()])]);
    let statement =
        fields.replace(' ', "") + &HEXLOWER.encode(Digest::Sha256.of(&[&certificate]).as_ref());
    let signature = BASE64.encode(&pair.sign(&to_be_signed(&statement)).unwrap());
    let strings: Vec<_> = signature.as_bytes().chunks(141).map(String::from_utf8_lossy).collect();
    let slice = |(index, slice)| {
        format!("_443._udp.fal512.ebox-{index}.{DOMAIN}. TLSA 3 0 0 {}\n", HEXLOWER.encode(slice))
    };
    let slices: String = certificate.chunks(1090).enumerate().map(slice).collect();
    records(&format!("fal512.ebox-0.{DOMAIN}. TXT {fields} {}\n{slices}", strings.join(" ")))
}

async fn fetch_reference(records: &[Record]) -> &'static str {
    let location = Location::all(&name(DOMAIN)).nth(4).unwrap();
    fetch(records, &location)
        .await
        .map_or_else(|fault| fault.label(), |ebox| ebox.header().algorithm.name())
}

fn hash(text: &str) -> Vec<u8> {
    Digest::Sha256.of(&[text.as_bytes()]).as_ref().to_vec()
}

#[tokio::test]
async fn the_reference_programs_names_and_three_signing_rules_are_read() {
    let fields = "1 2 0 0 20240101000000 20990101000000 3";
    let rules: [fn(&str) -> Vec<u8>; 3] =
        [hash, |text| hash(&format!("{text}\n")), |text| text.into()];
    for rule in rules {
        assert_eq!(fetch_reference(&reference_box(fields, rule)).await, "falcon-512");
    }
    assert_eq!(fetch_reference(&reference_box(fields, |text| hash(&text[1..]))).await, "invalid");
}

#[tokio::test]
async fn a_well_signed_box_with_a_bad_header_is_unusable() {
    for (fields, expected) in [
        ("1 2 0 0 20240101000000 20240102000000 3", "expired"),
        ("1 2 0 0 20980101000000 20990101000000 3", "expired"),
        ("1 2 0 0 20241301000000 20990101000000 3", "invalid"),
        ("1 25 0 0 20240101000000 20990101000000 3", "oversized"),
        ("25 2 0 0 20240101000000 20990101000000 3", "oversized"),
        ("0 2 0 0 20240101000000 20990101000000 3", "invalid"),
        ("1 3 0 0 20240101000000 20990101000000 3", "incomplete"),
        ("1 2 1 0 20240101000000 20990101000000 3", "invalid"),
        ("1 2 2 0 20240101000000 20990101000000 3", "unsupported"),
        ("1 2 0 0 20240101000000 20990101000000 99", "unsupported"),
        ("1 2 0 0 20240101000000 20990101000000 6", "invalid"),
        ("v=spf1 -all", "absent"),
    ] {
        assert_eq!(fetch_reference(&reference_box(fields, hash)).await, expected, "{fields}");
    }
}

#[tokio::test]
async fn a_new_box_beside_the_old_one_is_reported_as_such() {
    let both = [(); 2].map(|()| Pki::new(DOMAIN).pack(DOMAIN, &Packing::default())).concat();
    assert!(
        fetch(&both, &location())
            .await
            .unwrap_err()
            .to_string()
            .contains("remove those of an older box")
    );
}

#[tokio::test]
async fn no_change_to_a_box_yields_another_chain() {
    let pki = Pki::new(DOMAIN);
    let mut rng = StdRng::seed_from_u64(1);
    let good = pki.pack(DOMAIN, &Packing::default());
    let other = Pki::new(DOMAIN).pack(DOMAIN, &Packing::default());
    for _ in 0..500 {
        let mut records = good.clone();
        let index = rng.random_range(0..good.len());
        let mut rdata = records[index].rdata.to_vec();
        let at = rng.random_range(3..rdata.len() - 1);
        match rng.random_range(0..5) {
            0 => rdata.truncate(at),
            1 => rdata = other[index].rdata.to_vec(),
            2 => records.push(other[index].clone()),
            _ => rdata[at] ^= rng.random_range(1..=255),
        }
        records[index].rdata = rdata.into();
        assert!(fetch(&records, &location()).await.is_err());
    }
}
