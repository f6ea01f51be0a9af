//! An answer kept as wire bytes, so that serving it is a copy and a few patches.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::writer::{Writer, header};
use crate::{Flags, HEADER_LEN, Message, Name, Query, Question, ReplyHead, RrSet, RrType};

/// From a record's TTL to its data.
const TTL_TO_DATA: usize = 6;

/// The records of an answer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sections {
    /// Aliases in order, then the records asked for.
    pub answer: Vec<RrSet>,
    /// The SOA of a denial, and NSEC or NSEC3 proofs.
    pub authority: Vec<RrSet>,
}

impl Sections {
    /// The sets of both sections.
    pub fn sets(&self) -> impl Iterator<Item = &RrSet> {
        self.answer.iter().chain(&self.authority)
    }

    /// The same, to be changed.
    pub fn sets_mut(&mut self) -> impl Iterator<Item = &mut RrSet> {
        self.answer.iter_mut().chain(&mut self.authority)
    }

    /// The names that its aliases lead to.
    pub fn targets(&self) -> impl Iterator<Item = Name> {
        self.answer.iter().filter(|set| set.rtype == RrType::CNAME).flat_map(RrSet::targets)
    }
}

/// The compressed records that follow the question in a reply.
///
/// One copy serves clients with and without DO. The records lie in four runs: answers, their
/// signatures, the SOA, and the rest of the authority section. Pointers lead only into the question
/// and the first run, so the second and fourth can be left out.
#[derive(Clone, Debug, Default)]
pub struct FinishedAnswer {
    /// The records start at `start`. Other answers may have the rest.
    bytes: Arc<[u8]>,
    start: u32,
    /// The position of each record's TTL, from there.
    ttls: SmallVec<[u32; 4]>,
    run_ends: [Mark; 4],
    /// The A or AAAA records that end the first run.
    addresses: u16,
}

/// A boundary between records.
#[derive(Clone, Copy, Debug, Default)]
struct Mark {
    byte: u32,
    record: u32,
}

impl FinishedAnswer {
    /// Compresses `sections` for replies to `question`.
    pub fn new(question: &Question, sections: &Sections) -> Self {
        let Sections { answer, authority } = sections;
        let mut builder = Builder::new(question);
        let is_soa = |set: &&RrSet| set.rtype == RrType::SOA;

        answer.iter().for_each(|set| builder.data(set));
        builder.writer.freeze_targets();
        let answers_end = builder.mark();
        answer.iter().for_each(|set| builder.signatures(set));
        let signatures_end = builder.mark();
        authority.iter().filter(is_soa).for_each(|set| builder.data(set));
        let soa_end = builder.mark();
        for set in authority {
            if !is_soa(&set) {
                builder.data(set);
            }
            builder.signatures(set);
        }
        Self {
            run_ends: [answers_end, signatures_end, soa_end, builder.mark()],
            bytes: builder.writer.out[builder.start..].into(),
            start: 0,
            ttls: builder.ttls,
            addresses: answer.last().map_or(0, address_count),
        }
    }

    /// Moves the records of `answers` into one allocation. Many of a kilobyte each, made between
    /// short-lived buffers, lose a seventh of their size to gaps in the heap.
    pub fn join(answers: &mut [&mut Self]) {
        let joined: Arc<[u8]> =
            answers.iter().map(|answer| answer.bytes()).collect::<Vec<_>>().concat().into();
        let mut start = 0;
        for answer in answers {
            (answer.bytes, answer.start) = (joined.clone(), start);
            start += answer.bytes().len() as u32;
        }
    }

    fn bytes(&self) -> &[u8] {
        &self.bytes[self.start as usize..][..self.run_ends[3].byte as usize]
    }

    /// The length of the reply to `query`, without an extended error.
    pub fn reply_len(&self, query: &Query) -> usize {
        let [(_, answer_end), (start, end)] = self.spans(query.dnssec_ok());
        query.frame_len() + (answer_end.byte + end.byte - start.byte) as usize
    }

    /// Appends the reply to `query`, which must ask the question that this answer was made for.
    /// TTLs are lowered by `age` seconds. A reply over `limit` bytes goes without records, with TC.
    pub fn write_reply(
        &self,
        query: &Query,
        head: ReplyHead,
        age: u32,
        limit: usize,
        out: &mut Vec<u8>,
    ) {
        let len = self.reply_len(query);
        if len > limit {
            query.write_start(head, Flags::TC, [0, 0], out);
            return query.write_end(head, query.frame_len(), limit, out);
        }
        let spans = self.spans(query.dnssec_ok());
        query.write_start(head, Flags::NONE, spans.map(record_count), out);
        let base = out.len();
        spans.into_iter().for_each(|span| self.write_span(span, age, out));
        if self.addresses > 1 {
            // The ID is random, or else zero, so no state is shared between workers.
            self.rotate(usize::from(query.id()) + age as usize, &mut out[base..]);
        }
        query.write_end(head, len, limit, out);
    }

