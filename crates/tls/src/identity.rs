//! The certificates that a server presents, kept up to date.

use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use rustls::SignatureScheme;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use time::OffsetDateTime;

use crate::challenge::Challenges;
use crate::local_ca::{KINDS, is_fresh};
use crate::{Certificate, CertificateName, Challenge, Description, Files, LocalCa, TlsError};

/// Where certificates come from.
#[derive(Debug)]
pub enum Origin {
    /// The operator's files.
    Files(Vec<Files>),
    /// An ECDSA and an ML-DSA certificate from a local CA.
    Local(Box<LocalCa>),
    /// One that never changes.
    Fixed(Box<Certificate>),
}

impl Origin {
    /// The local CA in `folder`. Bad state never stops a start: the files are left for the
    /// operator, and a CA in memory stands in.
    pub fn local(folder: Option<&Path>) -> Result<Self, TlsError> {
        Self::local_by(folder, LocalCa::open_or_create)
    }

    /// The same, where a new CA can issue only for `names`. See [`LocalCa::open_or_create_for`].
    pub fn local_for(folder: Option<&Path>, names: &[CertificateName]) -> Result<Self, TlsError> {
        Self::local_by(folder, |folder| LocalCa::open_or_create_for(folder, names))
    }

    /// A CA in memory, which no client trusts.
    pub fn temporary() -> Result<Self, TlsError> {
        Ok(Self::Local(Box::new(LocalCa::generate(Path::new(""), None)?)))
    }

    fn local_by(
        folder: Option<&Path>,
        open: impl FnOnce(&Path) -> Result<LocalCa, TlsError>,
    ) -> Result<Self, TlsError> {
        let Some(folder) = folder else {
            tracing::warn!(
                "there is no [server] state_dir, so the CA is temporary and no client trusts it"
            );
            return Self::temporary();
        };
        let authority = open(folder).or_else(|error| {
            tracing::warn!(%error, "using a temporary CA, which no client trusts");
            LocalCa::generate(folder, None)
        });
        Ok(Self::Local(Box::new(authority?)))
    }

    /// The same, but what a local CA issues stays in memory, and its saved certificates are left
    /// alone.
    pub fn unsaved(mut self) -> Self {
        if let Self::Local(authority) = &mut self {
            authority.folder.push("unsaved");
        }
        self
    }

    /// A name that a local CA may not issue for would spoil the certificate for all the others.
    fn permitted(&self, names: &[CertificateName]) -> Vec<CertificateName> {
        names.iter().filter(|name| self.permits(name)).cloned().collect()
    }

    fn permits(&self, name: &CertificateName) -> bool {
        !matches!(self, Self::Local(authority) if !authority.permits(name))
    }

    fn count(&self) -> usize {
        match self {
            Self::Files(files) => files.len(),
            Self::Local(_) => KINDS.len(),
            Self::Fixed(_) => 1,
        }
    }

    fn load(
        &self,
        index: usize,
        names: &[CertificateName],
        old: Option<&Certificate>,
    ) -> Result<Certificate, TlsError> {
        match self {
            Self::Files(files) => Certificate::load_beside(&files[index], old),
            Self::Fixed(certificate) => Ok((**certificate).clone()),
            Self::Local(authority) => {
                authority.current(KINDS[index], names, OffsetDateTime::now_utc())
            }
        }
    }
}

/// One or two certificates, of which each client gets the best that it can verify.
#[derive(Debug)]
pub struct Identity {
    origin: Origin,
    certificates: RwLock<Vec<Certificate>>,
    /// The last error of each, so that it is logged once.
    errors: Mutex<Vec<String>>,
    /// From a public CA, for the clients that ask for one of its names.
    public: RwLock<Option<Certificate>>,
    pub(crate) challenges: Challenges,
}

