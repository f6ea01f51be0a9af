//! Asks again for data that proved bogus.

use pqdns_wire::{ServerId, Step};

use crate::{Bogus, Cause, Source};

/// How many more times it is asked for. One stale secondary is common.
const MAX_RETRIES: usize = 4;

#[derive(Default)]
pub(crate) struct Retry {
    avoid: Vec<ServerId>,
    count: usize,
    has_repeated: bool,
}

impl Retry {
    /// A replacement for `step`, or `bogus` as the error if there is none. It comes from another
    /// server, or failing that, once more from the same.
    pub(crate) async fn after(
        &mut self,
        bogus: Bogus,
        step: &Step,
        source: &impl Source,
    ) -> Result<Step, Bogus> {
        self.count += 1;
        if self.count > MAX_RETRIES
            || self.has_repeated
            || matches!(bogus.cause, Cause::TooManyChecks | Cause::TooManyHashes | Cause::Busy)
        {
            return Err(bogus);
        }
        self.avoid.extend(step.server);
        if let Ok(other) = source.fetch(&step.question, &self.avoid).await {
            return Ok(other);
        }
        if !may_pass(bogus.cause, step) {
            return Err(bogus);
        }
        self.has_repeated = true;
        source.fetch(&step.question, &[]).await.map_err(|_| bogus)
    }
}

/// One address may be several machines, of which one lacks the signatures, and an upstream may
/// have had the data from one bad server.
fn may_pass(cause: Cause, step: &Step) -> bool {
    match cause {
        Cause::Unsigned | Cause::UnprovenDenial | Cause::UnprovenWildcard => true,
        Cause::NotYetValid | Cause::Expired => false,
        _ => matches!(step.server, Some(ServerId::Upstream(_))),
    }
}
