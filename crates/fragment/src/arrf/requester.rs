//! Asks for the records that a map leaves out, and puts them back in their places.
//!
//! The sizes in a map are only claims. They become ranges to ask for, and never buffers.

use std::collections::{BTreeMap, HashSet};

use pqdns_wire::{Flags, HEADER_LEN, MAX_MESSAGE_LEN, Query, UDP_PAYLOAD, is_reply_to};

use super::{MARK, REPLY_WORD, REQUEST_QUESTION, RrFrag, pack};
use crate::raw::{Frame, RawRecord};
use crate::requester::{Progress, WINDOW};
use crate::{Inconsistent, Mode};

/// Four times what the largest message needs at the smallest limit. It bounds the search of gaps.
const MAX_PIECES: usize = 1024;

pub(crate) struct Requester {
    query: Vec<u8>,
    window: usize,
    /// The bytes of a reply after its header.
    room: usize,
    started: bool,
    /// The bytes that have come, by their place in the whole answer. Empty until the map comes.
    pieces: BTreeMap<usize, Vec<u8>>,
    /// The bytes that have not.
    gaps: Vec<Gap>,
}

#[derive(Clone, Copy)]
struct Gap {
    range: RrFrag,
    /// Where the record starts in the whole answer.
    place: usize,
    asked: bool,
}

impl Requester {
    pub(crate) fn new(query: &[u8], mode: Mode) -> Self {
        let limit = Query::parse(query).map_or(UDP_PAYLOAD.into(), |query| query.udp_limit());
        Self {
            query: query.to_vec(),
            window: if mode == Mode::Sequential { 1 } else { WINDOW },
            room: limit - HEADER_LEN,
            started: false,
            pieces: BTreeMap::new(),
            gaps: Vec::new(),
        }
    }

    pub(crate) fn requests(&mut self) -> Vec<Vec<u8>> {
        if !std::mem::replace(&mut self.started, true) {
            return vec![self.query.clone()];
        }
        if self.gaps.iter().any(|gap| gap.asked) {
            return Vec::new();
        }
        let batches: Vec<_> =
            pack(self.gaps.iter().map(|gap| gap.range), self.room).take(self.window).collect();
        for &range in batches.iter().flatten() {
            let asked = self.cut_out(range, false);
            self.gaps.extend(asked.into_iter().map(|gap| Gap { asked: true, ..gap }));
        }
        batches.iter().filter_map(|ranges| self.request_for(ranges)).collect()
    }

    pub(crate) fn repeats(&self) -> Vec<Vec<u8>> {
        if self.pieces.is_empty() {
            return vec![self.query.clone()];
        }
        let missing = self.gaps.iter().filter(|gap| gap.asked).map(|gap| gap.range);
        pack(missing, self.room)
            .take(WINDOW)
            .filter_map(|ranges| self.request_for(&ranges))
            .collect()
    }

    fn request_for(&self, ranges: &[RrFrag]) -> Option<Vec<u8>> {
        let mut body = Vec::new();
        ranges.iter().for_each(|range| range.write(&mut body));
        let id = Frame::parse(&self.query)?.id;
        let counts = [0, 0, ranges.len() as u16];
        Some(Frame { id, word: 0, counts, question: &REQUEST_QUESTION, body: &body }.to_bytes())
    }

    pub(crate) fn receive(&mut self, datagram: &[u8]) -> Result<Progress, Inconsistent> {
        let before = self.pieces.len();
        let frame = Frame::parse(datagram);
        if before == 0 && is_reply_to(datagram, &self.query) {
            match frame.filter(|_| !Flags::of(datagram).has(Flags::TC)) {
                Some(frame) => self.take_map(frame)?,
                None => return Ok(Progress::Done(datagram.to_vec())),
            }
        } else if let Some(frame @ Frame { word: REPLY_WORD, question: [], .. }) = frame
            && before > 0
        {
            self.take_ranges(frame)?;
        }
        Ok(match self.pieces.len() {
            count if count == before => Progress::Nothing,
            _ if !self.gaps.is_empty() => Progress::Part,
            _ => Progress::Done(self.pieces.values().flatten().copied().collect()),
        })
    }

    fn take_map(&mut self, frame: Frame) -> Result<(), Inconsistent> {
        let entries = frame.read_all(|_, cursor| match cursor.starts_with(&MARK) {
            true => RrFrag::read_with_data(cursor).map(|(range, data)| (Some(range), data)),
            false => RawRecord::read(cursor).map(|record| (None, record.bytes)),
        });
        self.pieces.insert(0, Frame { body: &[], ..frame }.to_bytes());
        let mut place = frame.head_len();
        let mut ids = HashSet::new();
        for (range, data) in entries.ok_or(Inconsistent::Malformed)? {
            let len = range.map_or(data.len(), |range| range.record_len);
            if len > MAX_MESSAGE_LEN - place {
                return Err(Inconsistent::TooLarge);
            }
            if let Some(range) = range {
                if range.offset != 0 || len == 0 || !ids.insert(range.record_id) {
                    return Err(Inconsistent::Malformed);
                }
                let range = RrFrag { offset: data.len(), len: len - data.len(), ..range };
                self.gaps.extend((range.len > 0).then_some(Gap { range, place, asked: false }));
            }
            if !data.is_empty() {
                self.pieces.insert(place, data.to_vec());
            }
            place += len;
        }
        Ok(())
    }

    fn take_ranges(&mut self, frame: Frame) -> Result<(), Inconsistent> {
        let ranges = frame.read_all(|_, cursor| RrFrag::read_with_data(cursor));
        for (range, data) in ranges.ok_or(Inconsistent::Malformed)? {
            for Gap { range: filled, place, .. } in self.cut_out(range, true) {
                if filled.record_len != range.record_len {
                    return Err(Inconsistent::Mismatch);
                }
                let bytes = &data[filled.offset - range.offset..][..filled.len];
                self.pieces.insert(place + filled.offset, bytes.to_vec());
            }
            if self.pieces.len() > MAX_PIECES {
                return Err(Inconsistent::TooLarge);
            }
        }
        Ok(())
    }

    /// Removes and returns what lies within `range` of the gaps that are `asked` for, or are not.
    fn cut_out(&mut self, range: RrFrag, asked: bool) -> Vec<Gap> {
        let overlaps = |gap: &mut Gap| {
            (gap.asked, gap.range.record_id) == (asked, range.record_id)
                && gap.range.offset.max(range.offset) < gap.range.end().min(range.end())
        };
        let mut inside: Vec<_> = self.gaps.extract_if(.., overlaps).collect();
        for gap in &mut inside {
            let (before, rest) = gap.range.divide(range.offset);
            let (within, after) = rest.divide(range.end());
            let outside = [before, after].into_iter().filter(|part| part.len > 0);
            self.gaps.extend(outside.map(|range| Gap { range, ..*gap }));
            gap.range = within;
        }
        inside
    }
}
