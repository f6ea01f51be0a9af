//! Asks for QBF fragments and joins them.
//!
//! The format has no count. An answer is whole when every field has the full length of its
//! algorithm, or, where that varies or is unknown, when the next number draws an empty reply.

use std::collections::BTreeMap;

use pqdns_wire::{Flags, MAX_MESSAGE_LEN, UDP_PAYLOAD, is_reply_to};

use super::{MAX_FRAGMENTS, Piece, numbered, prefix_room, unnumbered};
use crate::raw::Frame;
use crate::requester::{Progress, WINDOW};
use crate::{Inconsistent, Mode};

/// What a fragment carries of an answer, after the heads of three signatures.
const TYPICAL_YIELD: usize = 1000;

/// Assumed to be missing of a field whose algorithm is unknown, unless more than that has come.
const UNKNOWN_LEN: usize = 2420;

/// The fragments that wait for an earlier one.
const MAX_WAITING_BYTES: usize = 2 * MAX_MESSAGE_LEN;

pub(crate) struct Requester {
    query: Vec<u8>,
    mode: Mode,
    /// The highest number that is worth asking for, and the highest that has been.
    wanted: usize,
    asked: usize,
    /// The fragments up to this number have been joined.
    joined: usize,
    waiting: BTreeMap<usize, Vec<u8>>,
    first: Vec<u8>,
    /// What has been joined of the field of each record in `first`.
    fields: Vec<Vec<u8>>,
}

impl Requester {
    pub(crate) fn new(query: &[u8], mode: Mode, expected: usize) -> Self {
        let question = Frame::parse(query).map_or(&[][..], |frame| frame.question);
        let wanted = match mode {
            // The peer would take this name for another's fragment.
            _ if unnumbered(question).is_some() => 0,
            // One more, for the empty reply.
            Mode::Eager if expected > UDP_PAYLOAD.into() => expected.div_ceil(TYPICAL_YIELD) + 1,
            _ => 1,
        };
        let query = query.to_vec();
        let waiting = BTreeMap::new();
        Self { query, mode, wanted, asked: 0, joined: 0, waiting, first: vec![], fields: vec![] }
    }

    pub(crate) fn requests(&mut self) -> Vec<Vec<u8>> {
        let window = if self.mode == Mode::Sequential { 1 } else { WINDOW };
        let last = self.wanted.min(self.joined + window);
        let queries: Vec<_> = (self.asked + 1..=last).map_while(|n| self.query_for(n)).collect();
        self.asked += queries.len();
        queries
    }

    pub(crate) fn repeats(&self) -> Vec<Vec<u8>> {
        let missing = (self.joined + 1..=self.asked.min(self.wanted))
            .filter(|number| !self.waiting.contains_key(number));
        missing.filter_map(|number| self.query_for(number)).collect()
    }

    fn query_for(&self, number: usize) -> Option<Vec<u8>> {
        let frame = Frame::parse(&self.query).filter(|_| number <= MAX_FRAGMENTS + 1)?;
        let question =
            if number == 1 { frame.question.to_vec() } else { numbered(frame.question, number)? };
        Some(Frame { question: &question, ..frame }.to_bytes())
    }

    pub(crate) fn receive(&mut self, datagram: &[u8]) -> Result<Progress, Inconsistent> {
        let is_new = |number: &usize| {
            (self.joined + 1..=self.asked).contains(number) && !self.waiting.contains_key(number)
        };
        let Some(number) = self.number_of(datagram).filter(is_new) else {
            return Ok(Progress::Nothing);
        };
        if !Flags::of(datagram).has(Flags::TC) {
            let whole = (number == 1).then(|| Progress::Done(datagram.to_vec()));
            return whole.ok_or(Inconsistent::NotSpoken);
        }
        self.waiting.insert(number, datagram.to_vec());
        if self.waiting.values().map(Vec::len).sum::<usize>() > MAX_WAITING_BYTES {
            return Err(Inconsistent::TooLarge);
        }
        while let Some(fragment) = self.waiting.remove(&(self.joined + 1)) {
            self.joined += 1;
            if let Some(answer) = self.join(fragment)? {
                return Ok(Progress::Done(answer));
            }
        }
        Ok(Progress::Part)
    }

    /// QR is not checked beyond the first fragment: the reference clears it in some empty replies.
    fn number_of(&self, datagram: &[u8]) -> Option<usize> {
        if is_reply_to(datagram, &self.query) {
            return Some(1);
        }
        let (number, question) = unnumbered(Frame::parse(datagram)?.question)?;
        let asked = Frame::parse(&self.query)?.question;
        let [(name, kind), (asked_name, asked_kind)] =
            [question.split_last_chunk::<4>()?, asked.split_last_chunk()?];
        (name.eq_ignore_ascii_case(asked_name) && kind == asked_kind).then_some(number)
    }

