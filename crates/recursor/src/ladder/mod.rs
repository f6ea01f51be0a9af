//! The ways to put one question to one server, from the safest form down to one that it can take.
//!
//! Name servers and upstreams share it. It sends nothing itself: its caller sends each
//! [`Ladder::query`], and hands the outcome to [`Ladder::hear`] until that gives a result. Each
//! turn uses up a part of the form or a one-time chance, so a few turns end any exchange.

mod cookies;
mod quirks;
mod spelling;

use pqdns_wire::{Edns, Flags, Message, Question, Rcode, RrType};

pub(crate) use cookies::Echo;
use quirks::Found;
pub(crate) use quirks::{Form, Quirks};
use spelling::{Mixed, has_letters};

use crate::ServerFault;

/// The tries at one silent server: three by datagram (RFC 9520 section 3.1), and one over TCP.
pub(crate) const MAX_ATTEMPTS: u8 = 4;

/// The second opinions that a server may waste on errors, and on denials.
const ERROR_OPINIONS: u8 = 3;
const DENIAL_OPINIONS: u8 = 8;

/// Fewer for the names of name servers, which an attacker can choose (NXNS).
const SERVER_ERROR_OPINIONS: u8 = 1;
const SERVER_DENIAL_OPINIONS: u8 = 3;

/// Why a question is asked.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Purpose {
    Answer,
    ServerAddress,
    /// To find a zone cut. A false denial does no harm, since the full name is asked next.
    Probe,
}

/// What a ladder starts from.
pub(crate) struct Start {
    /// What the settings and the kind of server allow.
    pub(crate) allowed: Form,
    /// The earlier tries at this server, which met silence or an error that may pass.
    pub(crate) attempt: u8,
    pub(crate) purpose: Purpose,
    /// Whether the answer is of no use without its signatures.
    pub(crate) needs_signatures: bool,
    pub(crate) expects_large_answer: bool,
}

/// How the next query travels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Way {
    /// In datagrams, or on the connection of an upstream that has one.
    Usual,
    Tcp(TcpReason),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TcpReason {
    /// It is expected to be needed.
    Preferred,
    /// Datagrams met silence.
    Silence,
    Truncated,
    /// A datagram may have been forged, and no blind forger can touch TCP.
    Suspicion,
}

/// What is wrong with a reply that may be forged.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mismatch {
    Id,
    Case,
    Cookie,
}

type Outcome = Result<Message, ServerFault>;

pub(crate) struct Ladder<'a> {
    question: &'a Question,
    flags: Flags,
    purpose: Purpose,
    needs_signatures: bool,
    /// The form that this server gets first.
    usual: Form,
    form: Form,
    way: Way,
    sent_cookie: Vec<u8>,
    sent_name: Option<Mixed>,
    /// Whether the form is plainer only because earlier tries came to nothing.
    is_guess: bool,
    /// Whether more than one packet has shown that the usual form fails.
    is_certain: bool,
    mismatch: Option<Mismatch>,
    has_renewed_cookie: bool,
    /// The reply for which a second opinion is being asked.
    doubted: Option<Message>,
}

impl<'a> Ladder<'a> {
    pub(crate) fn new(
        question: &'a Question,
        flags: Flags,
        start: &Start,
        quirks: &mut Quirks,
    ) -> Self {
        let mut usual = start.allowed.and(quirks.form());
        usual.mixed_case &= has_letters(&question.name);
        usual.edns |= start.needs_signatures;
        usual.cookie &= usual.edns;
        let is_unheard = !quirks.hears(usual);
        // A fragment peer's form has nothing to leave out, so TCP comes sooner.
        let tcp_attempt = if usual == usual.plain() && is_unheard { 1 } else { MAX_ATTEMPTS - 1 };
        let prefers_tcp = start.expects_large_answer || quirks.prefers_tcp();
        let way = match start.attempt {
            0 if prefers_tcp && !quirks.lacks_tcp => Way::Tcp(TcpReason::Preferred),
            attempt if attempt == tcp_attempt => Way::Tcp(TcpReason::Silence),
            _ => Way::Usual,
        };
        // Whoever can cause silence must not strip the defences from a server that takes them.
        let form = match start.attempt {
            0 => usual,
            _ if !is_unheard => usual,
            1 if start.expects_large_answer => usual,
            1 => usual.plain(),
            _ => Form { edns: start.needs_signatures, ..usual.plain() },
        };
        if start.attempt == 0 {
            quirks.try_usual_form();
        }
        Self {
            question,
            flags,
            purpose: start.purpose,
            needs_signatures: start.needs_signatures,
            usual,
            form,
            way,
            sent_cookie: Vec::new(),
            sent_name: None,
            is_guess: start.attempt > 0,
            is_certain: false,
            mismatch: None,
            has_renewed_cookie: false,
            doubted: None,
        }
    }

    pub(crate) fn way(&self) -> Way {
        self.way
    }

