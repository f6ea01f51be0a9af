//! The responder's side of one exchange, whatever the method.

use std::borrow::Cow;

use pqdns_wire::{Flags, Message, Query, RrType};

use crate::raw::{Frame, RawRecord};
use crate::{Method, arrf, qbf};

/// A datagram from a peer that speaks one of the methods.
pub struct Request<'a> {
    datagram: &'a [u8],
    /// The ordinary query behind it. A request for ARRF fragments does not say.
    query: Option<Cow<'a, [u8]>>,
    /// The QBF fragment that it asks for.
    number: usize,
    method: Method,
    limit: usize,
}

impl<'a> Request<'a> {
    /// `None` for a datagram that must be treated as if it came from anyone: one that is not a
    /// query, or that has more records than OPT, since splitting would break a TSIG.
    pub fn parse(method: Method, datagram: &'a [u8]) -> Option<Self> {
        if method == Method::Arrf && arrf::is_request(datagram) {
            return Some(Self { datagram, query: None, number: 0, method, limit: 0 });
        }
        let limit = Query::parse(datagram).ok()?.udp_limit();
        let frame = Frame::parse(datagram)?;
        let is_opt = |_, cursor: &mut _| RawRecord::read(cursor).filter(|r| r.rtype == RrType::OPT);
        frame.read_all(is_opt)?;
        let (number, query) = match qbf::unnumbered(frame.question) {
            Some((number, question)) if method == Method::Qbf => {
                (number, Frame { question: &question, ..frame }.to_bytes().into())
            }
            _ => (1, datagram.into()),
        };
        Some(Self { datagram, query: Some(query), number, method, limit })
    }

    /// The query whose whole answer [`Self::split`] needs. With none, the request can be served
    /// only from an earlier [`Split`].
    pub fn query(&self) -> Option<&[u8]> {
        self.query.as_deref()
    }

    /// What the requests of one exchange have in common, beside their source.
    pub fn exchange(&self) -> &[u8] {
        match (self.method, self.query()) {
            (Method::Qbf, Some(query)) => query,
            _ => &self.datagram[..2],
        }
    }

    /// Prepares the replies for `answer`. `tag` should be random: ARRF numbers its records from it.
    pub fn split(&self, answer: Vec<u8>, tag: u16) -> Split {
        let form = match self.method {
            _ if answer.len() <= self.limit => Some(Form::Single(answer.clone())),
            Method::Qbf => qbf::split(&answer, self.limit).map(Form::Qbf),
            Method::Arrf => arrf::MappedAnswer::new(&answer, self.limit, tag).map(Form::Arrf),
        };
        Split {
            query: self.query().unwrap_or_default().to_vec(),
            form: form.unwrap_or_else(|| Form::Single(truncated(&answer))),
        }
    }
}

/// One answer, ready for every request of its exchange. No reply exceeds the query's size limit.
pub struct Split {
    query: Vec<u8>,
    form: Form,
}

enum Form {
    /// It fits, or it cannot be split and says so with TC.
    Single(Vec<u8>),
    Qbf(Vec<Vec<u8>>),
    Arrf(arrf::MappedAnswer),
}

impl Split {
    /// Whether `request` is about this answer, and not a new query under an old ID.
    pub fn serves(&self, request: &Request) -> bool {
        request.query().is_none_or(|query| query == self.query)
    }

    /// Whether there are fragments, for which it must be kept.
    pub fn has_fragments(&self) -> bool {
        !matches!(self.form, Form::Single(_))
    }

    /// The datagrams that answer `request`.
    pub fn replies(&self, request: &Request) -> Vec<Vec<u8>> {
        match &self.form {
            Form::Single(reply) => request.query().map(|_| reply.clone()).into_iter().collect(),
            Form::Qbf(fragments) => {
                let fragment = fragments.get(request.number.wrapping_sub(1)).cloned();
                fragment.or_else(|| qbf::end_mark(request.datagram)).into_iter().collect()
            }
            Form::Arrf(mapped) if request.query.is_some() => vec![mapped.map().to_vec()],
            Form::Arrf(mapped) => mapped.replies(request.datagram),
        }
    }

    /// Roughly the heap bytes that it holds.
    pub fn weight(&self) -> usize {
        self.query.len()
            + match &self.form {
                Form::Single(reply) => reply.len(),
                Form::Qbf(fragments) => fragments.iter().map(|bytes| bytes.len() + 48).sum(),
                Form::Arrf(mapped) => mapped.weight(),
            }
    }
}

/// `answer` without its records.
fn truncated(answer: &[u8]) -> Vec<u8> {
    let flags = Flags::of(answer) | Flags::TC;
    // With TC, the parser needs only the header and the question to be sound.
    let mut marked = answer.to_vec();
    flags.write_to(&mut marked);
    let mut message = Message::parse(&marked).unwrap_or_default();
    message.edns.iter_mut().for_each(|edns| edns.errors.clear());
    let bare = message.to_bytes();
    match (Frame::parse(&bare), Frame::parse(answer)) {
        (Some(bare), Some(Frame { question, .. })) => Frame { question, ..bare }.to_bytes(),
        _ => bare,
    }
}
