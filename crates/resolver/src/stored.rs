//! An answer as bytes, for the saved cache and the shared one. Both formats are released, so a
//! change here needs a new version of each.

use pqdns_cache::{Answer, Status};
use pqdns_wire::{Exposure, Flags, Grade, Message, Question, RrSet, Sections};
use tokio::time::Instant;

/// The byte for an answer without a hop. Older files have 0 there, which reads as clear.
const NO_HOP: u8 = 3;

/// Four numbers, and then a DNS message. Answers with local data or a remark are made afresh.
pub(crate) fn encode(question: Question, answer: &Answer, now: Instant) -> Option<Vec<u8>> {
    let grade = answer.grade().filter(|_| answer.reason().is_none() || answer.is_stale())?;
    let sections = answer.sections(&question, now)?;
    let records = |sets: &[RrSet]| sets.iter().flat_map(|set| set.records(true)).collect();
    let message = Message {
        rcode: answer.rcode(),
        answer: records(&sections.answer),
        authority: records(&sections.authority),
        ..Message::query(question, Flags::QR, None)
    }
    .to_bytes();
    let left = if answer.is_stale() {
        0
    } else {
        answer.expires().saturating_duration_since(now).as_secs() as u32
    };
    let hop = answer.exposure().map_or(NO_HOP, |exposure| exposure as u8);
    let kind = u32::from_be_bytes([0, hop, answer.is_compact_nxdomain().into(), grade as u8]);
    let numbers = [kind, left, answer.overdue(now), u16::try_from(message.len()).ok()?.into()]
        .map(u32::to_be_bytes);
    Some([numbers.as_flattened(), &message].concat())
}

/// `away` is the seconds since it was saved.
pub(crate) fn decode(rest: &mut &[u8], away: u32) -> Option<(Question, Answer)> {
    let [kind, left, overdue, len] = [(); 4].map(|()| take_number(rest));
    let [_, hop, compact, grade] = kind?.to_be_bytes();
    let left = left?;
    let grade = *Grade::ALL.get(usize::from(grade))?;
    let message = Message::parse(rest.split_off(..len? as usize)?).ok()?;
    let mut sections = Sections {
        answer: RrSet::group(&message.answer),
        authority: RrSet::group(&message.authority),
    };
    sections.sets_mut().for_each(|set| set.ttl = set.ttl.saturating_sub(away));
    let question = message.question?;
    let status = if grade > Grade::Insecure { Status::Secure } else { Status::Insecure };
    let answer = Answer::new(&question, message.rcode, &sections, status, Instant::now())
        .graded(Some(grade))
        .exposed(Exposure::ALL.get(usize::from(hop)).copied())
        .with_compact_nxdomain(compact != 0)
        .lasting_at_most(left.saturating_sub(away))
        .overdue_by(overdue?.saturating_add(away.saturating_sub(left)));
    Some((question, answer))
}

pub(crate) fn take_number(rest: &mut &[u8]) -> Option<u32> {
    rest.split_off(..4)?.try_into().ok().map(u32::from_be_bytes)
}