    /// Takes the next fragment in order, and returns the answer if that ends the exchange.
    fn join(&mut self, fragment: Vec<u8>) -> Result<Option<Vec<u8>>, Inconsistent> {
        let later = match self.joined {
            1 => {
                self.first = fragment;
                None
            }
            _ => Some(fragment),
        };
        // An ordinary truncated reply may stop anywhere.
        let Some((frame, pieces)) = dissect(&self.first) else {
            return Ok(Some(self.first.clone()));
        };
        let mut ended = false;
        match later {
            None => self.fields = pieces.iter().map(|piece| piece.field.to_vec()).collect(),
            Some(later) => ended = !add_slices(&later, frame, &pieces, &mut self.fields)?,
        }
        let outlook = Outlook::of(frame, &pieces, &self.fields, ended)?;
        if outlook.missing > 0 && !ended {
            self.wanted = self.joined + outlook.further_fragments();
            let is_stuck = self.query_for(self.joined + 1).is_none();
            return Ok(is_stuck.then(|| self.first.clone()));
        }
        // With no slice added, this was an ordinary truncated reply, whose records may be too few.
        if self.joined - usize::from(ended) == 1 {
            return Ok(Some(self.first.clone()));
        }
        let mut body = Vec::new();
        pieces.iter().zip(&self.fields).for_each(|(piece, field)| piece.write(field, &mut body));
        let mut answer = Frame { body: &body, ..frame }.to_bytes();
        Flags::of(&answer).without(Flags::TC).write_to(&mut answer);
        Ok(Some(answer))
    }
}

fn dissect(fragment: &[u8]) -> Option<(Frame<'_>, Vec<Piece<'_>>)> {
    let frame = Frame::parse(fragment)?;
    Some((frame, Piece::all(frame)?))
}

/// Appends the slices of a later fragment to `fields`. Returns whether it had any.
fn add_slices(
    fragment: &[u8],
    first: Frame,
    pieces: &[Piece],
    fields: &mut [Vec<u8>],
) -> Result<bool, Inconsistent> {
    let (frame, mut slices) = dissect(fragment).ok_or(Inconsistent::Malformed)?;
    slices.retain(|slice| !slice.is_opt());
    if !slices.is_empty() && frame.word & 0xf != first.word & 0xf {
        return Err(Inconsistent::Mismatch);
    }
    // By position, since two keys can be alike in all but their fields.
    let mut places = pieces.iter().zip(fields).filter(|(piece, _)| piece.has_field());
    for slice in &slices {
        let place = places.find(|(piece, _)| piece.is_same_record(slice));
        place.ok_or(Inconsistent::Mismatch)?.1.extend(slice.field);
    }
    Ok(!slices.is_empty())
}

/// What is still to come.
struct Outlook {
    /// At most this many bytes, where the algorithms are known.
    missing: usize,
    /// Whether only an empty reply can show the end.
    is_open: bool,
    /// The bytes of a later fragment that are not slices.
    overhead: usize,
}

impl Outlook {
    fn of(
        frame: Frame,
        pieces: &[Piece],
        fields: &[Vec<u8>],
        ended: bool,
    ) -> Result<Self, Inconsistent> {
        let overhead = frame.head_len() + prefix_room(frame.question);
        let mut outlook = Self { missing: 0, is_open: false, overhead };
        let mut total = overhead;
        for (piece, field) in pieces.iter().zip(fields) {
            total += piece.overhead() + field.len();
            let (missing, is_open) = match piece.has_field().then(|| piece.full_len(field, ended)) {
                None => (0, false),
                Some(None) => (field.len().max(UNKNOWN_LEN), true),
                Some(Some(full)) if ended && !full.contains(&field.len()) => {
                    return Err(Inconsistent::WrongLength);
                }
                Some(Some(full)) => (
                    full.end().checked_sub(field.len()).ok_or(Inconsistent::WrongLength)?,
                    full.start() != full.end(),
                ),
            };
            outlook.missing += missing;
            outlook.is_open |= is_open;
            outlook.overhead += if missing > 0 || piece.is_opt() { piece.overhead() } else { 0 };
        }
        if total - prefix_room(frame.question) > MAX_MESSAGE_LEN {
            return Err(Inconsistent::TooLarge);
        }
        Ok(outlook)
    }

    fn further_fragments(&self) -> usize {
        let capacity = usize::from(UDP_PAYLOAD).saturating_sub(self.overhead).max(1);
        self.missing.div_ceil(capacity) + usize::from(self.is_open)
    }
}