    /// The next query to send.
    pub(crate) fn query(&mut self, quirks: &mut Quirks) -> Vec<u8> {
        let form = if self.sends_defences() { self.form } else { self.form.plain() };
        self.sent_cookie = if form.cookie { quirks.jar.cookie() } else { Vec::new() };
        let edns = form.edns.then(|| Edns { cookie: self.sent_cookie.clone(), ..Edns::new(true) });
        let mut query = Message::query(self.question.clone(), self.flags, edns).to_bytes();
        self.sent_name = form.mixed_case.then(|| Mixed::write(&self.question.name, &mut query));
        query
    }

    /// Over TCP a cookie and mixed case are sent only to see whether the server itself spoils them.
    fn sends_defences(&self) -> bool {
        matches!(self.way, Way::Usual | Way::Tcp(TcpReason::Suspicion))
    }

    /// Parses the reply to the last query.
    pub(crate) fn read(&self, bytes: &mut [u8]) -> Outcome {
        if self.sent_name.as_ref().is_some_and(|name| !name.is_echoed_in(bytes)) {
            return Err(ServerFault::WrongCase);
        }
        Message::parse_reply(bytes).map_err(ServerFault::Malformed)
    }

    /// Takes what came of the last query. `None` if there is another to send.
    pub(crate) fn hear(&mut self, outcome: Outcome, quirks: &mut Quirks) -> Option<Outcome> {
        let outcome = match self.way {
            Way::Usual => self.hear_datagram(outcome, quirks)?,
            Way::Tcp(reason) => self.hear_tcp(reason, outcome, quirks)?,
        };
        if let Some(form) = self.form_after_complaint(&outcome) {
            self.step_down(form);
            return None;
        }
        if let Some(first) = self.doubted.take() {
            let has_helped = outcome.as_ref().is_ok_and(|second| worth(second) > worth(&first));
            if !has_helped {
                return Some(Ok(first));
            }
            quirks.opinion_helped();
        }
        match outcome {
            Ok(reply) if let Some(form) = self.form_for_second_opinion(&reply, quirks) => {
                self.doubted = Some(reply);
                self.step_down(form);
                None
            }
            outcome => Some(outcome.inspect(|reply| self.remember(reply, quirks))),
        }
    }

    /// `None` if the reply cannot be used as it came.
    fn hear_datagram(&mut self, outcome: Outcome, quirks: &mut Quirks) -> Option<Outcome> {
        let reply = match outcome {
            Ok(reply) => reply,
            Err(ServerFault::Forged) => return self.meet(Mismatch::Id),
            Err(ServerFault::WrongCase) => return self.meet(Mismatch::Case),
            Err(fault) => return Some(Err(fault)),
        };
        if worth(&reply) > Worth::Error {
            quirks.note_heard(self.form);
        }
        let wants_cookie = reply.rcode == Rcode::BADCOOKIE && self.form.cookie;
        match quirks.jar.check(&self.sent_cookie, &reply) {
            Echo::Right if wants_cookie && !self.has_renewed_cookie => {
                self.has_renewed_cookie = true;
                None
            }
            Echo::Right if !wants_cookie && reply.flags.has(Flags::TC) => {
                if self.sent_name.is_some() && reply.rcode == Rcode::NOERROR {
                    quirks.note_found(Found::OtherRecords);
                }
                self.way = Way::Tcp(TcpReason::Truncated);
                None
            }
            Echo::Right if !wants_cookie => Some(Ok(reply)),
            _ => self.meet(Mismatch::Cookie),
        }
    }

    /// The first mismatch is checked over TCP. A second like it shows the same of a server without
    /// TCP, since a forger would have to guess the port and the ID twice in a row.
    fn meet(&mut self, mismatch: Mismatch) -> Option<Outcome> {
        let Some(earlier) = self.mismatch.replace(mismatch) else {
            self.way = Way::Tcp(TcpReason::Suspicion);
            return None;
        };
        match mismatch {
            Mismatch::Id => return Some(Err(ServerFault::Forged)),
            Mismatch::Case => self.step_down(Form { mixed_case: false, ..self.form }),
            Mismatch::Cookie => self.step_down(Form { cookie: false, ..self.form }),
        }
        self.is_certain = earlier == mismatch;
        None
    }

    fn hear_tcp(
        &mut self,
        reason: TcpReason,
        outcome: Outcome,
        quirks: &mut Quirks,
    ) -> Option<Outcome> {
        let fault = match outcome {
            Ok(reply) if !reply.flags.has(Flags::TC) => {
                quirks.lacks_tcp = false;
                self.learn_from_tcp(reason, &reply, quirks);
                return Some(Ok(reply));
            }
            Err(fault @ (ServerFault::NoSocket | ServerFault::Malformed(_))) => {
                return Some(Err(fault));
            }
            Err(ServerFault::WrongCase) => {
                self.is_certain = true;
                self.step_down(Form { mixed_case: false, ..self.form });
                self.way = Way::Usual;
                return None;
            }
            _ if reason == TcpReason::Truncated => ServerFault::TcpFailed,
            _ => ServerFault::Silent,
        };
        quirks.lacks_tcp = true;
        if matches!(reason, TcpReason::Truncated | TcpReason::Silence) {
            return Some(Err(fault));
        }
        self.way = Way::Usual;
        None
    }

