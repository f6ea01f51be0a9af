//! Messages as runs of bytes. In a fragment, compression pointers lead to where things were in the
//! whole message, so no name is ever decoded here.

use pqdns_wire::{HEADER_LEN, RrType, encoded_name_len};

/// TYPE, CLASS and TTL.
const RECORD_FIELDS_LEN: usize = 8;

/// A message, divided after its question.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    pub(crate) id: u16,
    /// The flags and the response code.
    pub(crate) word: u16,
    /// The records in each of the three sections.
    pub(crate) counts: [u16; 3],
    /// Empty if there is none.
    pub(crate) question: &'a [u8],
    pub(crate) body: &'a [u8],
}

impl<'a> Frame<'a> {
    pub(crate) fn parse(message: &'a [u8]) -> Option<Self> {
        let (header, rest) = message.split_first_chunk::<HEADER_LEN>()?;
        let [id, word, questions, counts @ ..] =
            [0, 2, 4, 6, 8, 10].map(|at| u16::from_be_bytes([header[at], header[at + 1]]));
        let (question, body) = rest.split_at_checked(match questions {
            0 => 0,
            1 => encoded_name_len(rest)? + 4,
            _ => return None,
        })?;
        Some(Self { id, word, counts, question, body })
    }

    pub(crate) fn to_bytes(self) -> Vec<u8> {
        let [answers, authorities, additionals] = self.counts;
        let questions = (!self.question.is_empty()).into();
        let header = [self.id, self.word, questions, answers, authorities, additionals];
        [header.map(u16::to_be_bytes).as_flattened(), self.question, self.body].concat()
    }

    /// The length of the header and the question.
    pub(crate) fn head_len(self) -> usize {
        HEADER_LEN + self.question.len()
    }

    /// The section of each record in turn.
    pub(crate) fn sections(self) -> impl Iterator<Item = usize> {
        (0..3).flat_map(move |section| std::iter::repeat_n(section, self.counts[section].into()))
    }

    /// Reads each counted record with `read`, which is given its section and moves the cursor on.
    pub(crate) fn read_all<T>(
        self,
        mut read: impl FnMut(usize, &mut &'a [u8]) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut rest = self.body;
        self.sections().map(|section| read(section, &mut rest)).collect()
    }
}

/// One record in place.
#[derive(Clone, Copy)]
pub(crate) struct RawRecord<'a> {
    pub(crate) bytes: &'a [u8],
    /// All before RDLENGTH.
    pub(crate) lead: &'a [u8],
    pub(crate) rtype: RrType,
    pub(crate) rdata: &'a [u8],
}

impl<'a> RawRecord<'a> {
    pub(crate) fn read(cursor: &mut &'a [u8]) -> Option<Self> {
        let owner_len = encoded_name_len(cursor)?;
        let (lead, rest) = cursor.split_at_checked(owner_len + RECORD_FIELDS_LEN)?;
        let (&len, rest) = rest.split_first_chunk()?;
        let rdata = rest.get(..u16::from_be_bytes(len).into())?;
        let rtype = RrType(u16::from_be_bytes([lead[owner_len], lead[owner_len + 1]]));
        Some(Self { bytes: cursor.split_off(..lead.len() + 2 + rdata.len())?, lead, rtype, rdata })
    }
}
