//! Carries a DNS answer that is too large for one datagram in several, by QBF or by ARRF, in the
//! formats of their reference daemons. docs/large-answers.md describes both.
//!
//! There is no I/O and no clock here. A [`Reassembly`] says what to send and takes what arrives,
//! and a [`Split`] gives the replies to each [`Request`].
//!
//! # Example
//!
//! An answer with two ML-DSA-44 keys crosses in datagrams of at most 1232 bytes. Over a real
//! network the requester also keeps a timer, and sends [`Reassembly::repeats`] when that runs out.
//!
//! ```
//! use pqdns_fragment::{Method, Mode, Reassembly, Request};
//! # use pqdns_wire::{Edns, Flags, Message, Name, Question, Rcode, Record, RrType};
//! # let zone: Name = "example.org".parse()?;
//! # let question = Question::new(zone.clone(), RrType::DNSKEY);
//! # let message = Message::query(question, Flags::NONE, Some(Edns::new(true)));
//! # let key = |fill: u8| {
//! #     let rdata = [&[1, 1, 3, 18][..], &[fill; 1312]].concat();
//! #     Record { owner: zone.clone(), rtype: RrType::DNSKEY, ttl: 3600, rdata: rdata.into() }
//! # };
//! # let query = message.to_bytes();
//! # let answer = Message { answer: vec![key(1), key(2)], ..message.reply(Rcode::NOERROR) }.to_bytes();
//!
//! // `query` and `answer` are ordinary DNS messages, as bytes.
//! assert!(answer.len() > 2600);
//!
//! // The responder splits the answer once, and keeps it for the requests that follow.
//! let first = Request::parse(Method::Arrf, &query).ok_or("not a query")?;
//! let split = first.split(answer.clone(), rand::random());
//!
//! // The requester learns from the first reply what is missing, and then asks for all of it.
//! let expected_len = 0;
//! let mut reassembly = Reassembly::new(Method::Arrf, Mode::Parallel, &query, expected_len)?;
//! let mut joined = None;
//! for _round_trip in 0..2 {
//!     for datagram in reassembly.requests() {
//!         let request = Request::parse(Method::Arrf, &datagram).ok_or("not a request")?;
//!         for reply in split.replies(&request) {
//!             assert!(reply.len() <= 1232);
//!             if let Some(whole) = reassembly.receive(&reply)? {
//!                 joined = Some(whole);
//!             }
//!         }
//!     }
//! }
//! assert_eq!(joined, Some(answer));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arrf;
mod method;
mod qbf;
mod raw;
mod requester;
mod responder;

pub use method::{Method, Mode};
pub use requester::{Inconsistent, Reassembly};
pub use responder::{Request, Split};
