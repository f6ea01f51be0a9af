//! Follows the key changes of zones that have a trust anchor (RFC 5011).

use std::collections::BTreeMap;

use data_encoding::HEXLOWER;
use pqdns_crypto::Digest;
use pqdns_wire::{Grade, Name, Question, Rdata, RrSet, RrType};

use crate::keys::{ZoneKeys, usable_ds};
use crate::records::{Ds, ds_for};
use crate::{Source, Validator};

const FORMAT: &str = "pqdns anchors, format 1";

/// For how long a new key must be seen before it is trusted (section 2.4.1).
const HOLD_DOWN: u32 = 30 * 86_400;

/// Checks are half a TTL apart. A gap beyond this and the whole TTL may be a jump of the clock.
const MAX_GAP: u32 = 2 * 86_400;

/// A saved time before this one is damaged.
const EARLIEST_TIME: u32 = 1_000_000_001;

/// Of one zone that are not revoked. Section 2.4.3 asks for five.
const MAX_KEYS: usize = 32;

// In the second byte of a DNSKEY.
const REVOKE: u8 = 0x80;
const ENTRY_POINT: u8 = 0x01;

/// What has been learned beyond the configured anchors.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rollover(BTreeMap<Name, Zone>);

#[derive(Clone, Debug, Eq)]
struct Zone {
    /// Of the configured anchors. If the operator changes those, what was learned is dropped.
    fingerprint: String,
    /// By DS data.
    keys: BTreeMap<Rdata, State>,
    /// When its keys last validated. It is not saved.
    last_check: Option<u32>,
}

/// Compares what is saved, so that a check without news causes no write.
impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint && self.keys == other.keys
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// Since when.
    Pending(u32),
    Valid,
    Revoked,
}

impl Rollover {
    /// Starts from the anchors of `validator`, and takes up the state in `saved` where that began
    /// with the same ones. Text that is damaged or of another format adds nothing.
    pub fn new(validator: &Validator, saved: &str) -> Self {
        let zone = |(name, all): (&Name, &Vec<Rdata>)| {
            let keys: BTreeMap<_, _> = all.iter().map(|ds| (ds.clone(), State::Valid)).collect();
            let hash = Digest::Sha256.of(&keys.keys().map(|ds| &ds[..]).collect::<Vec<_>>());
            let fingerprint = HEXLOWER.encode(&hash.as_ref()[..8]);
            (name.clone(), Zone { fingerprint, keys, last_check: None })
        };
        let mut rollover = Self(
            validator.anchors.by_name.iter().filter(|(_, all)| !all.is_empty()).map(zone).collect(),
        );
        let mut lines = saved.lines();
        let entries = lines
            .next()
            .filter(|&first| first == FORMAT)
            .and_then(|_| lines.map(parse_line).collect::<Option<Vec<_>>>());
        for (name, fingerprint, ds, state) in entries.into_iter().flatten() {
            if let Some(zone) =
                rollover.0.get_mut(&name).filter(|zone| zone.fingerprint == fingerprint)
            {
                zone.keys.insert(ds, state);
            }
        }
        rollover
    }

    /// The text to save.
    pub fn to_text(&self) -> String {
        let mut text = format!("{FORMAT}\n");
        for (name, Zone { fingerprint, keys, .. }) in &self.0 {
            for (ds, state) in keys {
                let state = match state {
                    State::Pending(since) => format!("pending {since}"),
                    State::Valid => "valid".into(),
                    State::Revoked => "revoked".into(),
                };
                text += &format!("{name} {fingerprint} {} {state}\n", HEXLOWER.encode(ds));
            }
        }
        text
    }

    /// The zones to watch.
    pub fn zones(&self) -> Vec<Name> {
        self.0.keys().cloned().collect()
    }

    /// Makes `validator` trust the keys that are valid now. A zone that has revoked them all gets
    /// anchors that match no key, so it fails and does not silently become insecure.
    pub fn apply_to(&self, validator: &mut Validator) {
        for (name, zone) in &self.0 {
            let mut anchors = zone.valid();
            if anchors.is_empty() {
                anchors.extend(
                    zone.keys.keys().map(|ds| [&ds[..4], &vec![0; ds.len() - 4]].concat().into()),
                );
            }
            validator.anchors.by_name.insert(name.clone(), anchors);
        }
    }

    /// Fetches the keys of `name` and moves each to its next state. Returns their TTL if they
    /// validate.
    pub async fn refresh<S: Source>(
        &mut self,
        name: &Name,
        validator: &Validator,
        source: &S,
    ) -> Option<u32> {
        let step = source.fetch(&Question::new(name.clone(), RrType::DNSKEY), &[]).await.ok()?;
        let set =
            step.sets().iter().find(|set| set.rtype == RrType::DNSKEY && set.owner == *name)?;
        let zone = self.0.get_mut(name)?;
        let before = zone.valid();
        zone.revoke(set, validator, source).await;
        let anchors = zone.valid();
        if anchors != before {
            // The revoked key may be the one that vouched for them (section 2.2).
            zone.keys.retain(|_, state| !matches!(state, State::Pending(_)));
        }
        let anchors = usable_ds(name, &anchors, &validator.numbering).ok()?;
        let trust = validator.check_keys(&step, &anchors, Grade::Classical, source).await.ok()?;
        trust.keys()?;
        let now = source.unix_time();
        zone.discount_jump(now, trust.ttl().max(MAX_GAP));
        zone.admit(set, validator, now);
        Some(trust.ttl())
    }
}

