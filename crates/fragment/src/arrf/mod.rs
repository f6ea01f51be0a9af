//! ARRF. The first reply is a map: the answer, with its largest records replaced by RRFRAGs. The
//! requester then asks for ranges of those records.

mod requester;
mod responder;

pub(crate) use requester::Requester;
pub(crate) use responder::MappedAnswer;

use crate::raw::Frame;

/// The root name and type 108, with which every RRFRAG starts.
const MARK: [u8; 3] = [0, 0, 0x6c];
const REQUEST_QUESTION: [u8; 5] = [0, 0, 0x6c, 0, 1];
const REPLY_WORD: u16 = 0x8000;

/// An RRFRAG without its data.
const RRFRAG_LEN: usize = 15;

/// The reference keeps records in blocks of this size, so ranges start and end on them.
const BLOCK: usize = 32;

/// A range of one record. It is not a well-formed record itself: it has no RDLENGTH.
#[derive(Clone, Copy)]
struct RrFrag {
    record_id: u16,
    record_len: usize,
    offset: usize,
    len: usize,
}

impl RrFrag {
    fn read(cursor: &mut &[u8]) -> Option<Self> {
        let bytes = cursor.split_off(..RRFRAG_LEN)?.strip_prefix(&MARK)?;
        let number = |range: std::ops::Range<usize>| {
            bytes[range].iter().fold(0, |number, &byte| number << 8 | usize::from(byte))
        };
        let len = number(0..2);
        let offset = number(2..6);
        let record_len = number(6..10);
        let fits = len <= record_len.checked_sub(offset)?;
        fits.then(|| Self { record_id: number(10..12) as u16, record_len, offset, len })
    }

    fn read_with_data<'a>(cursor: &mut &'a [u8]) -> Option<(Self, &'a [u8])> {
        let rrfrag = Self::read(cursor)?;
        Some((rrfrag, cursor.split_off(..rrfrag.len)?))
    }

    fn write(self, out: &mut Vec<u8>) {
        out.extend(MARK);
        out.extend((self.len as u16).to_be_bytes());
        out.extend([self.offset, self.record_len].map(|n| (n as u32).to_be_bytes()).as_flattened());
        out.extend(self.record_id.to_be_bytes());
    }

    fn end(self) -> usize {
        self.offset + self.len
    }

    /// The parts before and from `offset`, either of which may be empty.
    fn divide(self, offset: usize) -> (Self, Self) {
        let offset = offset.clamp(self.offset, self.end());
        (
            Self { len: offset - self.offset, ..self },
            Self { offset, len: self.end() - offset, ..self },
        )
    }
}

/// Deals `ranges` out to replies with `room` bytes after their header, cutting them where needed.
fn pack(
    ranges: impl IntoIterator<Item = RrFrag>,
    room: usize,
) -> impl Iterator<Item = Vec<RrFrag>> {
    let mut ranges = ranges.into_iter().filter(|range| range.len > 0);
    let mut carried = None;
    std::iter::from_fn(move || {
        let mut reply = Vec::new();
        let mut free = room;
        while free >= RRFRAG_LEN + BLOCK
            && let Some(range) = carried.take().or_else(|| ranges.next())
        {
            let most = free - RRFRAG_LEN;
            let len = if range.len <= most { range.len } else { most - most % BLOCK };
            let (taken, rest): (RrFrag, RrFrag) = range.divide(range.offset + len);
            reply.push(taken);
            (free, carried) = (most - len, (rest.len > 0).then_some(rest));
        }
        (!reply.is_empty()).then_some(reply)
    })
}

/// Whether `datagram` asks for ranges.
pub(crate) fn is_request(datagram: &[u8]) -> bool {
    Frame::parse(datagram).is_some_and(|frame| {
        frame.word & REPLY_WORD == 0
            && frame.question == REQUEST_QUESTION
            && frame.body.starts_with(&MARK)
    })
}
