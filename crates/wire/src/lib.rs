//! DNS on the wire: names, records, messages and EDNS.
//!
//! RDATA stays raw bytes, so a record that we do not understand passes through unchanged.
//! [`Query`] and [`FinishedAnswer`] make up the hit path and never allocate while answering.

mod answer;
mod codes;
mod compat;
mod dialect;
mod edns;
mod exposure;
mod grade;
mod message;
mod name;
mod query;
mod rdata;
mod reader;
mod record;
mod step;
mod tail;
pub mod text;
mod writer;

pub use answer::{FinishedAnswer, Sections};
pub use codes::{CLASS_IN, Flags, Rcode, RrType};
pub use compat::text_file;
pub use edns::{Edns, ExtendedError, InfoCode, UDP_PAYLOAD};
pub use exposure::Exposure;
pub use grade::Grade;
pub use message::{Message, Question, echo_case, is_reply_to, reply_lifetime};
pub use name::{Name, NameError};
pub use query::{Query, QuestionKey, Rejected, ReplyHead, pad_query};
pub use reader::{WireError, encoded_name_len};
pub use record::{Rdata, Record, RrSet};
pub use step::{Content, ServerId, Step};
pub use tail::{LastRecord, pad_reply};

/// Bytes in a message header.
pub const HEADER_LEN: usize = 12;

/// The largest message that a stream transport can frame.
pub const MAX_MESSAGE_LEN: usize = u16::MAX as usize;