impl Identity {
    /// Loads the certificates. `names` are those that a local CA issues for.
    pub fn new(origin: Origin, names: &[CertificateName]) -> Result<Arc<Self>, TlsError> {
        let names = &origin.permitted(names);
        let certificates = (0..origin.count())
            .map(|index| origin.load(index, names, None))
            .collect::<Result<_, _>>()?;
        let errors = Mutex::new(vec![String::new(); origin.count()]);
        Ok(Arc::new(Self {
            origin,
            certificates: RwLock::new(certificates),
            errors,
            public: RwLock::default(),
            challenges: Challenges::default(),
        }))
    }

    /// Whether its local CA, if it has one, may issue for `name`. Other names are left out.
    pub fn permits(&self, name: &CertificateName) -> bool {
        self.origin.permits(name)
    }

    /// Sets the certificate for clients that ask for one of its names, and so expect a public CA.
    pub fn set_public(&self, certificate: Option<Certificate>) {
        *self.public.write() = certificate;
    }

    /// What that certificate says.
    pub fn public(&self) -> Option<Description> {
        self.public.read().as_ref().map(|certificate| certificate.description().clone())
    }

    /// Begins to answer the TLS-ALPN-01 challenge for `name`. `digest` is the SHA-256 of its key
    /// authorization.
    pub fn answer_challenge(&self, name: &str, digest: &[u8; 32]) -> Result<Challenge, TlsError> {
        self.challenges.add(name, digest)
    }

    /// Takes up renewed files, or renews local certificates. After an error the old one stays in
    /// use.
    pub fn refresh(&self, names: &[CertificateName]) {
        let names = &self.origin.permitted(names);
        for (index, last_error) in self.errors.lock().iter_mut().enumerate() {
            let old = self.certificates.read()[index].clone();
            if matches!(self.origin, Origin::Local(_))
                && is_fresh(&old, names, OffsetDateTime::now_utc())
            {
                continue;
            }
            match self.origin.load(index, names, Some(&old)).map_err(|error| error.to_string()) {
                Ok(new) if new.certified.cert == old.certified.cert => last_error.clear(),
                Ok(new) => {
                    tracing::info!(
                        expires = %new.description().not_after.date(),
                        "a new certificate is in use"
                    );
                    self.certificates.write()[index] = new;
                }
                Err(error) if error == *last_error => {}
                Err(error) => {
                    tracing::warn!(%error, "the old certificate stays in use");
                    *last_error = error;
                }
            }
        }
    }

    /// What each certificate says.
    pub fn descriptions(&self) -> Vec<Description> {
        self.certificates
            .read()
            .iter()
            .map(|certificate| certificate.description().clone())
            .collect()
    }

    /// Its post-quantum certificate.
    pub fn post_quantum(&self) -> Option<Certificate> {
        self.certificates.read().iter().find(|certificate| certificate.is_post_quantum()).cloned()
    }

    pub(crate) fn signs_slowly(&self) -> bool {
        self.certificates
            .read()
            .iter()
            .any(|certificate| certificate.algorithm().scheme().signs_slowly())
    }

    /// The certificate for this client, and the scheme that it signs with.
    pub(crate) fn choose(
        &self,
        hello: &ClientHello,
    ) -> Option<(Arc<CertifiedKey>, SignatureScheme)> {
        let offered = hello.signature_schemes();
        // That a client can verify ML-DSA does not mean that it trusts the CA of ours.
        if let Some(public) = &*self.public.read()
            && let Some(name) = hello.server_name().and_then(|name| name.parse().ok())
            && public.description().is_for(&name)
            && let Some(scheme) = public.scheme(offered)
        {
            return Some((public.certified.clone(), scheme));
        }
        let certificates = self.certificates.read();
        let usable = certificates
            .iter()
            .filter_map(|certificate| Some((certificate, certificate.scheme(offered)?)));
        let (certificate, scheme) =
            usable.min_by_key(|(certificate, _)| !certificate.is_post_quantum())?;
        Some((certificate.certified.clone(), scheme))
    }
}

impl ResolvesServerCert for Identity {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.choose(&hello).map(|(certified, _)| certified)
    }
}
