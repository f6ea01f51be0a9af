//! Served queries, packed into buffers that never grow.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use pqdns_metrics::Source;
use pqdns_wire::{Exposure, Grade, Rcode};

/// One query and its reply.
#[derive(Clone, Copy)]
pub struct Served<'a> {
    /// What has a fixed size.
    pub facts: Facts,
    /// The question's key. It is empty if the query was malformed.
    pub key: &'a [u8],
    /// The text of the Extended DNS Error, if any.
    pub reason: &'a [u8],
    /// The query on the wire.
    pub request: &'a [u8],
    /// The reply on the wire.
    pub reply: &'a [u8],
}

/// The part of [`Served`] that has a fixed size.
#[derive(Clone, Copy)]
pub struct Facts {
    /// When the query was read.
    pub read_at: Instant,
    /// How long it waited for other servers.
    pub waited: Duration,
    /// Who sent it. `None` once it is hidden.
    pub client: Option<SocketAddr>,
    /// Whether its connection had a post-quantum key exchange.
    pub post_quantum: bool,
    /// The reply's code.
    pub rcode: Rcode,
    /// How well the answer is protected.
    pub grade: Option<Grade>,
    /// Where the answer came from.
    pub source: Source,
}

/// A query as a batch gives it back.
pub(crate) struct Noted<'a> {
    pub(crate) served: Served<'a>,
    pub(crate) server_hop: Option<Exposure>,
}

#[derive(Clone)]
struct Head {
    facts: Facts,
    server_hop: Option<Exposure>,
    /// Those of the four parts in `bytes`.
    lengths: [u32; 4],
}

#[derive(Clone, Default)]
pub(crate) struct Batch {
    heads: Vec<Head>,
    bytes: Vec<u8>,
}

impl Batch {
    /// The system gives it memory only as it fills.
    pub(crate) fn with_room(queries: usize, bytes: usize) -> Self {
        Self { heads: Vec::with_capacity(queries), bytes: Vec::with_capacity(bytes) }
    }

    /// `false` if there is no room.
    #[inline]
    pub(crate) fn push(&mut self, served: &Served, server_hop: Option<Exposure>) -> bool {
        let parts = [served.key, served.reason, served.request, served.reply];
        let len: usize = parts.iter().map(|part| part.len()).sum();
        let fits = self.heads.len() < self.heads.capacity()
            && len <= self.bytes.capacity() - self.bytes.len();
        if fits {
            let lengths = parts.map(|part| part.len() as u32);
            self.heads.push(Head { facts: served.facts, server_hop, lengths });
            parts
                .into_iter()
                .filter(|part| !part.is_empty())
                .for_each(|part| self.bytes.extend_from_slice(part));
        }
        fits
    }

    pub(crate) fn len(&self) -> usize {
        self.heads.len()
    }

    pub(crate) fn clear(&mut self) {
        self.heads.clear();
        self.bytes.clear();
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Noted<'_>> {
        let mut rest = &self.bytes[..];
        self.heads.iter().map(move |&Head { facts, server_hop, lengths }| {
            let [key, reason, request, reply] =
                lengths.map(|len| rest.split_off(..len as usize).unwrap_or_default());
            Noted { served: Served { facts, key, reason, request, reply }, server_hop }
        })
    }
}
