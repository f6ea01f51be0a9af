//! The numbers in a header and a question.

use std::fmt;
use std::ops::{BitAnd, BitOr};
use std::str::FromStr;

use domain::base::iana::{OptRcode, Rtype};

/// The Internet class, the only one that pqdns resolves.
pub const CLASS_IN: u16 = 1;

/// A record type. Any number is valid; the constants are those that the code treats specially.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RrType(pub u16);

#[expect(missing_docs, reason = "IANA mnemonics")]
impl RrType {
    pub const A: Self = Self(1);
    pub const NS: Self = Self(2);
    pub const CNAME: Self = Self(5);
    pub const SOA: Self = Self(6);
    pub const PTR: Self = Self(12);
    pub const MX: Self = Self(15);
    pub const TXT: Self = Self(16);
    pub const AAAA: Self = Self(28);
    pub const DNAME: Self = Self(39);
    pub const OPT: Self = Self(41);
    pub const DS: Self = Self(43);
    pub const RRSIG: Self = Self(46);
    pub const NSEC: Self = Self(47);
    pub const DNSKEY: Self = Self(48);
    pub const NSEC3: Self = Self(50);
    pub const NSEC3PARAM: Self = Self(51);
    pub const TLSA: Self = Self(52);
    pub const ZONEMD: Self = Self(63);
    pub const SVCB: Self = Self(64);
    pub const HTTPS: Self = Self(65);
    pub const NXNAME: Self = Self(128);
    pub const ANY: Self = Self(255);
}

impl RrType {
    /// Whether the type names no data that a zone could hold (RFC 6895 section 3.1).
    pub fn is_meta(self) -> bool {
        matches!(self.0, 0 | 41 | 128..=255)
    }

    /// Whether a question of this type goes on to the target of a CNAME (RFC 1034 section 4.3.2).
    pub fn follows_aliases(self) -> bool {
        !matches!(self, Self::CNAME | Self::ANY)
    }
}

impl fmt::Display for RrType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&Rtype::from_int(self.0).to_string())
    }
}

impl FromStr for RrType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // The library slices at a byte offset, which must not fall inside a character.
        match text.is_ascii().then(|| Rtype::from_str(text)) {
            Some(Ok(rtype)) => Ok(Self(rtype.to_int())),
            _ => Err(format!("{text:?} is not a record type, such as A, MX or TYPE65")),
        }
    }
}

/// A response code, with the eight bits that EDNS adds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rcode(pub u16);

#[expect(missing_docs, reason = "IANA mnemonics")]
impl Rcode {
    pub const NOERROR: Self = Self(0);
    pub const FORMERR: Self = Self(1);
    pub const SERVFAIL: Self = Self(2);
    pub const NXDOMAIN: Self = Self(3);
    pub const NOTIMP: Self = Self(4);
    pub const REFUSED: Self = Self(5);
    pub const YXDOMAIN: Self = Self(6);
    pub const BADVERS: Self = Self(16);
    pub const BADCOOKIE: Self = Self(23);
}

impl fmt::Display for Rcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match OptRcode::masked_from_int(self.0).to_mnemonic() {
            Some(mnemonic) => f.write_str(&String::from_utf8_lossy(mnemonic)),
            None => write!(f, "RCODE{}", self.0),
        }
    }
}

/// The second word of a header, without the response code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(pub(crate) u16);

impl Flags {
    /// No flag, and the opcode QUERY.
    pub const NONE: Self = Self(0);
    /// Response.
    pub const QR: Self = Self(0x8000);
    /// Authoritative answer.
    pub const AA: Self = Self(0x0400);
    /// Truncated.
    pub const TC: Self = Self(0x0200);
    /// Recursion desired.
    pub const RD: Self = Self(0x0100);
    /// Recursion available.
    pub const RA: Self = Self(0x0080);
    /// Authentic data.
    pub const AD: Self = Self(0x0020);
    /// Checking disabled.
    pub const CD: Self = Self(0x0010);
    pub(crate) const OPCODE: Self = Self(0x7800);

    /// The flags of a message that has not been parsed.
    pub fn of(message: &[u8]) -> Self {
        match *message {
            [_, _, high, low, ..] => Self(u16::from_be_bytes([high, low & 0xf0])),
            _ => Self::NONE,
        }
    }

    /// Makes these the flags of a message, and leaves its response code.
    pub fn write_to(self, message: &mut [u8]) {
        if let [_, _, high, low, ..] = message {
            [*high, *low] = self.word_with(Rcode((*low).into())).to_be_bytes();
        }
    }

    /// Whether any of `flags` is set.
    pub fn has(self, flags: Self) -> bool {
        self.0 & flags.0 != 0
    }

    /// These flags, less `flags`.
    pub fn without(self, flags: Self) -> Self {
        Self(self.0 & !flags.0)
    }

    /// These flags if `condition` holds, and otherwise none.
    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }

    /// The lower-case names of the flags that are set, in header order.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        [Self::QR, Self::AA, Self::TC, Self::RD, Self::RA, Self::AD, Self::CD]
            .into_iter()
            .zip(["qr", "aa", "tc", "rd", "ra", "ad", "cd"])
            .filter_map(move |(flag, name)| self.has(flag).then_some(name))
    }

    pub(crate) fn word_with(self, rcode: Rcode) -> u16 {
        self.0 | (rcode.0 & 0xf)
    }
}

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Flags {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
