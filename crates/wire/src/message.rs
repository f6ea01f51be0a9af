//! Whole messages, parsed into owned records. Misses use these; hits never do.

use std::fmt;

use crate::edns::{COOKIE, Opt, OptWriter};
use crate::name::uncompressed_len;
use crate::reader::{Reader, WireError};
use crate::writer::{Writer, header};
use crate::{CLASS_IN, Edns, Flags, HEADER_LEN, Name, QuestionKey, Rcode, Record, RrType, rdata};

/// A name and a type, in the Internet class.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Question {
    /// The name asked about.
    pub name: Name,
    /// The type asked for.
    pub rtype: RrType,
}

impl Question {
    /// The question whose [`Self::key`] this is.
    pub fn from_key(key: &[u8]) -> Option<Self> {
        let (name, rest) = Name::split_from(key)?;
        Some(Self::new(name, RrType(u16::from_be_bytes(*rest.first_chunk()?))))
    }

    /// The question for `rtype` at `name`.
    pub fn new(name: Name, rtype: RrType) -> Self {
        Self { name, rtype }
    }

    /// The key under which stores keep this question.
    pub fn key(&self) -> QuestionKey {
        QuestionKey::new(self.name.as_wire(), self.rtype)
    }

    /// The lowest name that can be the apex of the zone which holds the answer.
    /// A DS lies on the parent's side of a cut (RFC 4035 section 3.1.4.1).
    pub fn authority_name(&self) -> Name {
        let parent = self.name.parent().filter(|_| self.rtype == RrType::DS);
        parent.unwrap_or_else(|| self.name.clone())
    }
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.rtype)
    }
}

/// A DNS message. Records of other classes than Internet are left out when it is parsed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    /// Pairs a reply with its query.
    pub id: u16,
    /// The header's flags and opcode.
    pub flags: Flags,
    /// The response code.
    pub rcode: Rcode,
    /// Absent from some error replies.
    pub question: Option<Question>,
    /// The answer section.
    pub answer: Vec<Record>,
    /// The authority section.
    pub authority: Vec<Record>,
    /// The additional section, without OPT.
    pub additional: Vec<Record>,
    /// The OPT record.
    pub edns: Option<Edns>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Strictness {
    Strict,
    Forgiving,
}

impl Message {
    /// A query with ID zero.
    pub fn query(question: Question, flags: Flags, edns: Option<Edns>) -> Self {
        Self { flags, question: Some(question), edns, ..Self::default() }
    }

    /// A reply to this query, without records.
    pub fn reply(&self, rcode: Rcode) -> Self {
        Self {
            id: self.id,
            flags: Flags::QR | self.flags & Flags::RD,
            rcode,
            question: self.question.clone(),
            edns: self.edns.as_ref().map(|edns| Edns::new(edns.dnssec_ok)),
            ..Self::default()
        }
    }

    /// Parses a message. Bytes after the last record are ignored, and so are the records of a
    /// truncated message, which must never be used (RFC 2181 section 9).
    pub fn parse(bytes: &[u8]) -> Result<Self, WireError> {
        Self::parse_with(bytes, Strictness::Strict)
    }

    /// The same for another server's reply, in which two faults are forgiven that leave its meaning
    /// clear: an additional section that is damaged or shorter than its count, and an OPT record
    /// that is counted in an earlier section.
    pub fn parse_reply(bytes: &[u8]) -> Result<Self, WireError> {
        Self::parse_with(bytes, Strictness::Forgiving)
    }

    fn parse_with(bytes: &[u8], strictness: Strictness) -> Result<Self, WireError> {
        let mut reader = Reader::new(bytes);
        let mut scratch = Vec::with_capacity(256);
        let id = reader.u16()?;
        let word = reader.u16()?;
        let flags = Flags(word & !0xf);
        let rcode = Rcode(word & 0xf);
        let mut message = Self { id, flags, rcode, ..Self::default() };
        let questions = reader.u16()?;
        let counts = [reader.u16()?, reader.u16()?, reader.u16()?];
        if questions > 1 {
            return Err(WireError::QuestionCount);
        }
        if questions == 1 {
            let question = Question::new(reader.name(&mut scratch)?, RrType(reader.u16()?));
            message.question = (reader.u16()? == CLASS_IN).then_some(question);
        }
        let parsed = message.parse_sections(&mut reader, counts, strictness, &mut scratch);
        if !flags.has(Flags::TC) {
            return parsed.map(|()| message);
        }
        Ok(Self { answer: Vec::new(), authority: Vec::new(), additional: Vec::new(), ..message })
    }

