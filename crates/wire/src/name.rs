//! Domain names.

use std::cmp::Ordering;
use std::fmt::{self, Write};
use std::hash::{Hash, Hasher};
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;

use smallvec::SmallVec;

pub(crate) const MAX_NAME_LEN: usize = 255;
pub(crate) const MAX_LABEL_LEN: usize = 63;

/// An absolute name in lower case. Labels may hold any byte.
///
/// A name shares its bytes with its clones and ancestors, so neither costs an allocation.
/// Names sort in the canonical order of RFC 4034 section 6.1.
#[derive(Clone)]
pub struct Name {
    bytes: Arc<[u8]>,
    start: u8,
}

/// Why text or labels do not make a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum NameError {
    #[error("a label is empty")]
    EmptyLabel,
    #[error("a label is longer than 63 bytes")]
    LongLabel,
    #[error("the name is longer than 255 bytes")]
    LongName,
    #[error("a backslash is followed by neither a character nor three digits up to 255")]
    BadEscape,
    #[error("a space, control or non-ASCII character is not escaped")]
    BadCharacter,
}

impl Name {
    /// The root.
    pub fn root() -> Self {
        Self::from_checked(&[0])
    }

    /// Reads a name as people write it: in presentation form, or in Unicode (UTS 46).
    pub fn from_unicode(text: &str) -> Result<Self, NameError> {
        if text.is_ascii() {
            return text.parse();
        }
        idna::domain_to_ascii(text).map_err(|_| NameError::BadCharacter)?.parse()
    }

    /// The name under which the PTR record of `address` stands.
    pub fn reverse_of(address: IpAddr) -> Self {
        let text = match address {
            IpAddr::V4(v4) => v4
                .octets()
                .iter()
                .fold("in-addr.arpa".into(), |name, byte| format!("{byte}.{name}")),
            IpAddr::V6(v6) => v6.octets().iter().fold("ip6.arpa".into(), |name: String, byte| {
                format!("{:x}.{:x}.{name}", byte & 15, byte >> 4)
            }),
        };
        text.parse().unwrap_or_else(|_| Self::root())
    }

    /// Reads an uncompressed name from the start of `bytes`, and returns it with the rest.
    pub fn split_from(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (name, rest) = bytes.split_at(uncompressed_len(bytes)?);
        Some((Self::from_checked(name), rest))
    }

    pub(crate) fn from_checked(wire: &[u8]) -> Self {
        // Length bytes are below 64, so lower-casing leaves them alone.
        Self { bytes: wire.iter().map(u8::to_ascii_lowercase).collect(), start: 0 }
    }

    /// The uncompressed wire form.
    pub fn as_wire(&self) -> &[u8] {
        &self.bytes[usize::from(self.start)..]
    }

    /// Whether this is the root.
    pub fn is_root(&self) -> bool {
        self.as_wire().len() == 1
    }

    /// Whether the first label is `*`.
    pub fn is_wildcard(&self) -> bool {
        self.as_wire().starts_with(b"\x01*")
    }

    /// The labels from left to right, without the root's.
    pub fn labels(&self) -> impl Iterator<Item = &[u8]> {
        suffixes(self.as_wire()).map(|suffix| &suffix[1..=usize::from(suffix[0])])
    }

    /// The number of labels, without the root's.
    pub fn label_count(&self) -> usize {
        suffixes(self.as_wire()).count()
    }

    /// The name without its first label.
    pub fn parent(&self) -> Option<Self> {
        let first = self.as_wire()[0];
        (first != 0).then(|| Self { bytes: self.bytes.clone(), start: self.start + 1 + first })
    }

    /// This name, then each ancestor up to and including the root.
    pub fn ancestry(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), Self::parent)
    }

    /// The last `labels` labels, or the whole name if it has fewer.
    pub fn suffix(&self, labels: usize) -> Self {
        let wire = self.as_wire();
        let skipped = self.label_count().saturating_sub(labels);
        let kept = suffixes(wire).nth(skipped).map_or(1, <[u8]>::len);
        Self { bytes: self.bytes.clone(), start: self.start + (wire.len() - kept) as u8 }
    }

    /// Whether this name is `zone` or lies below it.
    pub fn is_within(&self, zone: &Self) -> bool {
        zone.is_root() || suffixes(self.as_wire()).any(|suffix| suffix == zone.as_wire())
    }

    /// Whether this name lies strictly below `zone`.
    pub fn is_below(&self, zone: &Self) -> bool {
        self.as_wire().len() > zone.as_wire().len() && self.is_within(zone)
    }

    /// The longest name that both lie within.
    pub fn common_ancestor(&self, other: &Self) -> Self {
        self.ancestry().find(|ancestor| other.is_within(ancestor)).unwrap_or_else(Self::root)
    }

    /// This name with `label` in front.
    pub fn child(&self, label: &[u8]) -> Result<Self, NameError> {
        let mut wire = Vec::with_capacity(1 + label.len() + self.as_wire().len());
        push_label(&mut wire, label)?;
        Self::join(wire, self)
    }

    /// DNAME substitution (RFC 6672 section 2.2) for a name below `owner`.
    pub fn rebased(&self, owner: &Self, target: &Self) -> Result<Self, NameError> {
        debug_assert!(self.is_within(owner));
        let prefix = self.as_wire().len() - owner.as_wire().len();
        Self::join(self.as_wire()[..prefix].to_vec(), target)
    }

    fn join(mut labels: Vec<u8>, suffix: &Self) -> Result<Self, NameError> {
        labels.extend_from_slice(suffix.as_wire());
        if labels.len() > MAX_NAME_LEN {
            return Err(NameError::LongName);
        }
        Ok(Self::from_checked(&labels))
    }
}

