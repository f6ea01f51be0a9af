//! Who asks, and what is decided about the question.

use std::net::IpAddr;
use std::sync::Arc;

use pqdns_cache::Answer;
use pqdns_metrics::Source;
use pqdns_wire::{Flags, Name, Query};

use crate::Pause;
use crate::block::Effect;

/// What matters of a client.
#[derive(Clone, Copy, Debug)]
pub struct Asker {
    pub(crate) address: IpAddr,
    pub(crate) group_choice: GroupChoice,
    pub(crate) is_paused: bool,
    pub(crate) wants_recursion: bool,
    /// It set DO and CD, so it validates for itself (RFC 6147 section 5.5).
    pub(crate) validates: bool,
}

/// Whose lists apply.
#[derive(Clone, Copy, Debug)]
pub(crate) enum GroupChoice {
    ByAddress,
    NoGroup,
    Group(usize),
}

impl Asker {
    /// One that asks as most devices do: for recursion, and without validating.
    pub fn new(address: IpAddr, pause: &Pause) -> Self {
        Self {
            address,
            group_choice: GroupChoice::ByAddress,
            is_paused: !pause.left().is_zero(),
            wants_recursion: true,
            validates: false,
        }
    }

    /// The same, with the flags of `query`.
    pub fn sending(self, query: &Query) -> Self {
        Self {
            wants_recursion: query.flags().has(Flags::RD),
            validates: query.dnssec_ok() && query.flags().has(Flags::CD),
            ..self
        }
    }
}

/// What one client is shown for one question, and why.
#[derive(Debug)]
#[non_exhaustive]
pub struct Decision {
    /// What happens.
    pub verdict: Verdict,
    /// The rule of a list that matches. During a pause, one that blocks has no effect.
    pub rule: Option<Rule>,
    /// What the client gets in place of the resolver's answer.
    pub answer: Option<Answer>,
}

/// The kinds of [`Decision`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The client gets the resolver's answer.
    Pass,
    /// The name is answered here.
    Local,
    /// The client wants no recursion. The cache would show it what the others have asked.
    NoRecursion,
    /// A list withholds the name, or one that its aliases lead to.
    Blocked,
    /// The answer's private addresses are removed.
    Rebinding,
    /// The answer must be made from that to another question.
    Dns64,
}

/// A rule of a list, as it applies to one question.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rule {
    /// What it does.
    pub effect: Effect,
    /// The name that it matches, which may be the target of an alias.
    pub name: Name,
    /// The label of its list.
    pub list: Arc<str>,
    /// The group that has the list. Empty for clients that are in none.
    pub group: String,
    pub(crate) needs_nxdomain: bool,
}

impl Decision {
    pub(crate) fn new(verdict: Verdict) -> Self {
        Self { verdict, rule: None, answer: None }
    }

    pub(crate) fn answering(verdict: Verdict, answer: Answer) -> Self {
        Self { answer: Some(answer), ..Self::new(verdict) }
    }

    /// How the reply that shows `answer` is counted, if not as a plain hit or miss.
    pub fn source(&self, answer: &Answer) -> Option<Source> {
        match self.verdict {
            Verdict::Local | Verdict::NoRecursion => Some(Source::Local),
            Verdict::Blocked | Verdict::Rebinding => Some(Source::Blocked),
            Verdict::Pass | Verdict::Dns64 => unusual_source(answer),
        }
    }
}

/// For an answer of the resolver's that is stale, or that an upstream has blocked.
pub(crate) fn unusual_source(answer: &Answer) -> Option<Source> {
    if answer.is_stale() {
        return Some(Source::Stale);
    }
    answer.reason().is_some_and(|reason| reason.code.is_block()).then_some(Source::Blocked)
}
