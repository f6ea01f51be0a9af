//! Makes the map of an answer, and serves ranges of its records.

use std::cmp::Reverse;

use pqdns_wire::{HEADER_LEN, RrType};

use super::{BLOCK, MARK, REPLY_WORD, RRFRAG_LEN, RrFrag, pack};
use crate::raw::{Frame, RawRecord};

/// The reference asks for a few bytes more than one reply may hold, and never asks twice. The rest
/// follows in a second reply.
const MAX_REPLIES: usize = 2;

/// One answer, as its map and the records that the map leaves out.
pub(crate) struct MappedAnswer {
    map: Vec<u8>,
    /// The records that were replaced, with their IDs.
    records: Vec<(u16, Vec<u8>)>,
    limit: usize,
}

impl MappedAnswer {
    /// `None` if even the map does not fit.
    pub(crate) fn new(answer: &[u8], limit: usize, tag: u16) -> Option<Self> {
        let frame = Frame::parse(answer)?;
        let all = frame.read_all(|_, cursor| RawRecord::read(cursor))?;
        let mut len = frame.head_len() + all.iter().map(|record| record.bytes.len()).sum::<usize>();
        let mut order: Vec<_> =
            all.iter().enumerate().filter(|(_, record)| record.rtype != RrType::OPT).collect();
        // A real record of type 108 at the root would be read as an RRFRAG, so it always becomes
        // one.
        order.sort_by_key(|(_, record)| {
            Reverse((record.bytes.starts_with(&MARK), record.bytes.len()))
        });
        let mut is_replaced = vec![false; all.len()];
        let mut carrier = 0;
        for (index, record) in order {
            if len <= limit {
                break;
            }
            len = len + RRFRAG_LEN - record.bytes.len();
            (is_replaced[index], carrier) = (true, index);
        }
        let spare = limit.checked_sub(len)?;

        let mut body = Vec::new();
        let mut records = Vec::new();
        for (index, RawRecord { bytes, .. }) in all.into_iter().enumerate() {
            if !is_replaced[index] {
                body.extend(bytes);
                continue;
            }
            // From 1, since an ID of 0 means none.
            let record_id = ((usize::from(tag) + index) % usize::from(u16::MAX) + 1) as u16;
            let len = if index == carrier { bytes.len().min(spare - spare % BLOCK) } else { 0 };
            RrFrag { record_id, record_len: bytes.len(), offset: 0, len }.write(&mut body);
            body.extend(&bytes[..len]);
            records.push((record_id, bytes.to_vec()));
        }
        Some(Self { map: Frame { body: &body, ..frame }.to_bytes(), records, limit })
    }

    pub(crate) fn map(&self) -> &[u8] {
        &self.map
    }

    /// A request that is malformed, or is about other records, gets none.
    pub(crate) fn replies(&self, request: &[u8]) -> Vec<Vec<u8>> {
        let Some(frame) = Frame::parse(request) else { return Vec::new() };
        let ranges = frame.read_all(|_, cursor| RrFrag::read(cursor)).unwrap_or_default();
        let reply = |ranges: Vec<RrFrag>| {
            let mut body = Vec::new();
            for &range in &ranges {
                let (_, record) = self.records.iter().find(|(id, record)| {
                    (*id, record.len()) == (range.record_id, range.record_len)
                })?;
                range.write(&mut body);
                body.extend(&record[range.offset..range.end()]);
            }
            let counts = [ranges.len() as u16, 0, 0];
            Some(Frame { word: REPLY_WORD, counts, question: &[], body: &body, ..frame }.to_bytes())
        };
        pack(ranges, self.limit - HEADER_LEN).take(MAX_REPLIES).map_while(reply).collect()
    }

    pub(crate) fn weight(&self) -> usize {
        self.map.len() + self.records.iter().map(|(_, record)| record.len() + 48).sum::<usize>()
    }
}