/// Each suffix of a well-formed uncompressed name, longest first, without the root.
pub(crate) fn suffixes(wire: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(wire), |rest| rest.get(1 + usize::from(*rest.first()?)..))
        .take_while(|rest| rest.len() > 1)
}

/// The length of the uncompressed name that `bytes` starts with.
pub(crate) fn uncompressed_len(bytes: &[u8]) -> Option<usize> {
    let mut at = 0;
    while at < MAX_NAME_LEN {
        match usize::from(*bytes.get(at)?) {
            0 => return Some(at + 1),
            len @ 1..=MAX_LABEL_LEN => at += 1 + len,
            _ => return None,
        }
    }
    None
}

fn push_label(wire: &mut Vec<u8>, label: &[u8]) -> Result<(), NameError> {
    match label.len() {
        0 => return Err(NameError::EmptyLabel),
        len @ 1..=MAX_LABEL_LEN => wire.push(len as u8),
        _ => return Err(NameError::LongLabel),
    }
    wire.extend_from_slice(label);
    Ok(())
}

/// Reads presentation form (RFC 1035 section 5.1). The final dot is optional.
impl FromStr for Name {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        if text == "." {
            return Ok(Self::root());
        }
        let mut wire = Vec::new();
        let mut label = Vec::new();
        let mut bytes = text.bytes();
        while let Some(byte) = bytes.next() {
            match byte {
                b'.' => push_label(&mut wire, &std::mem::take(&mut label))?,
                b'\\' => label.push(unescape(&mut bytes).ok_or(NameError::BadEscape)?),
                b'!'..=b'~' => label.push(byte),
                _ => return Err(NameError::BadCharacter),
            }
        }
        if !label.is_empty() || wire.is_empty() {
            push_label(&mut wire, &label)?;
        }
        Self::join(wire, &Self::root())
    }
}

fn unescape(bytes: &mut impl Iterator<Item = u8>) -> Option<u8> {
    let first = bytes.next()?;
    if !first.is_ascii_digit() {
        return Some(first);
    }
    str::from_utf8(&[first, bytes.next()?, bytes.next()?]).ok()?.parse().ok()
}

/// Writes presentation form. The result is printable ASCII whatever the labels hold.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_root() {
            return f.write_char('.');
        }
        for label in self.labels() {
            for &byte in label {
                match byte {
                    b'.' | b'\\' | b'"' | b'(' | b')' | b';' | b'@' | b'$' => {
                        write!(f, "\\{}", char::from(byte))?;
                    }
                    b'!'..=b'~' => f.write_char(char::from(byte))?,
                    _ => write!(f, "\\{byte:03}")?,
                }
            }
            f.write_char('.')?;
        }
        Ok(())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.as_wire() == other.as_wire()
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_wire().hash(state);
    }
}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> Ordering {
        let ours: SmallVec<[&[u8]; 8]> = self.labels().collect();
        let theirs: SmallVec<[&[u8]; 8]> = other.labels().collect();
        ours.iter().rev().cmp(theirs.iter().rev())
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(text: &str) -> Name {
        text.parse().unwrap()
    }

    #[test]
    fn names_sort_by_label_from_the_right_and_ignore_case() {
        let sorted =
            [".", "lab", "a.lab", "b.a.lab", "Z.a.lab", "aa.lab", "\\001.z.lab", "*.z.lab"];
        assert!(sorted.map(name).is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn any_byte_survives_printing_and_prints_as_plain_ascii() {
        for byte in 0..=255 {
            let odd = name("lab").child(&[byte, b'7']).unwrap();
            assert!(odd.to_string().bytes().all(|b| b.is_ascii_graphic()));
            assert_eq!(name(&odd.to_string()), odd);
        }
    }

    #[test]
    fn containment_respects_label_boundaries() {
        assert!(name("a.lab").is_below(&name("lab")));
        assert!(!name("lab").is_below(&name("lab")));
        assert!(!name("a\\003lab").is_within(&name("lab")));
        assert_eq!(name("a.b.lab").common_ancestor(&name("c.b.lab")), name("b.lab"));
        assert_eq!([0, 1, 9].map(|n| name("a.lab").suffix(n)), [".", "lab", "a.lab"].map(name));
    }

    #[test]
    fn the_longest_name_is_accepted_and_bad_text_says_why() {
        let longest = name(&"a.".repeat(127));
        assert_eq!(longest.ancestry().count(), 128);
        assert_eq!(longest.child(b"a"), Err(NameError::LongName));
        for (text, error) in [
            ("", NameError::EmptyLabel),
            ("a..b", NameError::EmptyLabel),
            (&"a".repeat(64), NameError::LongLabel),
            ("a\\256", NameError::BadEscape),
            ("a b", NameError::BadCharacter),
        ] {
            assert_eq!(text.parse::<Name>(), Err(error));
        }
    }
}
