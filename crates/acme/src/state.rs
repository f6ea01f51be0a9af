//! What is kept in the state folder: the account, the back-off and the certificate.

use std::ops::Range;
use std::path::Path;

use instant_acme::CertificateIdentifier;
use pqdns_tls::{Certificate, TlsError};
use serde::{Deserialize, Serialize};

use crate::Acme;
use crate::schedule::BackOff;

const ACCOUNT_FILE: &str = "acme/account.state";
const CERTIFICATE_FILE: &str = "acme/certificate.pem";

/// The first line of both. The second is the directory's URL. PEM readers pass over them.
const FORMAT: &str = "pqdns acme state, format 1\n";

const MAX_FILE_LEN: u64 = 1 << 20;

/// Our dealings with one CA. It is saved as JSON.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Dealings {
    /// With its private key, as instant-acme writes it.
    pub(crate) account: Option<serde_json::Value>,
    pub(crate) back_off: BackOff,
    /// The settings under which `back_off` was earned.
    settings: String,
    /// Why the last order failed.
    pub(crate) trouble: Option<String>,
}

/// The certificate that is in use.
pub(crate) struct Held {
    pub(crate) certificate: Certificate,
    /// Whether it is from the configured CA and has all the names. Another serves until one does.
    pub(crate) is_as_configured: bool,
}

impl Held {
    /// In seconds since 1970.
    pub(crate) fn validity(&self) -> Range<i64> {
        let description = self.certificate.description();
        description.start()..description.expiry()
    }

    pub(crate) fn identifier(&self) -> Option<CertificateIdentifier<'static>> {
        let leaf = self.certificate.certified().cert.first()?;
        CertificateIdentifier::try_from(leaf).ok().map(CertificateIdentifier::into_owned)
    }
}

impl Acme {
    /// Empty ones if they were with another CA, or are damaged.
    pub(crate) fn saved_dealings(&self) -> Dealings {
        let text = self.read(ACCOUNT_FILE).unwrap_or_default();
        let saved =
            text.strip_prefix(&self.head()).and_then(|json| serde_json::from_str(json).ok());
        let mut dealings: Dealings = saved.unwrap_or_default();
        let settings = format!("{:?} {:?}", self.settings.names, self.settings.proof);
        if dealings.settings != settings {
            dealings.settings = settings;
            dealings.back_off.start_afresh();
            dealings.trouble = None;
        }
        dealings
    }

    pub(crate) fn save_dealings(&self, dealings: &Dealings) {
        self.write(ACCOUNT_FILE, &serde_json::to_string(dealings).unwrap_or_default());
    }

    pub(crate) fn saved_certificate(&self) -> Option<Held> {
        let text = self.read(CERTIFICATE_FILE).filter(|text| text.starts_with(FORMAT))?;
        let held = self.hold(&text);
        let held =
            held.inspect_err(|error| tracing::warn!(%error, "a saved certificate is not used"));
        let is_of_this_ca = text.starts_with(&self.head());
        held.ok()
            .map(|held| Held { is_as_configured: held.is_as_configured && is_of_this_ca, ..held })
    }

    pub(crate) fn save_certificate(&self, key_and_chain: &str) {
        self.write(CERTIFICATE_FILE, key_and_chain);
    }

    pub(crate) fn hold(&self, key_and_chain: &str) -> Result<Held, TlsError> {
        let certificate = Certificate::from_pem(key_and_chain, Path::new(CERTIFICATE_FILE))?;
        let is_as_configured = certificate.description().lists(&self.settings.names);
        Ok(Held { certificate, is_as_configured })
    }

    fn head(&self) -> String {
        format!("{FORMAT}{}\n", self.settings.directory)
    }

    fn read(&self, name: &str) -> Option<String> {
        String::from_utf8(self.folder.read(name, MAX_FILE_LEN)?).ok()
    }

    fn write(&self, name: &str, body: &str) {
        self.folder.write(name, (self.head() + body).as_bytes());
    }
}
