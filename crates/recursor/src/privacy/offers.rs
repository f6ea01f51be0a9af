//! Which name servers offer encryption, and when the others are tried again (RFC 9539 section 4.5).

use std::fmt::Write;
use std::net::IpAddr;
use std::time::Duration;

use pqdns_cache::Store;
use pqdns_metrics::State;
use tokio::time::Instant;

use super::Carrier;
use crate::health::{address_of, key};

/// After it, each line has an address, `dot`, `doq` or `none`, and when that ends, in seconds since
/// 1970.
const FORMAT: &str = "pqdns name servers, format 1\n";
const NONE: &str = "none";

/// For how long after its last good reply a server is taken to offer encryption (section 4.3).
const PERSISTENCE: Duration = Duration::from_hours(3 * 24);

/// How long a server that offers none is left alone (the same section's damping).
const DAMPING: Duration = Duration::from_hours(24);

/// The same for one that has worked, by its earlier faults. A restart must not cost a day of privacy.
const RESTS: [Duration; 4] =
    [Duration::ZERO, Duration::from_mins(5), Duration::from_hours(1), DAMPING];

/// A good reply renews the persistence at most this often.
const RENEWAL: Duration = Duration::from_hours(1);

/// The bytes for each kind of server: about 8,000 of them.
const CAPACITY: usize = 2 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Offers(Carrier),
    /// It was tried lately, in vain.
    Resting,
    Unknown,
}

/// Two stores, so that no number of servers without encryption displaces one that has it.
pub(crate) struct Offers {
    working: Store<Offer>,
    resting: Store<Rest>,
}

#[derive(Clone, Copy)]
struct Offer {
    carrier: Carrier,
    until: Instant,
}

#[derive(Clone, Copy)]
struct Rest {
    until: Instant,
    /// `None` for a server that has never worked. They are forgotten a day after the rest.
    faults: Option<usize>,
}

impl Default for Offers {
    fn default() -> Self {
        Self { working: Store::new(CAPACITY), resting: Store::new(CAPACITY) }
    }
}

impl Offers {
    pub(crate) fn standing(&self, server: IpAddr) -> Standing {
        match self.offer(server) {
            Some(offer) => Standing::Offers(offer.carrier),
            None if self.rest(server).is_some_and(|rest| Instant::now() < rest.until) => {
                Standing::Resting
            }
            None => Standing::Unknown,
        }
    }

    pub(super) fn has_worked(&self, server: IpAddr) -> bool {
        self.offer(server).is_some() || self.faults(server).is_some()
    }

    pub(super) fn found(&self, server: IpAddr, carrier: Carrier) {
        self.set_offer(server, Offer { carrier, until: Instant::now() + PERSISTENCE });
    }

    /// For a good reply.
    pub(crate) fn confirm(&self, server: IpAddr) {
        let is_due = |offer: &Offer| offer.until + RENEWAL < Instant::now() + PERSISTENCE;
        if let Some(offer) = self.offer(server).filter(is_due) {
            self.found(server, offer.carrier);
        }
    }

    /// Has `server` asked in the clear until a probe succeeds. Returns whether that is news, so that
    /// queries which fail together count as one fault.
    pub(crate) fn withdraw(&self, server: IpAddr) -> bool {
        let Some(offer) = self.offer(server) else { return false };
        let now = Instant::now();
        self.set_offer(server, Offer { until: now, ..offer });
        self.set_rest(server, Rest { until: now, faults: self.faults(server).or(Some(0)) });
        true
    }

    /// For a server that has done worse on port 853 than on port 53.
    pub(crate) fn blame(&self, server: IpAddr) {
        self.rest_after(server, self.faults(server));
    }

    /// A probe would not notice that fault, so none follows at once.
    pub(crate) fn blame_for_bogus_data(&self, server: IpAddr) {
        self.rest_after(server, self.faults(server).max(Some(1)));
    }

    fn rest_after(&self, server: IpAddr, earlier: Option<usize>) {
        let rest = earlier.and_then(|faults| RESTS.get(faults)).unwrap_or(&DAMPING);
        let faults = earlier.map(|faults| faults + 1);
        self.set_rest(server, Rest { until: Instant::now() + *rest, faults });
    }

    pub(super) fn report(&self, state: &State) {
        let all = self.all();
        for label in Carrier::ALL.map(Carrier::label).into_iter().chain([NONE]) {
            state.set_name_servers(label, all.iter().filter(|known| known.label == label).count());
        }
    }

    pub(super) fn save(&self, now: u32, with_plain_ones: bool) -> String {
        let mut text = String::from(FORMAT);
        for Known { server, label, left } in self.all() {
            if with_plain_ones || label != NONE {
                let _ = writeln!(text, "{server} {label} {}", u64::from(now) + left.as_secs());
            }
        }
        text
    }

    /// A damaged line costs only a probe.
    pub(super) fn restore(&self, text: &str, now: u32) -> Option<usize> {
        let lines = text.strip_prefix(FORMAT)?.lines();
        Some(lines.filter_map(|line| self.restore_line(line, now)).count())
    }

    fn restore_line(&self, line: &str, now: u32) -> Option<()> {
        let mut fields = line.split(' ');
        let server = fields.next()?.parse().ok()?;
        let label = fields.next()?;
        let left = fields.next()?.parse::<u64>().ok()?.checked_sub(now.into())?;
        // The clock may be far behind.
        let until = |most| Instant::now() + Duration::from_secs(left).min(most);
        if label == NONE {
            self.set_rest(server, Rest { until: until(DAMPING), faults: None });
        } else {
            let carrier = Carrier::ALL.into_iter().find(|carrier| carrier.label() == label)?;
            self.set_offer(server, Offer { carrier, until: until(PERSISTENCE) });
        }
        Some(())
    }

    fn all(&self) -> Vec<Known> {
        let now = Instant::now();
        let mut all = Vec::new();
        let mut add = |key: &[u8], label, until: Instant| {
            let known = |server| Known { server, label, left: until - now };
            all.extend(address_of(key).filter(|_| now < until).map(known));
        };
        self.working.for_each(|key, offer| add(key, offer.carrier.label(), offer.until));
        self.resting.for_each(|key, rest| add(key, NONE, rest.until));
        all
    }

    fn offer(&self, server: IpAddr) -> Option<Offer> {
        self.working.get(&key(server), Instant::now())
    }

    fn rest(&self, server: IpAddr) -> Option<Rest> {
        self.resting.get(&key(server), Instant::now())
    }

    fn faults(&self, server: IpAddr) -> Option<usize> {
        self.rest(server)?.faults
    }

    fn set_offer(&self, server: IpAddr, offer: Offer) {
        self.working.insert(&key(server), offer, 0, offer.until);
    }

    fn set_rest(&self, server: IpAddr, rest: Rest) {
        self.resting.insert(&key(server), rest, 0, rest.until + DAMPING);
    }
}

struct Known {
    server: IpAddr,
    label: &'static str,
    left: Duration,
}