impl Zone {
    fn valid(&self) -> Vec<Rdata> {
        self.keys
            .iter()
            .filter(|(_, state)| **state == State::Valid)
            .map(|(ds, _)| ds.clone())
            .collect()
    }

    /// A key revokes itself, by its own signature and no other (section 2.1).
    async fn revoke(&mut self, set: &RrSet, validator: &Validator, source: &impl Source) {
        for revoked in set
            .rdata
            .iter()
            .filter(|rdata| rdata.get(1).is_some_and(|flags| flags & REVOKE != 0))
            .take(MAX_KEYS)
        {
            let mut original = revoked.to_vec();
            original[1] &= !REVOKE;
            let states = self.keys.iter_mut().filter(|(ds, _)| is_for(ds, &set.owner, &original));
            let mut states = states.map(|(_, state)| state).collect::<Vec<_>>();
            let key = || ZoneKeys::revoked(&set.owner, revoked, &original, &validator.numbering);
            if !states.is_empty() && key().verify(set, source).await.is_ok() {
                states.iter_mut().for_each(|state| **state = State::Revoked);
            }
        }
    }

    /// Moves the start of each hold-down along with a clock that has jumped, so that the jump
    /// neither ends it nor draws it out.
    fn discount_jump(&mut self, now: u32, max_gap: u32) {
        let last = self.last_check.replace(now).unwrap_or(now);
        let has_jumped = now.checked_sub(last).is_none_or(|gap| gap > max_gap);
        let watched_until = if has_jumped { last } else { now };
        for state in self.keys.values_mut() {
            if let State::Pending(since) = state {
                let watched = watched_until.saturating_sub(*since);
                *since = now.saturating_sub(watched).max(EARLIEST_TIME);
            }
        }
    }

    /// A valid key that is missing stays valid. One that is pending starts again (section 4).
    fn admit(&mut self, set: &RrSet, validator: &Validator, now: u32) {
        let is_usable = |rdata: &&Rdata| {
            validator
                .describe_key(&set.owner, rdata, &[])
                .is_some_and(|key| key.algorithm.is_some())
                && rdata[1] & ENTRY_POINT != 0
        };
        let present: Vec<_> = set.rdata.iter().filter(is_usable).take(MAX_KEYS).collect();
        self.keys.retain(|ds, state| match *state {
            State::Pending(_) if !present.iter().any(|key| is_for(ds, &set.owner, key)) => false,
            State::Pending(since) if now.saturating_sub(since) >= HOLD_DOWN => {
                *state = State::Valid;
                true
            }
            _ => true,
        });
        for key in present {
            let has_room =
                self.keys.values().filter(|&&state| state != State::Revoked).count() < MAX_KEYS;
            if has_room && !self.keys.keys().any(|ds| is_for(ds, &set.owner, key)) {
                self.keys
                    .extend(ds_for(&set.owner, key).map(|ds| (ds.into(), State::Pending(now))));
            }
        }
    }
}

fn is_for(ds: &[u8], zone: &Name, dnskey: &[u8]) -> bool {
    Ds::parse(ds).is_some_and(|ds| ds.is_digest_of(zone, dnskey))
}

fn parse_line(line: &str) -> Option<(Name, &str, Rdata, State)> {
    let [name, fingerprint, ds, state @ ..] = &line.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let state = match state {
        ["pending", since] => {
            State::Pending(since.parse().ok().filter(|&since| since >= EARLIEST_TIME)?)
        }
        ["valid"] => State::Valid,
        ["revoked"] => State::Revoked,
        _ => return None,
    };
    let ds = HEXLOWER.decode(ds.as_bytes()).ok().filter(|ds| Ds::parse(ds).is_some())?;
    Some((name.parse().ok()?, fingerprint, ds.into(), state))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: u32 = 1_800_000_000;
    const DAY: u32 = 86_400;

    /// The days of hold-down that a key has behind it, at each of the checks at `times`.
    fn days_held<const N: usize>(since: u32, times: [u32; N]) -> [u32; N] {
        let keys = [([0].into(), State::Pending(since))].into();
        let mut zone = Zone { fingerprint: String::new(), keys, last_check: None };
        times.map(|now| {
            zone.discount_jump(now, MAX_GAP);
            let Some(State::Pending(since)) = zone.keys.values().next() else { panic!() };
            (now - since) / DAY
        })
    }

    #[test]
    fn a_jump_of_the_clock_neither_ends_a_hold_down_nor_draws_it_out() {
        for wrong in [NOW + 700 * DAY, NOW - 700 * DAY] {
            let times = [NOW, NOW + DAY, wrong, wrong + DAY, NOW + 2 * DAY, NOW + 3 * DAY];
            assert_eq!(days_held(NOW - 5 * DAY, times), [5, 6, 6, 7, 7, 8]);
        }
        assert_eq!(days_held(NOW + 700 * DAY, [NOW, NOW + DAY]), [0, 1]);
    }
}
