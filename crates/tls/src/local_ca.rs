//! The certificate authority that a resolver makes for itself.
//!
//! It has an ECDSA root, which every device can use, and an ML-DSA root. ML-DSA certificates are
//! issued by the second, and their chain holds a copy of it that the first has signed. So either root
//! verifies them, and with the ML-DSA root no classical signature is trusted.

use std::path::{Path, PathBuf};
use std::{fs, io};

use data_encoding::HEXLOWER;
use pqdns_wire::text_file::{self, Readers};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData, SignatureAlgorithm,
};
use time::{Duration, OffsetDateTime};

use crate::{Certificate, CertificateName, FileFault, Files, TlsError, names, read};

/// The first line of each state file. PEM readers pass over it.
const FORMAT: &str = "pqdns tls state, format 1\n";
const AUTHORITY_FILE: &str = "authority.pem";

/// Within what Apple's systems accept from a private CA.
const LIFETIME: Duration = Duration::days(365);
const RENEW_BEFORE: Duration = Duration::days(30);

/// A kind of key.
#[derive(Clone, Copy, Debug)]
pub struct KeyAlgorithm {
    name: &'static str,
    signing: &'static SignatureAlgorithm,
}

impl KeyAlgorithm {
    pub(crate) const ECDSA: Self =
        Self { name: "ecdsa-p256", signing: &rcgen::PKCS_ECDSA_P256_SHA256 };
    pub(crate) const ML_DSA: Self = Self { name: "ml-dsa-44", signing: &rcgen::PKCS_ML_DSA_44 };
    const ALL: [Self; 7] = [
        Self::ECDSA,
        Self { name: "ecdsa-p384", signing: &rcgen::PKCS_ECDSA_P384_SHA384 },
        Self { name: "ed25519", signing: &rcgen::PKCS_ED25519 },
        Self { name: "rsa", signing: &rcgen::PKCS_RSA_SHA256 },
        Self::ML_DSA,
        Self { name: "ml-dsa-65", signing: &rcgen::PKCS_ML_DSA_65 },
        Self { name: "ml-dsa-87", signing: &rcgen::PKCS_ML_DSA_87 },
    ];
}

impl std::str::FromStr for KeyAlgorithm {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        names::find(text, "key algorithm", &Self::ALL, |algorithm| algorithm.name)
    }
}

/// One root: its key, and its certificate in PEM.
#[derive(Debug)]
struct Root {
    issuer: Issuer<'static, KeyPair>,
    certificate: String,
}

/// A local CA, kept in one folder.
#[derive(Debug)]
pub struct LocalCa {
    pub(crate) folder: PathBuf,
    classical: Root,
    post_quantum: Root,
    /// The ML-DSA root, signed by the ECDSA one.
    bridge: String,
}

impl LocalCa {
    /// Opens the CA in `folder`, and makes it first if there is none.
    pub fn open_or_create(folder: &Path) -> Result<Self, TlsError> {
        match Self::open(folder) {
            Err(TlsError::Unreadable { source, .. })
                if source.kind() == io::ErrorKind::NotFound =>
            {
                let authority = Self::generate(folder)?;
                authority.save()?;
                Ok(authority)
            }
            result => result,
        }
    }

    /// Opens the CA in `folder`.
    pub fn open(folder: &Path) -> Result<Self, TlsError> {
        let path = folder.join(AUTHORITY_FILE);
        let text = read(&path)?;
        let blocks = text.strip_prefix(FORMAT).ok_or_else(|| FileFault::UnknownFormat.at(&path))?;
        let blocks: Vec<_> =
            blocks.split("-----BEGIN").skip(1).map(|block| format!("-----BEGIN{block}")).collect();
        let damaged = || FileFault::BadCertificate.at(&path);
        let root = |key: &str, certificate: &str| {
            Certificate::parse(
                certificate,
                key,
                &Files { certificate: path.clone(), key: path.clone() },
            )?;
            let issuer =
                KeyPair::from_pem(key).and_then(|key| Issuer::from_ca_cert_pem(certificate, key));
            Ok::<_, TlsError>(Root {
                issuer: issuer.map_err(|_| damaged())?,
                certificate: certificate.to_owned(),
            })
        };
        let [key, certificate, pq_key, pq_certificate, bridge] = &blocks[..] else {
            return Err(damaged());
        };
        crate::certificate::parse_chain(bridge, &path)?;
        let (classical, post_quantum) = (root(key, certificate)?, root(pq_key, pq_certificate)?);
        Ok(Self { folder: folder.to_owned(), classical, post_quantum, bridge: bridge.clone() })
    }

