//! The certificate authority that a resolver makes for itself.
//!
//! It has an ECDSA root, which every device can use, and an ML-DSA root. Post-quantum certificates
//! are issued by the second, and their chain holds a copy of it that the first has signed. So
//! either root verifies them, and with the ML-DSA root no classical signature is trusted.

use std::io;
use std::path::{Path, PathBuf};

use data_encoding::HEXLOWER;
use pqdns_files::{Draft, Readers};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PublicKeyData, SignatureAlgorithm,
};
use time::{Duration, OffsetDateTime};

use crate::issue::certify;
use crate::scope::Scope;
use crate::{Certificate, CertificateName, FileFault, Files, Issued, KeyAlgorithm, TlsError, read};

/// The first line of each state file. PEM readers pass over it.
const FORMAT: &str = "pqdns tls state, format 1\n";
const AUTHORITY_FILE: &str = "authority.pem";
const EXPORTED_FILE: &str = "exported";

const RENEW_BEFORE: Duration = Duration::days(30);

/// The name and the algorithm of a root, and of the resolver's own certificate under it.
pub(crate) type Kind = (&'static str, &'static SignatureAlgorithm);

pub(crate) const KINDS: [Kind; 2] =
    [("ecdsa-p256", &rcgen::PKCS_ECDSA_P256_SHA256), ("ml-dsa-44", &rcgen::PKCS_ML_DSA_44)];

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
    /// `None` if it may issue for any name.
    scope: Option<Scope>,
}

impl LocalCa {
    /// Opens the CA in `folder`, and makes it first if there is none. That one may issue for any
    /// name, so no device should trust it for more than DNS.
    pub fn open_or_create(folder: &Path) -> Result<Self, TlsError> {
        Self::open_or_generate(folder, None)
    }

    /// The same, where a new CA may issue only for `names` and those below them, and for a home's
    /// addresses. Further names are added until [`Self::mark_exported`].
    pub fn open_or_create_for(folder: &Path, names: &[CertificateName]) -> Result<Self, TlsError> {
        let authority = Self::open_or_generate(folder, Some(Scope::default().with(names)))?;
        let lacks_some = !names.iter().all(|name| authority.permits(name));
        let may_grow = lacks_some && !folder.join(EXPORTED_FILE).exists();
        let Some(scope) = authority.scope.clone().filter(|_| may_grow) else {
            return Ok(authority);
        };
        let wider = authority.widened(scope.with(names))?;
        match wider.save() {
            Ok(()) => Ok(wider),
            Err(error) => {
                tracing::warn!(%error, "the local CA keeps the names that it has");
                Ok(authority)
            }
        }
    }

    fn open_or_generate(folder: &Path, scope: Option<Scope>) -> Result<Self, TlsError> {
        match Self::open(folder) {
            Err(TlsError::Unreadable { source, .. })
                if source.kind() == io::ErrorKind::NotFound =>
            {
                let authority = Self::generate(folder, scope)?;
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
        let scope = Scope::of_certificate(&crate::certificate::parse_chain(bridge, &path)?[0]);
        let classical = root(key, certificate)?;
        let post_quantum = root(pq_key, pq_certificate)?;
        Ok(Self {
            folder: folder.to_owned(),
            classical,
            post_quantum,
            bridge: bridge.clone(),
            scope,
        })
    }

    /// The files in which a CA in `folder` keeps itself and the resolver's own certificates.
    pub fn files(folder: &Path) -> Vec<PathBuf> {
        let own = KINDS.map(|(name, _)| certificate_path(folder, name));
        [AUTHORITY_FILE, EXPORTED_FILE]
            .map(|name| folder.join(name))
            .into_iter()
            .chain(own)
            .collect()
    }

    /// A new CA, in memory.
    pub(crate) fn generate(folder: &Path, scope: Option<Scope>) -> Result<Self, TlsError> {
        let [classical, post_quantum] =
            KINDS.map(|(_, algorithm)| KeyPair::generate_for(algorithm));
        Self::with_keys(folder, classical?, post_quantum?, scope)
    }

    fn with_keys(
        folder: &Path,
        classical_key: KeyPair,
        post_quantum_key: KeyPair,
        scope: Option<Scope>,
    ) -> Result<Self, TlsError> {
        let root = |params: CertificateParams, key: KeyPair| {
            let certificate = params.self_signed(&key)?.pem();
            Ok::<_, TlsError>(Root { issuer: Issuer::new(params, key), certificate })
        };
        let classical = root(root_params(KINDS[0], &classical_key, scope.as_ref()), classical_key)?;
        let params = root_params(KINDS[1], &post_quantum_key, scope.as_ref());
        let bridge = params.signed_by(&post_quantum_key, &classical.issuer)?.pem();
        let post_quantum = root(params, post_quantum_key)?;
        Ok(Self { folder: folder.to_owned(), classical, post_quantum, bridge, scope })
    }

    /// The same keys under a wider scope, so that what it has issued stays good.
    fn widened(&self, scope: Scope) -> Result<Self, TlsError> {
        let key = |root: &Root| KeyPair::from_pem(&root.issuer.key().serialize_pem());
        Self::with_keys(&self.folder, key(&self.classical)?, key(&self.post_quantum)?, Some(scope))
    }

    /// Whether a certificate that it issues for `name` can be verified.
    pub fn permits(&self, name: &CertificateName) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.permits(name))
    }

