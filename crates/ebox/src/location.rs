//! The names of a box's records.

use pqdns_wire::{Name, NameError, Question, RrType};
use smallvec::SmallVec;

/// The reference program puts one of these before `ebox-<i>`, and for TLSA, the service before
/// that.
const VARIANTS: [&str; 5] = ["dil2", "dil3", "dil5", "fal512", "fal1024"];
const SERVICE: &[u8] = b"\x04_443\x04_udp";

/// Where one box is published.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    domain: Name,
    variant: Option<&'static str>,
}

impl Location {
    /// The paper's names, `ebox-<i>.<domain>`.
    pub fn new(domain: Name) -> Self {
        Self { domain, variant: None }
    }

    /// The paper's names, and then each of the reference program's.
    pub fn all(domain: &Name) -> impl Iterator<Item = Self> {
        [None]
            .into_iter()
            .chain(VARIANTS.map(Some))
            .map(|variant| Self { domain: domain.clone(), variant })
    }

    /// The location whose header `question` asks for.
    pub fn of_header(question: &Question) -> Option<Self> {
        let key = question.key();
        let fragment = Fragment::of(&key).filter(Fragment::is_header)?;
        Some(Self { domain: Name::split_from(fragment.domain)?.0, variant: fragment.variant })
    }

    /// The question for the record that starts the box.
    pub fn header(&self) -> Result<Question, NameError> {
        self.question(RrType::TXT, 0)
    }

    pub(crate) fn question(&self, rtype: RrType, index: usize) -> Result<Question, NameError> {
        let mut name = self.domain.child(format!("ebox-{index}").as_bytes())?;
        if let Some(variant) = self.variant {
            name = name.child(variant.as_bytes())?;
            if rtype == RrType::TLSA {
                name = name.child(b"_udp")?.child(b"_443")?;
            }
        }
        Ok(Question::new(name, rtype))
    }
}

/// A question that is for one record of a box.
pub struct Fragment<'a> {
    domain: &'a [u8],
    variant: Option<&'static str>,
    is_text: bool,
    index: usize,
}

impl<'a> Fragment<'a> {
    /// Reads a [`Question::key`]. Every query passes through here, so it allocates nothing.
    #[inline]
    pub fn of(key: &'a [u8]) -> Option<Self> {
        let (name, &rtype) = key.split_last_chunk()?;
        match RrType(u16::from_be_bytes(rtype)) {
            RrType::TXT => Self::parse(name, true),
            RrType::TLSA => Self::parse(name, false),
            _ => None,
        }
    }

    fn parse(name: &'a [u8], is_text: bool) -> Option<Self> {
        let without_service = name.strip_prefix(SERVICE);
        let (mut label, mut domain) = split_label(without_service.unwrap_or(name))?;
        let variant = VARIANTS.into_iter().find(|variant| variant.as_bytes() == label);
        if variant.is_some() {
            (label, domain) = split_label(domain)?;
        }
        let index = match *label.strip_prefix(b"ebox-")? {
            [ones @ b'0'..=b'9'] => ones - b'0',
            [tens @ b'1'..=b'9', ones @ b'0'..=b'9'] => 10 * (tens - b'0') + ones - b'0',
            _ => return None,
        };
        (without_service.is_some() == (variant.is_some() && !is_text)).then_some(Self {
            domain,
            variant,
            is_text,
            index: index.into(),
        })
    }

    /// Whether it is the record that starts the box.
    pub fn is_header(&self) -> bool {
        self.is_text && self.index == 0
    }

    /// What all the records of one box have in common.
    pub fn box_key(&self) -> SmallVec<[u8; 256]> {
        let mut key = SmallVec::from_slice(self.domain);
        key.extend_from_slice(self.variant.unwrap_or_default().as_bytes());
        key
    }

    /// Its place among the records of a box whose first `texts` are TXT.
    pub fn position(&self, texts: usize) -> Option<usize> {
        if self.is_text {
            Some(self.index).filter(|&index| index < texts)
        } else {
            Some(texts + self.index)
        }
    }
}

fn split_label(name: &[u8]) -> Option<(&[u8], &[u8])> {
    let (&len, rest) = name.split_first()?;
    rest.split_at_checked(len.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_of_a_box_is_read_back_and_no_other() {
        let mut keys = std::collections::HashSet::new();
        for location in Location::all(&"Example.org".parse().unwrap()) {
            assert_eq!(Location::of_header(&location.header().unwrap()).as_ref(), Some(&location));
            for (rtype, index, position) in
                [(RrType::TXT, 2, Some(2)), (RrType::TXT, 3, None), (RrType::TLSA, 23, Some(26))]
            {
                let key = location.question(rtype, index).unwrap().key();
                assert_eq!(Fragment::of(&key).unwrap().position(3), position);
                keys.insert(Fragment::of(&key).unwrap().box_key());
            }
        }
        assert_eq!(keys.len(), 6);
        for (name, rtype) in [
            ("ebox-0.a", RrType::A),
            ("ebox-01.a", RrType::TXT),
            ("ebox-.a", RrType::TXT),
            (".", RrType::TXT),
            ("dil2", RrType::TXT),
            ("x.ebox-0.a", RrType::TXT),
            ("dil2.ebox-0.a", RrType::TLSA),
            ("_443._udp.ebox-0.a", RrType::TLSA),
            ("_443._udp.dil2.ebox-0.a", RrType::TXT),
        ] {
            assert!(
                Fragment::of(&Question::new(name.parse().unwrap(), rtype).key()).is_none(),
                "{name}"
            );
        }
    }
}
