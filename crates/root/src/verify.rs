//! Has the validator judge every set of a zone that is in memory.

use futures_util::FutureExt;
use pqdns_dnssec::{Bogus, Cause, Effort, SignatureCheck, Source, Trust, Validator};
use pqdns_wire::{Content, Name, Question, RrSet, RrType, ServerId, Step};
use pqdns_zone::Zone;

use crate::copy::Rejection;

pub(crate) fn verify_signatures(
    zone: &Zone,
    validator: &Validator,
    now: u32,
) -> Result<(), Rejection> {
    // Nothing here waits.
    verify_each(zone, validator, now).now_or_never().unwrap_or(Err(Rejection::Untrusted))
}

async fn verify_each(zone: &Zone, validator: &Validator, now: u32) -> Result<(), Rejection> {
    let source = |keys| InMemory { zone, keys, effort: Effort::default(), now };
    let keys = validator.establish(zone.origin(), &source(None)).await?;
    keys.signer().ok_or(Rejection::Untrusted)?;
    for set in zone.authoritative_sets() {
        validator.validate(&step_of(set), &source(Some(&keys))).await?;
    }
    Ok(())
}

fn step_of(set: &RrSet) -> Step {
    Step {
        question: Question::new(set.owner.clone(), set.rtype),
        content: Content::Records(vec![set.clone()]),
        authority: Vec::new(),
        zone: Name::root(),
        server: None,
    }
}

struct InMemory<'a> {
    zone: &'a Zone,
    /// The root's, once they are established.
    keys: Option<&'a Trust>,
    effort: Effort,
    now: u32,
}

fn lacking(subject: Question) -> Bogus {
    Bogus { zone: Name::root(), subject, cause: Cause::NoMatchingKey }
}

impl Source for InMemory<'_> {
    type Error = Bogus;

    async fn fetch(&self, question: &Question, _: &[ServerId]) -> Result<Step, Bogus> {
        let set = self.zone.get(&question.name, question.rtype);
        set.map(step_of).ok_or_else(|| lacking(question.clone()))
    }

    fn ds_from_referral(&self, _: &Name) -> Option<Step> {
        None
    }

    fn cut_above(&self, _: &Name) -> Name {
        Name::root()
    }

    async fn trust(&self, name: &Name) -> Result<Trust, Bogus> {
        self.keys.cloned().ok_or_else(|| lacking(Question::new(name.clone(), RrType::DNSKEY)))
    }

    async fn verify(&self, check: SignatureCheck) -> Option<bool> {
        Some(check.run())
    }

    fn effort(&self) -> &Effort {
        &self.effort
    }

    fn unix_time(&self) -> u32 {
        self.now
    }

    fn clock_may_be_behind(&self) -> bool {
        false
    }
}
