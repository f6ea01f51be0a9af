//! Cuts an answer into QBF fragments.

use pqdns_wire::{Flags, Message, RrType};

use super::{MAX_FRAGMENTS, Piece, numbered, prefix_room};
use crate::raw::Frame;

/// A key this short stays whole in the first fragment.
const SMALL_KEY_LEN: usize = 32;

/// The least of each field in the first fragment: it has the OID that tells the full length.
const FIRST_SLICE_LEN: usize = 16;

/// QR, AA, TC and FORMERR, as the reference sends past the last fragment.
const END_MARK_WORD: u16 = 0x8601;

/// The fragments in order. `None` if all that is not a signature or key does not fit the first.
///
/// Each is filled to the capacity that the reference reckons with, so both ends count alike.
pub(crate) fn split(answer: &[u8], limit: usize) -> Option<Vec<Vec<u8>>> {
    // The first fragment must parse anywhere, so no pointer may lead past a cut field.
    let message = Message::parse(answer).ok().filter(|message| !message.flags.has(Flags::TC))?;
    let movable = Message { flags: message.flags | Flags::TC, ..message }.to_movable_bytes();
    let frame = Frame { question: Frame::parse(answer)?.question, ..Frame::parse(&movable)? };
    let pieces = Piece::all(frame)?;
    let is_split =
        |piece: &Piece| piece.record.rtype == RrType::RRSIG || piece.field.len() > SMALL_KEY_LEN;
    let mut rests: Vec<_> =
        pieces.iter().map(|piece| if is_split(piece) { piece.field } else { &[] }).collect();

    let mut fragments = Vec::new();
    for number in 1..=MAX_FRAGMENTS {
        let is_first = number == 1;
        let is_carried = |piece: &Piece| is_first || is_split(piece) || piece.is_opt();
        let unsplit_len = |piece: &Piece| {
            if is_split(piece) { piece.overhead() } else { piece.record.bytes.len() }
        };
        let (question, reserved, least) = match number {
            1 => (frame.question.to_vec(), 0, FIRST_SLICE_LEN),
            _ => (numbered(frame.question, number)?, prefix_room(frame.question), 0),
        };
        let taken: usize = pieces.iter().filter(|piece| is_carried(piece)).map(unsplit_len).sum();
        let room = limit.checked_sub(frame.head_len() + reserved + taken)?;

        let mut body = Vec::new();
        let mut counts = [0; 3];
        for (piece, slice) in pieces.iter().zip(take_shares(&mut rests, room, least)?) {
            if is_carried(piece) {
                piece.write(if is_split(piece) { slice } else { piece.field }, &mut body);
                counts[piece.section] += 1;
            }
        }
        fragments.push(Frame { counts, question: &question, body: &body, ..frame }.to_bytes());
        if rests.iter().all(|rest| rest.is_empty()) {
            // If encoding it afresh made it fit, it goes whole.
            if is_first {
                Flags::of(answer).write_to(&mut fragments[0]);
            }
            return Some(fragments);
        }
    }
    None
}

/// Takes `room` bytes from the fronts of `rests`: `least` from each, and then in proportion.
fn take_shares<'a>(rests: &mut [&'a [u8]], room: usize, least: usize) -> Option<Vec<&'a [u8]>> {
    let mut spare = room.checked_sub(rests.iter().map(|rest| rest.len().min(least)).sum())?;
    let mut wanted: usize = rests.iter().map(|rest| rest.len().saturating_sub(least)).sum();
    let take = |rest: &mut &'a [u8]| {
        let own = rest.len().saturating_sub(least);
        let share = (own * spare).div_ceil(wanted.max(1)).min(own);
        (spare, wanted) = (spare - share, wanted - own);
        rest.split_off(..rest.len().min(least) + share)
    };
    rests.iter_mut().map(take).collect()
}

/// The reply to a query past the last fragment: its own question and OPT.
pub(crate) fn end_mark(query: &[u8]) -> Option<Vec<u8>> {
    Some(Frame { word: END_MARK_WORD, ..Frame::parse(query)? }.to_bytes())
}