    /// A new CA, in memory.
    pub(crate) fn generate(folder: &Path) -> Result<Self, TlsError> {
        let root = |algorithm: KeyAlgorithm| {
            let key = KeyPair::generate_for(algorithm.signing)?;
            let mut params = CertificateParams::default();
            // The suffix tells apart the CAs of several resolvers on one device.
            let suffix = HEXLOWER.encode(&key.der_bytes()[1..5]);
            params
                .distinguished_name
                .push(DnType::CommonName, format!("pqdns local CA {} {suffix}", algorithm.name));
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
            params.use_authority_key_identifier_extension = true;
            // Fixed dates, since a box without a clock battery may first start in 1970.
            (params.not_before, params.not_after) =
                (rcgen::date_time_ymd(2020, 1, 1), rcgen::date_time_ymd(2099, 1, 1));
            let certificate = params.self_signed(&key)?.pem();
            Ok::<_, TlsError>((
                Root { issuer: Issuer::new(params.clone(), key), certificate },
                params,
            ))
        };
        let ((classical, _), (post_quantum, params)) =
            (root(KeyAlgorithm::ECDSA)?, root(KeyAlgorithm::ML_DSA)?);
        let bridge = params.signed_by(post_quantum.issuer.key(), &classical.issuer)?.pem();
        Ok(Self { folder: folder.to_owned(), classical, post_quantum, bridge })
    }

    fn save(&self) -> Result<(), TlsError> {
        let [classical, post_quantum] = [&self.classical, &self.post_quantum]
            .map(|root| root.issuer.key().serialize_pem() + &root.certificate);
        write_private(
            &self.folder.join(AUTHORITY_FILE),
            &[FORMAT, &classical, &post_quantum, &self.bridge].concat(),
        )
    }

    /// The root that clients should trust, in PEM.
    pub fn root(&self, post_quantum: bool) -> &str {
        if post_quantum { &self.post_quantum.certificate } else { &self.classical.certificate }
    }

    /// Makes a key and a certificate for `names`, and writes them to `files`.
    pub fn issue(
        &self,
        algorithm: KeyAlgorithm,
        names: &[CertificateName],
        files: &Files,
    ) -> Result<(), TlsError> {
        let key = KeyPair::generate_for(algorithm.signing)?;
        let chain = self.sign(algorithm, &key, names, OffsetDateTime::now_utc())?;
        if files.key == files.certificate {
            return write_private(&files.key, &(key.serialize_pem() + &chain));
        }
        write_private(&files.key, &key.serialize_pem())?;
        fs::write(&files.certificate, chain)
            .map_err(|source| TlsError::Unwritable { path: files.certificate.clone(), source })
    }

