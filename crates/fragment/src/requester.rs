//! The requester's side of one exchange, whatever the method.

use pqdns_wire::WireError;

use crate::raw::Frame;
use crate::{Method, Mode, arrf, qbf};

/// Requests in flight at once. A socket's default buffer holds about 90 full replies.
pub(crate) const WINDOW: usize = 64;

/// Five times the fragments of the largest message, so duplicates never reach it.
const MAX_DATAGRAMS: usize = 512;

/// Why the replies of a peer cannot make up a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Inconsistent {
    #[error("a fragment is malformed")]
    Malformed,
    #[error("a fragment does not belong with the first")]
    Mismatch,
    #[error("a key or signature has the wrong length for its algorithm")]
    WrongLength,
    #[error("the fragments are too many or too large")]
    TooLarge,
    #[error("a fragment query was answered as an ordinary one")]
    NotSpoken,
}

/// What a datagram did for an exchange.
pub(crate) enum Progress {
    Nothing,
    Part,
    Done(Vec<u8>),
}

/// One query, and the fragments of its answer so far. It holds only bytes that it asked for and
/// got.
pub struct Reassembly {
    requester: Requester,
    id: [u8; 2],
    datagrams: usize,
    parts: usize,
}

enum Requester {
    Qbf(qbf::Requester),
    Arrf(arrf::Requester),
}

impl Reassembly {
    /// Starts on `query`, which has its final ID. `expected` is a guess at the answer's length.
    pub fn new(
        method: Method,
        mode: Mode,
        query: &[u8],
        expected: usize,
    ) -> Result<Self, WireError> {
        let frame = Frame::parse(query).filter(|frame| !frame.question.is_empty());
        let id = frame.ok_or(WireError::QuestionCount)?.id.to_be_bytes();
        let requester = match method {
            Method::Qbf => Requester::Qbf(qbf::Requester::new(query, mode, expected)),
            Method::Arrf => Requester::Arrf(arrf::Requester::new(query, mode)),
        };
        Ok(Self { requester, id, datagrams: 0, parts: 0 })
    }

    /// The datagrams to send now. If the first call gives none, the method cannot carry this query.
    pub fn requests(&mut self) -> Vec<Vec<u8>> {
        match &mut self.requester {
            Requester::Qbf(requester) => requester.requests(),
            Requester::Arrf(requester) => requester.requests(),
        }
    }

    /// The datagrams to send again, when what was asked for seems lost.
    pub fn repeats(&self) -> Vec<Vec<u8>> {
        match &self.requester {
            Requester::Qbf(requester) => requester.repeats(),
            Requester::Arrf(requester) => requester.repeats(),
        }
    }

    /// Takes a datagram from the peer, and returns the answer once it is whole. An answer that has
    /// TC could not be split, and must be fetched over TCP. What was not asked for is passed over.
    pub fn receive(&mut self, datagram: &[u8]) -> Result<Option<Vec<u8>>, Inconsistent> {
        if !datagram.starts_with(&self.id) {
            return Ok(None);
        }
        self.datagrams += 1;
        if self.datagrams > MAX_DATAGRAMS {
            return Err(Inconsistent::TooLarge);
        }
        let progress = match &mut self.requester {
            Requester::Qbf(requester) => requester.receive(datagram),
            Requester::Arrf(requester) => requester.receive(datagram),
        }?;
        self.parts += usize::from(!matches!(progress, Progress::Nothing));
        Ok(if let Progress::Done(answer) = progress { Some(answer) } else { None })
    }

    /// How many datagrams have brought something new.
    pub fn parts(&self) -> usize {
        self.parts
    }
}