    /// Moves the addresses in `records` on by `turn` places, since most clients use the first.
    fn rotate(&self, turn: usize, records: &mut [u8]) {
        let end = self.run_ends[0];
        let ttls =
            &self.ttls[end.record as usize - usize::from(self.addresses)..end.record as usize];
        let data_at = |index: usize| ttls[index % ttls.len()] as usize + TTL_TO_DATA;
        let len = end.byte as usize - data_at(ttls.len() - 1);
        for index in 0..ttls.len() {
            let address = &self.bytes()[data_at(index + turn)..][..len];
            records[data_at(index)..][..len].copy_from_slice(address);
        }
    }

    /// The records again, with TTLs lowered by `age` seconds.
    pub fn sections(&self, question: &Question, age: u32) -> Option<Sections> {
        let spans = self.spans(true);
        let [answers, authorities] = spans.map(record_count);
        let mut out = Writer::new(Some(question)).out;
        out[..HEADER_LEN].copy_from_slice(&header([0, 0, 1, answers, authorities, 0]));
        spans.into_iter().for_each(|span| self.write_span(span, age, &mut out));
        let message = Message::parse(&out).ok()?;
        let answer = RrSet::group(&message.answer);
        let authority = RrSet::group(&message.authority);
        Some(Sections { answer, authority })
    }

    /// The heap bytes that the answer holds.
    pub fn weight(&self) -> usize {
        self.bytes().len() + if self.ttls.spilled() { self.ttls.capacity() * 4 } else { 0 }
    }

    /// The start and end of the answer section, and of the authority section.
    fn spans(&self, dnssec_ok: bool) -> [(Mark, Mark); 2] {
        let [answers, signatures, soa, proofs] = self.run_ends;
        let (answer_end, authority_end) =
            if dnssec_ok { (signatures, proofs) } else { (answers, soa) };
        [(Mark::default(), answer_end), (signatures, authority_end)]
    }

    fn write_span(&self, (start, end): (Mark, Mark), age: u32, out: &mut Vec<u8>) {
        let base = out.len();
        out.extend_from_slice(&self.bytes()[start.byte as usize..end.byte as usize]);
        for position in &self.ttls[start.record as usize..end.record as usize] {
            if let Some(ttl) = out[base + (position - start.byte) as usize..].first_chunk_mut() {
                *ttl = u32::from_be_bytes(*ttl).saturating_sub(age).to_be_bytes();
            }
        }
    }
}

/// Zero unless `set` is of addresses that all have the same length.
fn address_count(set: &RrSet) -> u16 {
    let is_even = set.rdata.windows(2).all(|pair| pair[0].len() == pair[1].len());
    let is_addresses = matches!(set.rtype, RrType::A | RrType::AAAA) && is_even;
    if is_addresses { u16::try_from(set.rdata.len()).unwrap_or(0) } else { 0 }
}

fn record_count((start, end): (Mark, Mark)) -> u16 {
    u16::try_from(end.record - start.record).unwrap_or(u16::MAX)
}

struct Builder<'a> {
    writer: Writer<'a>,
    /// Where the question ends.
    start: usize,
    ttls: SmallVec<[u32; 4]>,
}

impl<'a> Builder<'a> {
    fn new(question: &'a Question) -> Self {
        let writer = Writer::new(Some(question));
        Self { start: writer.out.len(), writer, ttls: SmallVec::new() }
    }

    fn data(&mut self, set: &'a RrSet) {
        set.rdata.iter().for_each(|rdata| self.record(set, set.rtype, rdata));
    }

    fn signatures(&mut self, set: &'a RrSet) {
        set.signatures.iter().for_each(|rdata| self.record(set, RrType::RRSIG, rdata));
    }

    fn record(&mut self, set: &'a RrSet, rtype: RrType, rdata: &'a [u8]) {
        let position = self.writer.record(&set.owner, rtype, set.ttl, rdata);
        self.ttls.push((position - self.start) as u32);
    }

    fn mark(&self) -> Mark {
        Mark { byte: (self.writer.out.len() - self.start) as u32, record: self.ttls.len() as u32 }
    }
}
