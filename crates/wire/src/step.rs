//! What the recursor hands to the validator. Neither can see the other, so it is defined here.

use std::net::IpAddr;

use crate::{Name, Question, RrSet};

/// What one server said about one name, scrubbed but not validated.
///
/// An answer is a run of steps: aliases, then records or a denial.
#[derive(Clone, Debug)]
pub struct Step {
    /// The name and type that this step speaks of.
    pub question: Question,
    /// What is there.
    pub content: Content,
    /// The SOA, NSEC and NSEC3 sets that came with it.
    pub authority: Vec<RrSet>,
    /// The zone for which the server was asked. The data may be of a zone below it.
    pub zone: Name,
    /// The server, so that a retry can go elsewhere.
    pub server: Option<ServerId>,
}

/// Who gave an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerId {
    /// A name server.
    Authority(IpAddr),
    /// An upstream resolver, by its place in its forward rule.
    Upstream(usize),
}

/// What a name holds for a type.
#[derive(Clone, Debug)]
pub enum Content {
    /// The records asked for: one set, or several for ANY.
    Records(Vec<RrSet>),
    /// A CNAME, or a DNAME above the name.
    Alias {
        /// The CNAME or DNAME set, of one record.
        set: RrSet,
        /// Where it leads. `None` if a DNAME would make the name too long.
        target: Option<Name>,
    },
    /// The name exists, without that type.
    NoData,
    /// The name does not exist.
    NxDomain,
}

impl Step {
    /// The sets of the answer section.
    pub fn sets(&self) -> &[RrSet] {
        match &self.content {
            Content::Records(sets) => sets,
            Content::Alias { set, .. } => std::slice::from_ref(set),
            Content::NoData | Content::NxDomain => &[],
        }
    }

    /// The lowest TTL of any set, or `None` if there is no set.
    pub fn ttl(&self) -> Option<u32> {
        self.sets().iter().chain(&self.authority).map(|set| set.ttl).min()
    }

    /// Replaces each TTL by `change` of it.
    pub fn map_ttls(&mut self, change: impl Fn(u32) -> u32) {
        let sets = match &mut self.content {
            Content::Records(sets) => sets.as_mut_slice(),
            Content::Alias { set, .. } => std::slice::from_mut(set),
            Content::NoData | Content::NxDomain => &mut [],
        };
        sets.iter_mut().chain(&mut self.authority).for_each(|set| set.ttl = change(set.ttl));
    }
}
