//! What is remembered of how one server must be asked.

use std::time::Duration;

use tokio::time::Instant;

use super::cookies::Jar;

/// For how long a server gets the plainer form that it has shown to need.
const PLAIN_TIME: Duration = Duration::from_secs(900);

/// For how long a server is asked over TCP first, once UDP was forged or lost.
const TCP_TIME: Duration = Duration::from_secs(300);

/// The second opinions that a server may waste. It earns one back after each [`OPINION_TIME`].
pub(super) const MAX_WASTED_OPINIONS: u8 = 8;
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

    /// Every part but those that `usual` has and this one lacks.
    fn without_losses_from(self, usual: Self) -> Self {
        Self {
            edns: self.edns || !usual.edns,
            cookie: self.cookie || !usual.cookie,
            mixed_case: self.mixed_case || !usual.mixed_case,
        }
    }
}

/// One server's cookie, and the faults that it has shown.
#[derive(Default)]
pub(crate) struct Quirks {
    pub(crate) jar: Jar,
    /// The form that it needs, and until when that is believed.
    needed: Option<(Form, Instant)>,
    /// The form that its last exchange ended in, if that was plainer than usual.
    needed_once: Option<Form>,
    /// Whether it has answered a query in its usual form.
    pub(super) hears_usual_form: bool,
    /// Whether it has found an address for a name in mixed case.
    pub(super) finds_mixed_case: bool,
    wasted_opinions: u8,
    last_waste: Option<Instant>,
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

    /// Notes an exchange that began in `usual` and worked in `form`. One exchange can be the work of
    /// one forged packet, so only a second in a row is believed, unless it `is_certain`.
    pub(super) fn worked(&mut self, usual: Form, form: Form, is_certain: bool) {
        if form == usual {
            self.needed_once = None;
            return;
        }
        let needed = form.without_losses_from(usual);
        if is_certain || self.needed_once.replace(needed) == Some(needed) {
            self.needed = Some((self.form().and(needed), Instant::now() + PLAIN_TIME));
            self.needed_once = None;
        }
    }

    /// The second opinions that have changed nothing lately.
    pub(super) fn wasted_opinions(&self) -> u8 {
        let idle = self.last_waste.map_or(Duration::ZERO, |last| last.elapsed());
        let earned = u8::try_from(idle.as_secs() / OPINION_TIME.as_secs()).unwrap_or(u8::MAX);
        self.wasted_opinions.saturating_sub(earned)
    }

    pub(super) fn note_opinion(&mut self, has_helped: bool) {
        let wasted = self.wasted_opinions().saturating_add(1).min(MAX_WASTED_OPINIONS);
        self.wasted_opinions = if has_helped { 0 } else { wasted };
        self.last_waste = Some(Instant::now());
    }

    pub(super) fn prefers_tcp(&self) -> bool {
        self.tcp_until.is_some_and(|until| Instant::now() < until)
    }

    /// TCP is no weaker than UDP, so one exchange is enough for this.
    pub(super) fn prefer_tcp(&mut self) {
        self.tcp_until = Some(Instant::now() + TCP_TIME);
    }
}