    fn learn_from_tcp(&mut self, reason: TcpReason, reply: &Message, quirks: &mut Quirks) {
        match (reason, quirks.jar.check(&self.sent_cookie, reply)) {
            (_, Echo::Missing) => quirks.jar.forget(),
            (_, Echo::Wrong) => {
                self.is_certain = true;
                self.step_down(Form { cookie: false, ..self.form });
            }
            (TcpReason::Silence, _) => {
                // It was the way that helped, and not the form.
                self.usual = self.form;
                quirks.prefer_tcp();
            }
            (TcpReason::Suspicion, _) => quirks.prefer_tcp(),
            (TcpReason::Preferred | TcpReason::Truncated, _) => {}
        }
    }

    /// The next plainer form, if the server could not read the query or write its reply.
    fn form_after_complaint(&self, outcome: &Outcome) -> Option<Form> {
        let knows_edns = match outcome {
            Ok(reply) => match reply.rcode {
                Rcode::FORMERR | Rcode::BADVERS | Rcode::BADCOOKIE => reply.edns.is_some(),
                Rcode::NOTIMP if reply.edns.is_none() => false,
                _ => return None,
            },
            Err(ServerFault::Malformed(_)) => false,
            Err(_) => return None,
        };
        match self.form {
            form if form.cookie => Some(Form { cookie: false, ..form }),
            // Its OPT record may be only an echo of ours.
            form if form.mixed_case && knows_edns => {
                Some(Form { edns: self.needs_signatures, ..form.plain() })
            }
            form if form.edns && !(knows_edns && self.needs_signatures) => {
                Some(Form { edns: false, ..form })
            }
            _ => None,
        }
    }

    /// Some servers fail on a cookie or on mixed case without a complaint, and some echo mixed case
    /// and then do not find the name. So their word is checked until they have shown otherwise.
    fn form_for_second_opinion(&self, reply: &Message, quirks: &mut Quirks) -> Option<Form> {
        let is_signed = reply.authority.iter().any(|record| record.rtype == RrType::RRSIG);
        let rtype = self.question.rtype;
        let wanted = match rtype {
            RrType::A | RrType::AAAA => Found::Address,
            _ => Found::OtherRecords,
        };
        let lower_case = Form { mixed_case: false, ..self.form };
        let (form, most) = match (worth(reply), self.purpose) {
            _ if is_signed || !self.sends_defences() => return None,
            // It gets a second try anyway, which is plainer.
            _ if reply.rcode == Rcode::SERVFAIL => return None,
            (Worth::Error, _) if quirks.hears(self.usual) => return None,
            (Worth::Error, Purpose::Answer) => (self.form.plain(), ERROR_OPINIONS),
            (Worth::Error, _) => (self.form.plain(), SERVER_ERROR_OPINIONS),
            _ if quirks.found_in_mixed_case >= wanted => return None,
            (Worth::NxDomain, Purpose::Answer) => (lower_case, DENIAL_OPINIONS),
            (Worth::NxDomain, Purpose::ServerAddress) => (lower_case, SERVER_DENIAL_OPINIONS),
            // Most names lack the other types, so a check would slow most lookups.
            (Worth::NoData, Purpose::Answer) if rtype == RrType::A => (lower_case, DENIAL_OPINIONS),
            _ => return None,
        };
        (form != self.form && quirks.claim_opinion(most)).then_some(form)
    }

    fn step_down(&mut self, form: Form) {
        self.form = form;
        self.is_guess = false;
    }

    fn remember(&self, reply: &Message, quirks: &mut Quirks) {
        // For a server that hears the usual form, the earlier tries were only unlucky.
        if worth(reply) == Worth::Error || self.is_guess && quirks.hears(self.usual) {
            return;
        }
        quirks.worked(self.usual, self.form, self.is_certain);
        if self.sent_name.is_some() && !reply.answer.is_empty() {
            let has_address = reply.answer.iter().any(|record| record.address().is_some());
            quirks.note_found(if has_address { Found::Address } else { Found::OtherRecords });
        }
    }
}

/// How much a reply finds, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Worth {
    Error,
    NxDomain,
    NoData,
    /// Records or a referral.
    Data,
}

pub(crate) fn worth(reply: &Message) -> Worth {
    let has = |rtype| reply.authority.iter().any(|record| record.rtype == rtype);
    let is_referral = has(RrType::NS) && !has(RrType::SOA) && !reply.flags.has(Flags::AA);
    match reply.rcode {
        Rcode::NOERROR | Rcode::NXDOMAIN | Rcode::YXDOMAIN if !reply.answer.is_empty() => {
            Worth::Data
        }
        Rcode::NOERROR if is_referral => Worth::Data,
        Rcode::NOERROR => Worth::NoData,
        Rcode::NXDOMAIN => Worth::NxDomain,
        _ => Worth::Error,
    }
}
