//! Asks the local copy of the root in place of its servers.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use pqdns_wire::{Name, Question, ServerId};

use crate::iterate::Lookup;
use crate::scrub::{Reply, Scrubber};
use crate::{Exchanged, Party};

/// Stands for the copy where a server must be named. No real server has it.
const COPY: IpAddr = IpAddr::V4(Ipv4Addr::UNSPECIFIED);

impl Lookup<'_> {
    /// `None` if the real servers must be asked, as they are when the copy's answer proved bogus.
    pub(crate) fn ask_local_root(self, zone: &Name, question: &Question) -> Option<Reply> {
        if !zone.is_root() || !self.avoid.is_empty() {
            return None;
        }
        let reply = self.recursor.read_local_root(question)?;
        self.recursor.observer.read_local_root(&Exchanged {
            zone,
            question,
            server: Party::Authority(COPY),
            transport: "memory",
            time: Duration::ZERO,
            reply: Ok((&reply, 0)),
        });
        Scrubber::new(&reply, zone, ServerId::Authority(COPY)).interpret(question).ok()
    }
}
