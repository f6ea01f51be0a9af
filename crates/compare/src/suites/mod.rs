//! One file for each suite.

mod certificates;
mod handshakes;
mod load;
mod primitives;
mod resolution;

use pqdns_crypto::Class;
pub(crate) use primitives::exchange_once;

use crate::Result;
use crate::ends::Named;
use crate::report::class_of;
use crate::session::Session;

/// A family of measurements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suite {
    /// Each operation alone.
    Primitives,
    /// The sizes of certificates.
    Certificates,
    /// TLS handshakes in memory.
    Handshakes,
    /// One query to a real resolver.
    Resolution,
    /// Many clients of a real resolver.
    Load,
}

impl Suite {
    /// All, in their order.
    pub const ALL: [Self; 5] =
        [Self::Primitives, Self::Certificates, Self::Handshakes, Self::Resolution, Self::Load];

    /// Its name on the command line and in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Primitives => "primitives",
            Self::Certificates => "certificates",
            Self::Handshakes => "handshakes",
            Self::Resolution => "resolution",
            Self::Load => "load",
        }
    }

    pub(crate) fn run(self, session: &mut Session) -> Result<()> {
        match self {
            Self::Primitives => primitives::run(session),
            Self::Certificates => certificates::run(session),
            Self::Handshakes => handshakes::run(session),
            Self::Resolution => resolution::run(session),
            Self::Load => load::run(session),
        }
    }
}

impl Named {
    fn parse((group, certificate): (&str, &str)) -> Result<Self> {
        Ok(Self { group: group.parse()?, certificate: certificate.parse()?, cipher: None })
    }

    fn class(&self) -> Class {
        class_of([self.group.class, self.certificate.scheme().class])
    }
}

/// What pqdnsd negotiates with most up-to-date clients.
const USUAL: (&str, &str) = ("X25519MLKEM768", "ecdsa-p256");

/// Every pair of the named groups and certificates, where the usual one stands for an empty list.
/// `None` if both are empty.
fn named_pairs(session: &Session) -> Result<Option<Vec<Named>>> {
    let plan = session.plan;
    let usual = Named::parse(USUAL)?;
    let groups = if plan.groups.is_empty() { &[usual.group][..] } else { &plan.groups };
    let certificates =
        if plan.certificates.is_empty() { &[usual.certificate][..] } else { &plan.certificates };
    let pairs = groups.iter().flat_map(|&group| {
        certificates.iter().map(move |&certificate| Named { group, certificate, ..usual })
    });
    Ok((plan.groups.len() + plan.certificates.len() > 0).then(|| pairs.collect()))
}