    fn parse_sections(
        &mut self,
        reader: &mut Reader,
        [answers, authorities, additionals]: [u16; 3],
        strictness: Strictness,
        scratch: &mut Vec<u8>,
    ) -> Result<(), WireError> {
        let is_forgiving = strictness == Strictness::Forgiving;
        // If it is counted as additional and stands earlier, the other records are out of place
        // too.
        let takes_opt = is_forgiving && additionals == 0;
        for _ in 0..answers {
            let record = self.parse_record(reader, takes_opt, scratch)?;
            self.answer.extend(record);
        }
        for _ in 0..authorities {
            let record = self.parse_record(reader, takes_opt, scratch)?;
            self.authority.extend(record);
        }
        // An OPT record holds a part of the code, so without it an error could pass for a denial.
        let has_data = !self.answer.is_empty() || !self.authority.is_empty();
        for _ in 0..additionals {
            match self.parse_record(reader, true, scratch) {
                Ok(record) => self.additional.extend(record),
                Err(_) if is_forgiving && (has_data || self.edns.is_some()) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// `None` for the OPT record, which it keeps, and for a record that is left out.
    fn parse_record(
        &mut self,
        reader: &mut Reader,
        takes_opt: bool,
        scratch: &mut Vec<u8>,
    ) -> Result<Option<Record>, WireError> {
        let owner = reader.name(scratch)?;
        let rtype = RrType(reader.u16()?);
        let class = reader.u16()?;
        let ttl = reader.u32()?;
        let data = reader.sized()?;
        if rtype == RrType::OPT {
            if !takes_opt || self.edns.is_some() || !owner.is_root() {
                return Err(WireError::BadOpt);
            }
            let opt = Opt::new(class, ttl, data.rest())?;
            self.rcode.0 |= opt.upper_rcode();
            self.edns = Some(opt.to_edns());
        }
        if class != CLASS_IN || rtype == RrType::OPT || rtype.is_meta() {
            return Ok(None);
        }
        scratch.clear();
        rdata::expand(rtype, data, scratch)?;
        Ok(Some(Record { owner, rtype, ttl, rdata: scratch.as_slice().into() }))
    }

    /// The compressed wire form.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.write(Writer::new(self.question.as_ref()))
    }

    /// The wire form with pointers only into the question, so that its records can be cut and
    /// moved.
    pub fn to_movable_bytes(&self) -> Vec<u8> {
        let mut writer = Writer::new(self.question.as_ref());
        writer.freeze_targets();
        self.write(writer)
    }

    /// The records of all three sections.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.answer.iter().chain(&self.authority).chain(&self.additional)
    }

    fn write<'a>(&'a self, mut writer: Writer<'a>) -> Vec<u8> {
        for record in self.records() {
            writer.record(&record.owner, record.rtype, record.ttl, &record.rdata);
        }
        let mut out = writer.out;
        if let Some(edns) = &self.edns {
            let mut options = OptWriter::start(&mut out, edns.payload, self.rcode, edns.dnssec_ok);
            if !edns.cookie.is_empty() {
                options.option(COOKIE, edns.cookie.len()).copy_from_slice(&edns.cookie);
            }
            edns.errors.iter().for_each(|error| options.error(error.code, &error.text));
        }
        out[..HEADER_LEN].copy_from_slice(&header([
            self.id,
            self.flags.word_with(self.rcode),
            self.question.is_some().into(),
            self.answer.len() as u16,
            self.authority.len() as u16,
            (self.additional.len() + usize::from(self.edns.is_some())) as u16,
        ]));
        out
    }

    /// The wire form for a reply to `query` over UDP: whole if it fits, and otherwise truncated.
    pub fn to_datagram(&self, query: &Self) -> Vec<u8> {
        let bytes = self.to_bytes();
        if bytes.len() <= crate::query::udp_limit(query.edns.as_ref().map(|edns| edns.payload)) {
            return bytes;
        }
        Self { flags: self.flags | Flags::TC, ..query.reply(self.rcode) }.to_bytes()
    }
}

/// Whether `reply` has the ID and the question of `query` (RFC 5452 section 9.1). Old servers leave
/// the question out of errors and truncated replies, which carry no data to forge.
pub fn is_reply_to(reply: &[u8], query: &[u8]) -> bool {
    let (Some((header, body)), Some(asked)) =
        (reply.split_first_chunk::<HEADER_LEN>(), query.get(HEADER_LEN..))
    else {
        return false;
    };
    let word = u16::from_be_bytes([header[2], header[3]]);
    let same_question = || {
        let name_len = uncompressed_len(asked)?;
        let (name, type_and_class) = body.get(..name_len + 4)?.split_at(name_len);
        Some(
            name.eq_ignore_ascii_case(&asked[..name_len])
                && asked[name_len..].starts_with(type_and_class),
        )
    };
    let carries_nothing = Flags(word).has(Flags::TC)
        || matches!(
            Rcode(word & 0xf),
            Rcode::FORMERR | Rcode::SERVFAIL | Rcode::NOTIMP | Rcode::REFUSED
        );
    header[..2] == query[..2]
        && Flags(word) & (Flags::QR | Flags::OPCODE) == Flags::QR
        && if header[4..6] == [0, 0] { carries_nothing } else { same_question() == Some(true) }
}

/// Gives the question of `reply` the letter case that it has in `query`, as a server should.
pub fn echo_case(query: &[u8], reply: &mut [u8]) {
    let name = query.get(HEADER_LEN..).and_then(|rest| rest.get(..uncompressed_len(rest)?));
    if let Some(name) = name
        && let Some(echo) = reply.get_mut(HEADER_LEN..HEADER_LEN + name.len())
        && echo.eq_ignore_ascii_case(name)
    {
        echo.copy_from_slice(name);
    }
}

/// The seconds for which an HTTP cache may keep one of our replies (RFC 8484 section 5.1).
pub fn reply_lifetime(reply: &[u8]) -> u32 {
    let lowest_ttl = || {
        let mut reader = Reader::new(reply);
        let [_, _, _, answers, authorities, _] = [(); 6].map(|()| reader.u16().unwrap_or(0));
        reader.skip_name().and_then(|()| reader.take(4)).ok()?;
        let mut ttl = || {
            reader
                .skip_name()
                .and_then(|()| reader.take(4))
                .and_then(|_| Ok((reader.u32()?, reader.sized()?)))
        };
        (0..u32::from(answers) + u32::from(authorities))
            .map(|_| ttl().map_or(0, |(ttl, _)| ttl))
            .min()
    };
    lowest_ttl().unwrap_or(0)
}
