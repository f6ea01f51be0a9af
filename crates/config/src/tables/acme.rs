//! A certificate from a public CA.

use std::path::PathBuf;

use pqdns_tls::CertificateName;

use super::Listen;
use crate::conflict::{Conflict, Fault};
use crate::table::table;
use crate::values::{AcmeChallenge, HttpsUrl, Seconds, ServerAddress, Text};

table! {
    /// With this table, the listeners also get a publicly trusted certificate.
    /// [Certificates](certificates.md#a-public-certificate) explains it.
    pub struct Acme {
        /// The host names of the certificate. With DNS-01 they may be wildcards.
        #[unset = "required"]
        names: Vec<Text<CertificateName>>,

        /// Must be `true`: you agree to the CA's terms of service.
        agree_to_terms: bool = false,

        /// An email address, which the CA is given when the account is made.
        contact: Option<String>,

        /// The CA's directory.
        directory: Text<HttpsUrl> = "https://acme-v02.api.letsencrypt.org/directory",

        /// A PEM file of the only CAs to trust for that server itself.
        #[unset = "the system's"]
        ca: Option<PathBuf>,

        /// `"dns-01"`, which needs `server` and `key_file`, or `command`. Or `"tls-alpn-01"`, which
        /// needs the Internet to reach a `doh` listener on port 443.
        challenge: Text<AcmeChallenge> = "dns-01",

        /// The address of the zone's primary server, which takes updates (RFC 2136).
        server: Option<Text<ServerAddress>>,

        /// The TSIG key for it, as `tsig-keygen` or `keymgr -t` writes it.
        key_file: Option<PathBuf>,

        /// A program that gets `present NAME VALUE` to add a TXT record, and `cleanup NAME VALUE`
        /// to remove it.
        command: Option<PathBuf>,

        /// The longest wait for that record to show in public, up to an hour.
        propagation: Seconds<0, 3600> = "2m",
    }
}

impl Acme {
    pub(crate) fn check(&self, listen: &Listen) -> Result<(), Fault> {
        if self.names.is_empty() || self.names.iter().any(|name| name.address().is_some()) {
            return Conflict::AcmeNames.at("acme.names");
        }
        if !self.agree_to_terms {
            return Conflict::NoAgreement.at("acme");
        }
        if !listen.is_encrypted() {
            return Conflict::AcmeUnused.at("acme");
        }
        let given = [self.server.is_some(), self.key_file.is_some(), self.command.is_some()];
        let conflict = match (*self.challenge, given) {
            (AcmeChallenge::Dns, [true, true, false] | [false, false, true]) => return Ok(()),
            (AcmeChallenge::Dns, _) => Conflict::DnsProof,
            _ if given.contains(&true) => Conflict::DnsProofUnused,
            _ if self.names.iter().any(|name| name.is_wildcard()) => Conflict::WildcardOverTls,
            _ if listen.doh.is_empty() => Conflict::NoDohForChallenge,
            _ => return Ok(()),
        };
        conflict.at("acme")
    }
}
