//! Makes a TLS group of any KEM in the table.

use std::sync::LazyLock;

use pqdns_crypto::{Kem, KemKey, MissingFeature};
use rustls::crypto::{ActiveKeyExchange, CompletedKeyExchange, SharedSecret, SupportedKxGroup};
use rustls::{Error, NamedGroup, PeerMisbehaved, ProtocolVersion};

use crate::names::Group;

const BAD_SHARE: Error = Error::PeerMisbehaved(PeerMisbehaved::InvalidKeyShare);

pub(crate) fn groups() -> impl Iterator<Item = Result<Group, MissingFeature>> {
    static ALL: LazyLock<Vec<Result<KemGroup, MissingFeature>>> =
        LazyLock::new(|| Kem::table().map(|row| row.map(KemGroup)).collect());
    ALL.iter().map(|row| {
        let exchange @ KemGroup(kem) = row.as_ref().map_err(|missing| *missing)?;
        Ok(Group {
            name: kem.name(),
            class: kem.class(),
            level: kem.level,
            standing: kem.standing,
            exchange,
        })
    })
}

#[derive(Debug)]
struct KemGroup(&'static Kem);

impl SupportedKxGroup for KemGroup {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let key = self.0.generate().ok_or(Error::FailedToGetRandomBytes)?;
        Ok(Box::new(Offered { group: self.name(), key }))
    }

    fn start_and_complete(&self, share: &[u8]) -> Result<CompletedKeyExchange, Error> {
        let sent = self.0.encapsulate(share).ok_or(BAD_SHARE)?;
        Ok(CompletedKeyExchange {
            group: self.name(),
            pub_key: sent.ciphertext,
            secret: sent.secret.into(),
        })
    }

    fn name(&self) -> NamedGroup {
        self.0.code.into()
    }

    fn usable_for_version(&self, version: ProtocolVersion) -> bool {
        version == ProtocolVersion::TLSv1_3
    }
}

struct Offered {
    group: NamedGroup,
    key: KemKey,
}

impl ActiveKeyExchange for Offered {
    fn complete(self: Box<Self>, share: &[u8]) -> Result<SharedSecret, Error> {
        self.key.decapsulate(share).map(Into::into).ok_or(BAD_SHARE)
    }

    fn pub_key(&self) -> &[u8] {
        self.key.public()
    }

    fn group(&self) -> NamedGroup {
        self.group
    }
}
