//! A bounds-checked cursor over a message.

use crate::name::{MAX_LABEL_LEN, MAX_NAME_LEN};
use crate::{Name, RrType};

/// No name needs more pointers than it can have labels. Longer chains only burn time.
const MAX_POINTERS: usize = 127;

/// Why bytes are not a DNS message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum WireError {
    #[error("the message ends early")]
    Truncated,
    #[error("a name is too long or has a label of unknown kind")]
    BadName,
    #[error("a compression pointer leads forward or through too many others")]
    BadPointer,
    #[error("the data of a record of type {0} has the wrong length")]
    BadRdata(RrType),
    #[error("the message does not have exactly one question")]
    QuestionCount,
    #[error("the OPT record is repeated, misplaced or malformed")]
    BadOpt,
}

pub(crate) struct Reader<'a> {
    message: &'a [u8],
    at: usize,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(message: &'a [u8]) -> Self {
        Self { message, at: 0 }
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        &self.message[self.at..]
    }

    pub(crate) fn take(&mut self, len: usize) -> Result<&'a [u8], WireError> {
        let bytes = self.rest().get(..len).ok_or(WireError::Truncated)?;
        self.at += len;
        Ok(bytes)
    }

    pub(crate) fn u16(&mut self) -> Result<u16, WireError> {
        self.take(2).map(|bytes| u16::from_be_bytes([bytes[0], bytes[1]]))
    }

    pub(crate) fn u32(&mut self) -> Result<u32, WireError> {
        Ok(u32::from(self.u16()?) << 16 | u32::from(self.u16()?))
    }

    /// Reads a length and returns a cursor over that many bytes, whose pointers still work.
    pub(crate) fn sized(&mut self) -> Result<Self, WireError> {
        let len = self.u16()?;
        let at = self.at;
        self.take(len.into())?;
        Ok(Self { message: &self.message[..self.at], at })
    }

    pub(crate) fn name(&mut self, scratch: &mut Vec<u8>) -> Result<Name, WireError> {
        scratch.clear();
        self.expand_name(scratch)?;
        Ok(Name::from_checked(scratch))
    }

    /// Appends the name at the cursor to `out`, uncompressed and in its own letter case.
    pub(crate) fn expand_name(&mut self, out: &mut Vec<u8>) -> Result<(), WireError> {
        let start = out.len();
        let mut cursor = Self { message: self.message, at: self.at };
        self.skip_name()?;
        let mut pointers = 0;
        loop {
            let first = *cursor.rest().first().ok_or(WireError::Truncated)?;
            if first >= 0xc0 {
                let here = cursor.at;
                cursor.at = usize::from(cursor.u16()? & 0x3fff);
                pointers += 1;
                if cursor.at >= here || pointers > MAX_POINTERS {
                    return Err(WireError::BadPointer);
                }
                continue;
            }
            out.extend_from_slice(cursor.take(1 + usize::from(first))?);
            if usize::from(first) > MAX_LABEL_LEN || out.len() - start > MAX_NAME_LEN {
                return Err(WireError::BadName);
            }
            if first == 0 {
                return Ok(());
            }
        }
    }

    pub(crate) fn skip_name(&mut self) -> Result<(), WireError> {
        loop {
            match usize::from(self.take(1)?[0]) {
                0 => return Ok(()),
                len @ 1..=MAX_LABEL_LEN => self.take(len)?,
                0xc0.. => return self.take(1).map(drop),
                _ => return Err(WireError::BadName),
            };
        }
    }
}

/// The bytes that the name at the start of `bytes` takes there. A pointer is not followed.
pub fn encoded_name_len(bytes: &[u8]) -> Option<usize> {
    let mut reader = Reader::new(bytes);
    reader.skip_name().ok().map(|()| reader.at)
}
