//! What is remembered of how one server must be asked.

use std::time::Duration;

use tokio::time::Instant;

use super::cookies::Jar;

/// For how long a server gets the plainer form that it has shown to need.
const PLAIN_TIME: Duration = Duration::from_secs(900);

/// For how long a server is asked over TCP first, once UDP was forged or lost.
const TCP_TIME: Duration = Duration::from_secs(300);

/// A server earns back one second opinion after this long without any.
const OPINION_TIME: Duration = Duration::from_secs(10);

/// The parts of a query that some servers cannot take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Form {
    pub(crate) edns: bool,
    pub(crate) cookie: bool,
    pub(crate) mixed_case: bool,
}

impl Form {
    pub(super) const FULL: Self = Self { edns: true, cookie: true, mixed_case: true };

    /// Without the parts that only serve against forgers.
    pub(super) fn plain(self) -> Self {
        Self { cookie: false, mixed_case: false, ..self }
    }

    /// The parts that both have.
    pub(super) fn and(self, other: Self) -> Self {
        Self {
            edns: self.edns && other.edns,
            cookie: self.cookie && other.cookie,
            mixed_case: self.mixed_case && other.mixed_case,
        }
    }

    fn has_all_of(self, other: Self) -> bool {
        self.and(other) == other
    }

    /// Every part but those that `usual` has and this one lacks.
    fn without_losses_from(self, usual: Self) -> Self {
        Self {
            edns: self.edns || !usual.edns,
            cookie: self.cookie || !usual.cookie,
            mixed_case: self.mixed_case || !usual.mixed_case,
        }
    }
}

/// An exchange that ended in a plainer form than usual.
#[derive(Clone, Copy)]
struct Evidence {
    form: Form,
    /// Whether the usual form has been sent since.
    is_retested: bool,
}

/// A load balancer may match its own names by case, and pass other types to a sound server. So an
/// address shows more than any other record.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Found {
    #[default]
    Nothing,
    OtherRecords,
    Address,
}

/// One server's cookie, and the faults that it has shown.
#[derive(Default)]
pub(crate) struct Quirks {
    pub(crate) jar: Jar,
    /// The form that it needs, and until when that is believed.
    needed: Option<(Form, Instant)>,
    needed_once: Option<Evidence>,
    /// The fullest form that it has answered.
    heard: Option<Form>,
    /// What it has found for a name in mixed case.
    pub(super) found_in_mixed_case: Found,
    wasted_opinions: u8,
    last_opinion: Option<Instant>,
    tcp_until: Option<Instant>,
    /// Whether its last query over TCP failed or was late.
    pub(crate) lacks_tcp: bool,
}

impl Quirks {
    pub(super) fn form(&self) -> Form {
        match self.needed {
            Some((form, until)) if Instant::now() < until => form,
            _ => Form::FULL,
        }
    }

    /// Whether it has answered a query with all that `form` has.
    pub(super) fn hears(&self, form: Form) -> bool {
        self.heard.is_some_and(|heard| heard.has_all_of(form))
    }

    /// Notes that a query goes out in its usual form.
    pub(super) fn try_usual_form(&mut self) {
        self.needed_once.iter_mut().for_each(|evidence| evidence.is_retested = true);
    }

    pub(super) fn note_found(&mut self, found: Found) {
        self.found_in_mixed_case = self.found_in_mixed_case.max(found);
    }

    pub(super) fn note_heard(&mut self, form: Form) {
        self.heard = self.heard.filter(|heard| heard.has_all_of(form)).or(Some(form));
    }

    /// Notes an exchange that began in `usual` and worked in `form`. One can be the work of a
    /// forged packet, and several at once that of a moment's outage. So unless it `is_certain`,
    /// it is believed only when the usual form has been tried again, and has failed in the same
    /// way.
    pub(super) fn worked(&mut self, usual: Form, form: Form, is_certain: bool) {
        if form == usual {
            self.needed_once = None;
            self.needed.take_if(|(needed, _)| !needed.has_all_of(form));
            return;
        }
        let needed = form.without_losses_from(usual);
        let earlier = self.needed_once.filter(|evidence| evidence.form == needed);
        if is_certain || earlier.is_some_and(|evidence| evidence.is_retested) {
            self.needed = Some((self.form().and(needed), Instant::now() + PLAIN_TIME));
            self.needed_once = None;
        } else {
            self.needed_once = Some(Evidence { form: needed, is_retested: false });
        }
    }

    /// Whether fewer than `most` second opinions were wasted lately. If so, counts one more.
    pub(super) fn claim_opinion(&mut self, most: u8) -> bool {
        let idle = self.last_opinion.map_or(Duration::ZERO, |last| last.elapsed());
        let earned = u8::try_from(idle.as_secs() / OPINION_TIME.as_secs()).unwrap_or(u8::MAX);
        let wasted = self.wasted_opinions.saturating_sub(earned);
        if wasted >= most {
            return false;
        }
        self.wasted_opinions = wasted + 1;
        self.last_opinion = Some(Instant::now());
        true
    }

    pub(super) fn opinion_helped(&mut self) {
        self.wasted_opinions = 0;
    }

    pub(super) fn prefers_tcp(&self) -> bool {
        self.tcp_until.is_some_and(|until| Instant::now() < until)
    }

    /// TCP is no weaker than UDP, so one exchange is enough for this.
    pub(super) fn prefer_tcp(&mut self) {
        self.tcp_until = Some(Instant::now() + TCP_TIME);
    }
}
