//! Writes records with name compression.

use smallvec::SmallVec;

use crate::name::suffixes;
use crate::{CLASS_IN, HEADER_LEN, Name, Question, RrType, rdata};

/// Each name is compared with every target, so their number bounds the work for one message.
const MAX_TARGETS: usize = 120;
const MAX_POINTER: usize = 0x3fff;

pub(crate) struct Writer<'a> {
    pub(crate) out: Vec<u8>,
    targets: SmallVec<[(&'a [u8], u16); 16]>,
    takes_targets: bool,
}

impl<'a> Writer<'a> {
    /// Starts a message with a blank header.
    pub(crate) fn new(question: Option<&'a Question>) -> Self {
        let mut out = Vec::with_capacity(512);
        out.resize(HEADER_LEN, 0);
        let mut writer = Self { out, targets: SmallVec::new(), takes_targets: true };
        if let Some(question) = question {
            writer.name(question.name.as_wire());
            writer.type_and_class(question.rtype);
        }
        writer
    }

    /// No pointer will lead to anything written from here on, so those records can be moved.
    pub(crate) fn freeze_targets(&mut self) {
        self.takes_targets = false;
    }

    /// Appends a record and returns the position of its TTL.
    pub(crate) fn record(
        &mut self,
        owner: &'a Name,
        rtype: RrType,
        ttl: u32,
        data: &'a [u8],
    ) -> usize {
        self.name(owner.as_wire());
        self.type_and_class(rtype);
        let ttl_position = self.out.len();
        self.out.extend_from_slice(&ttl.to_be_bytes());
        self.out.extend_from_slice(&[0, 0]);
        let start = self.out.len();
        let mut copied = 0;
        if rdata::is_compressible(rtype) {
            for name in rdata::names(rtype, data) {
                self.out.extend_from_slice(&data[copied..name.start]);
                copied = name.end;
                self.name(&data[name]);
            }
        }
        self.out.extend_from_slice(&data[copied..]);
        patch_length(&mut self.out, start);
        ttl_position
    }

    fn type_and_class(&mut self, rtype: RrType) {
        self.out.extend_from_slice(&rtype.0.to_be_bytes());
        self.out.extend_from_slice(&CLASS_IN.to_be_bytes());
    }

    fn name(&mut self, wire: &'a [u8]) {
        for suffix in suffixes(wire) {
            let known = self.targets.iter().find(|(name, _)| name.eq_ignore_ascii_case(suffix));
            if let Some((_, position)) = known {
                return self.out.extend_from_slice(&(0xc000 | position).to_be_bytes());
            }
            let position = self.out.len();
            if self.takes_targets && self.targets.len() < MAX_TARGETS && position <= MAX_POINTER {
                self.targets.push((suffix, position as u16));
            }
            self.out.extend_from_slice(&suffix[..=usize::from(suffix[0])]);
        }
        self.out.push(0);
    }
}

/// Fills in the two bytes before `start` with the length of what follows.
pub(crate) fn patch_length(out: &mut [u8], start: usize) {
    let len = (out.len() - start) as u16;
    out[start - 2..start].copy_from_slice(&len.to_be_bytes());
}

/// A header from its six words.
pub(crate) fn header(words: [u16; 6]) -> [u8; HEADER_LEN] {
    let mut bytes = [0; HEADER_LEN];
    for (pair, word) in bytes.chunks_exact_mut(2).zip(words) {
        pair.copy_from_slice(&word.to_be_bytes());
    }
    bytes
}