    /// The resolver's own certificate. It is issued again, for the same key, if it is near its end
    /// or lacks a name. If that cannot be saved it is still used.
    pub(crate) fn current(
        &self,
        algorithm: KeyAlgorithm,
        names: &[CertificateName],
        now: OffsetDateTime,
    ) -> Result<Certificate, TlsError> {
        let path = self.folder.join(format!("{}.pem", algorithm.name));
        let files = Files { certificate: path.clone(), key: path.clone() };
        // The second line ties the file to this CA.
        let head = format!(
            "{FORMAT}issuer {}\n",
            HEXLOWER.encode(self.classical.issuer.key().der_bytes())
        );
        let stored = read(&path).ok().filter(|text| text.starts_with(&head)).unwrap_or_default();
        if let Ok(certificate) = Certificate::parse(&stored, &stored, &files)
            && is_fresh(&certificate, names, now)
        {
            return Ok(certificate);
        }
        let key =
            KeyPair::from_pem(&stored).or_else(|_| KeyPair::generate_for(algorithm.signing))?;
        let text = head + &key.serialize_pem() + &self.sign(algorithm, &key, names, now)?;
        if self.is_saved()
            && let Err(error) = write_private(&path, &text)
        {
            tracing::warn!(%error, "a new certificate is in use, but is not saved");
        }
        Certificate::parse(&text, &text, &files)
    }

    /// A CA that stands in for an unreadable one must not overwrite that one's certificates.
    fn is_saved(&self) -> bool {
        Self::open(&self.folder).is_ok_and(|saved| saved.bridge == self.bridge)
    }

    fn sign(
        &self,
        algorithm: KeyAlgorithm,
        key: &KeyPair,
        names: &[CertificateName],
        now: OffsetDateTime,
    ) -> Result<String, TlsError> {
        let mut params =
            CertificateParams::new(names.iter().map(|name| name.0.clone()).collect::<Vec<_>>())?;
        params.distinguished_name.push(DnType::CommonName, "pqdns");
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        (params.not_before, params.not_after) = (now - Duration::days(1), now + LIFETIME);
        // By default the serial number follows from the key, which a renewal keeps.
        params.serial_number = Some(
            [&now.unix_timestamp_nanos().to_be_bytes()[7..], &key.der_bytes()[8..16]]
                .concat()
                .into(),
        );
        Ok(match algorithm.name.starts_with("ml-dsa") {
            true => params.signed_by(key, &self.post_quantum.issuer)?.pem() + &self.bridge,
            false => params.signed_by(key, &self.classical.issuer)?.pem(),
        })
    }
}

pub(crate) fn is_fresh(
    certificate: &Certificate,
    names: &[CertificateName],
    now: OffsetDateTime,
) -> bool {
    let description = certificate.description();
    let covered = description.all_names();
    (description.not_before..description.not_after - RENEW_BEFORE).contains(&now)
        && names.iter().all(|name| covered.contains(&name.0))
}

/// Replaces the file in one step, readable only by its owner.
fn write_private(path: &Path, text: &str) -> Result<(), TlsError> {
    text_file::write(path, text, Readers::Owner)
        .map_err(|source| TlsError::Unwritable { path: path.to_owned(), source })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_is_kept_until_it_is_old_or_lacks_a_name_and_keeps_its_key() {
        let (folder, now) = (tempfile::tempdir().unwrap(), OffsetDateTime::now_utc());
        for algorithm in [KeyAlgorithm::ECDSA, KeyAlgorithm::ML_DSA] {
            let current = |names: &[&str], days| {
                let names: Vec<_> = names.iter().map(|name| name.parse().unwrap()).collect();
                let authority = LocalCa::open_or_create(folder.path()).unwrap();
                authority.current(algorithm, &names, now + Duration::days(days)).unwrap().certified
            };
            let first = current(&["dns.lan", "::1"], 0);
            assert_eq!(current(&["::1"], 300).cert, first.cert);
            for renewed in [
                current(&["dns.lan"], 340),
                current(&["other.lan"], 340),
                current(&["other.lan"], -5),
            ] {
                assert_ne!(renewed.cert[0], first.cert[0]);
                assert_eq!(renewed.key.public_key(), first.key.public_key());
            }
        }
        #[cfg(unix)]
        for file in fs::read_dir(folder.path()).unwrap() {
            assert_eq!(
                std::os::unix::fs::MetadataExt::mode(&file.unwrap().metadata().unwrap()) & 0o777,
                0o600
            );
        }
    }
}
