//! One version of the zone, and for how long it may be used.

use std::sync::Arc;
use std::time::Duration;

use pqdns_dnssec::Validator;
use pqdns_dnssec::records::signatures_last;
use pqdns_wire::{Name, Record, RrType};
use pqdns_zone::{DigestError, Zone, verify_digest};
use tokio::time::Instant;

use crate::verify::verify_signatures;

/// Why a copy is not used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Rejection {
    #[error(transparent)]
    Digest(#[from] DigestError),
    #[error(transparent)]
    Bogus(#[from] pqdns_dnssec::Bogus),
    #[error("no trust anchor vouches for it")]
    Untrusted,
    #[error("it does not prove absence with NSEC")]
    NoNsec,
    #[error("it is older than its SOA allows")]
    Expired,
    #[error("its serial {0} is older than that of the copy in use")]
    Older(u32),
}

/// The numbers of an SOA that a secondary goes by (RFC 1035 section 3.3.13).
#[derive(Clone, Copy)]
pub(crate) struct Soa {
    pub(crate) serial: u32,
    pub(crate) refresh: u32,
    pub(crate) retry: u32,
    expire: u32,
}

impl Soa {
    /// That of the root among `records`.
    pub(crate) fn among(records: &[Record]) -> Option<Self> {
        let is_soa = |record: &&Record| record.rtype == RrType::SOA && record.owner.is_root();
        let numbers = records.iter().find(is_soa)?.rdata.last_chunk::<20>()?;
        let number = |place: usize| u32::from_be_bytes(numbers.as_chunks().0[place]);
        Some(Self { serial: number(0), refresh: number(1), retry: number(2), expire: number(3) })
    }

    /// Serials wrap (RFC 1982).
    pub(crate) fn is_older_than(self, other: Self) -> bool {
        self.serial.wrapping_sub(other.serial).cast_signed() < 0
    }
}

/// A zone that has been verified.
pub(crate) struct ZoneCopy {
    pub(crate) zone: Zone,
    pub(crate) soa: Soa,
    /// When its first signature ends, in seconds since 1970.
    signed_until: u32,
}

impl ZoneCopy {
    /// Checks thousands of signatures, so it needs a thread that may block.
    pub(crate) fn verify(
        mut records: Vec<Record>,
        validator: &Validator,
        now: u32,
    ) -> Result<Arc<Self>, Rejection> {
        verify_digest(&Name::root(), &records)?;
        let soa = Soa::among(&records).ok_or(DigestError::NoSoa)?;
        records.shrink_to_fit();
        let zone = Zone::signed_with_nsec(Name::root(), records);
        zone.get(&Name::root(), RrType::NSEC).ok_or(Rejection::NoNsec)?;
        verify_signatures(&zone, validator, now)?;
        let signed_until = now.saturating_add(signatures_last(zone.authoritative_sets(), now));
        Ok(Arc::new(Self { zone, soa, signed_until }))
    }
}

/// A copy that is in use.
pub(crate) struct Held {
    pub(crate) copy: Arc<ZoneCopy>,
    /// When a source last vouched for it, in seconds since 1970.
    pub(crate) confirmed: u32,
    pub(crate) expiry: u32,
    /// The same, by a clock that nobody sets.
    until: Instant,
}

impl Held {
    pub(crate) fn new(copy: Arc<ZoneCopy>, confirmed: u32, now: u32) -> Result<Self, Rejection> {
        let confirmed = confirmed.min(now);
        let expiry = confirmed.saturating_add(copy.soa.expire).min(copy.signed_until);
        let left = expiry.checked_sub(now).ok_or(Rejection::Expired)?;
        let until = Instant::now() + Duration::from_secs(left.into());
        Ok(Self { copy, confirmed, expiry, until })
    }

    pub(crate) fn is_usable(&self) -> bool {
        Instant::now() < self.until
    }
}
