//! Tells of each exchange with another server, for metrics and traces.

use std::fmt::Display;
use std::net::IpAddr;
use std::time::Duration;

use pqdns_metrics::UpstreamCounters;
use pqdns_wire::{Exposure, Flags, Message, Name, Question, Rcode};

/// Is told of each exchange that ends. One with an upstream that is given up for another is left
/// out.
pub trait Observer: Send + Sync {
    /// Must not block.
    fn exchanged(&self, exchange: &Exchanged);

    /// Is told of each query for `zone` that leaves this host, whatever comes of it.
    fn sent(&self, _zone: &Name, _exposure: Exposure) {}

    /// Is told of each reply that the local copy of the root gives in a server's place.
    fn read_local_root(&self, _exchange: &Exchanged) {}

    /// Is told when [interception](crate::Recursor::is_intercepted) begins or ends.
    fn interception_changed(&self, _is_intercepted: bool) {}
}

/// One query to another server.
pub struct Exchanged<'a> {
    /// The zone for which the server was asked.
    pub zone: &'a Name,
    /// What it was asked.
    pub question: &'a Question,
    /// Who was asked.
    pub server: Party<'a>,
    /// How.
    pub transport: &'static str,
    /// Until the reply or the failure.
    pub time: Duration,
    /// The reply and its length, or why there is none.
    pub reply: Result<(&'a Message, usize), &'a dyn Display>,
}

/// Another server.
#[derive(Clone, Copy)]
pub enum Party<'a> {
    /// A name server.
    Authority(IpAddr),
    /// An upstream, as the configuration names it.
    Upstream(&'a str),
}

impl Observer for UpstreamCounters {
    fn exchanged(&self, Exchanged { server, transport, time, reply, .. }: &Exchanged) {
        let upstream = match server {
            Party::Authority(_) => "authoritative",
            Party::Upstream(name) => name,
        };
        let result = match reply {
            Ok((reply, _)) if reply.flags.has(Flags::TC) => "truncated",
            Ok((Message { rcode: Rcode::NOERROR | Rcode::NXDOMAIN, .. }, _)) => "ok",
            Ok(_) => "error",
            Err(_) => "no_reply",
        };
        self.record(upstream, transport, result, reply.is_ok().then_some(*time));
    }

    fn sent(&self, zone: &Name, exposure: Exposure) {
        self.count_sent(zone, exposure);
    }

    fn interception_changed(&self, is_intercepted: bool) {
        if is_intercepted {
            tracing::warn!(
                "port 53 is intercepted: another resolver answers in the name servers' place, so \
                 questions now go through it. A forward rule to an encrypted upstream avoids it"
            );
        } else {
            tracing::info!("port 53 is no longer intercepted");
        }
    }
}