    /// Notes that a device may now have its root, so that its scope must no longer change.
    pub fn mark_exported(&self) -> Result<(), TlsError> {
        let path = self.folder.join(EXPORTED_FILE);
        if self.scope.is_none() || path.exists() { Ok(()) } else { write_state(&path, FORMAT) }
    }

    fn save(&self) -> Result<(), TlsError> {
        let [classical, post_quantum] = [&self.classical, &self.post_quantum]
            .map(|root| root.issuer.key().serialize_pem() + &root.certificate);
        write_state(
            &self.folder.join(AUTHORITY_FILE),
            &[FORMAT, &classical, &post_quantum, &self.bridge].concat(),
        )
    }

    /// The root that clients should trust, in PEM.
    pub fn root(&self, post_quantum: bool) -> &str {
        if post_quantum { &self.post_quantum.certificate } else { &self.classical.certificate }
    }

    /// Makes a key and a certificate for `names`.
    pub fn issue(
        &self,
        algorithm: KeyAlgorithm,
        names: &[CertificateName],
    ) -> Result<Issued, TlsError> {
        let (issuer, above) = self.issuer(algorithm.is_post_quantum());
        let mut issued = Issued::new(algorithm, names, Some(issuer))?;
        issued.chain += above;
        Ok(issued)
    }

    /// The root that signs, and the rest of the chain.
    fn issuer(&self, post_quantum: bool) -> (&Issuer<'static, KeyPair>, &str) {
        if post_quantum {
            (&self.post_quantum.issuer, &self.bridge)
        } else {
            (&self.classical.issuer, "")
        }
    }

    /// The resolver's own certificate. It is issued again, for the same key, if it is near its end
    /// or lacks a name. If that cannot be saved it is still used.
    pub(crate) fn current(
        &self,
        (name, algorithm): Kind,
        names: &[CertificateName],
        now: OffsetDateTime,
    ) -> Result<Certificate, TlsError> {
        let path = certificate_path(&self.folder, name);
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
        let key = KeyPair::from_pem(&stored).or_else(|_| KeyPair::generate_for(algorithm))?;
        let (issuer, above) = self.issuer(name == KINDS[1].0);
        let text =
            head + &key.serialize_pem() + &certify(&key, names, Some(issuer), now)?.pem() + above;
        if self.is_saved()
            && let Err(error) = write_state(&path, &text)
        {
            tracing::warn!(%error, "a new certificate is in use, but is not saved");
        }
        Certificate::parse(&text, &text, &files)
    }

    /// A CA that stands in for an unreadable one must not overwrite that one's certificates.
    fn is_saved(&self) -> bool {
        Self::open(&self.folder).is_ok_and(|saved| saved.bridge == self.bridge)
    }
}

fn write_state(path: &Path, text: &str) -> Result<(), TlsError> {
    let write = || {
        let mut draft = Draft::begin(path, Readers::Owner)?;
        draft.give_to_owner_of_folder()?;
        draft.append(text.as_bytes())?;
        draft.finish()
    };
    write().map_err(|source| TlsError::Unwritable { path: path.to_owned(), source })
}

fn root_params((name, _): Kind, key: &KeyPair, scope: Option<&Scope>) -> CertificateParams {
    let mut params = CertificateParams::default();
    // The suffix tells apart the CAs of several resolvers on one device.
    let suffix = HEXLOWER.encode(&key.der_bytes()[1..5]);
    params.distinguished_name.push(DnType::CommonName, format!("pqdns local CA {name} {suffix}"));
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.name_constraints = scope.map(Scope::constraints);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    params.use_authority_key_identifier_extension = true;
    // Fixed dates, since a box without a clock battery may first start in 1970.
    params.not_before = rcgen::date_time_ymd(2020, 1, 1);
    params.not_after = rcgen::date_time_ymd(2099, 1, 1);
    params
}

fn certificate_path(folder: &Path, kind: &str) -> PathBuf {
    folder.join(format!("{kind}.pem"))
}

pub(crate) fn is_fresh(
    certificate: &Certificate,
    names: &[CertificateName],
    now: OffsetDateTime,
) -> bool {
    let description = certificate.description();
    (description.not_before..description.not_after - RENEW_BEFORE).contains(&now)
        && description.lists(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_from_a_clock_that_jumped_is_replaced_when_the_clock_returns() {
        let folder = tempfile::tempdir().unwrap();
        let authority = LocalCa::open_or_create(folder.path()).unwrap();
        let names = ["dns.lan".parse().unwrap()];
        let now = OffsetDateTime::now_utc();
        for wrong in [now + Duration::days(30 * 365), OffsetDateTime::UNIX_EPOCH] {
            let during = authority.current(KINDS[0], &names, wrong).unwrap();
            let after = authority.current(KINDS[0], &names, now).unwrap();
            assert!(!is_fresh(&during, &names, now) && is_fresh(&after, &names, now));
        }
    }

    #[test]
    fn a_certificate_is_kept_until_it_is_old_or_lacks_a_name_and_keeps_its_key() {
        let folder = tempfile::tempdir().unwrap();
        let now = OffsetDateTime::now_utc();
        for algorithm in KINDS {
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
        for file in std::fs::read_dir(folder.path()).unwrap() {
            assert_eq!(
                std::os::unix::fs::MetadataExt::mode(&file.unwrap().metadata().unwrap()) & 0o777,
                0o600
            );
        }
    }
}
