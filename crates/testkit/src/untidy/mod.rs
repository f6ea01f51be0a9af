//! The whole resolver in a random tree whose servers have random mixes of the Internet's faults.
//!
//! Where one usable path exists the name must resolve, and tampered data must never be accepted.

mod faults;
mod tree;

pub use faults::Fault;
use tree::Sites;

use crate::World;
use crate::simulation::{Dice, block_on};

/// A stub resolver's tries, and the seconds between the failure of one and the next.
const TRIES: usize = 3;
const PAUSE: u64 = 5;

/// How the questions ended. Any other end is a panic.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Tally {
    /// Resolved at the first try.
    pub at_once: usize,
    /// Resolved at a later one, since the faults together outlasted a budget.
    pub on_retry: usize,
    /// Refused, since every server of a signed zone had changed the data.
    pub refused: usize,
}

/// Runs one tree, adds to `tally`, and panics if a property breaks.
pub fn simulate(mut dice: Dice, tally: &mut Tally) {
    let sites = Sites::random(&mut dice);
    block_on(async {
        resolve_all(&sites, tally).await;
        refuse_tampering(&sites, tally).await;
    });
}

async fn resolve_all(sites: &Sites, tally: &mut Tally) {
    let world = World::new(sites.specs());
    sites.afflict(&world);
    // The last zones depend on most others, and meet them all cold.
    for site in sites.0.iter().rev() {
        let alias_is_secure = site.is_secure && sites.0[site.alias].is_secure;
        for (label, is_secure) in [("alias", alias_is_secure), ("www", site.is_secure)] {
            let asked = format!("{label}.{}", site.spec.origin);
            let expected = if is_secure { "secure 10.0.0.1" } else { "insecure 10.0.0.1" };
            let mut failures = Vec::new();
            loop {
                let outcome = world.ask(&asked).await;
                if outcome == expected {
                    break;
                }
                let may_retry = outcome.starts_with("SERVFAIL") && failures.len() + 1 < TRIES;
                failures.push(outcome);
                assert!(may_retry, "{asked} gave {failures:#?} in\n{sites}");
                world.wait(PAUSE).await;
            }
            *(if failures.is_empty() { &mut tally.at_once } else { &mut tally.on_retry }) += 1;
        }
    }
}

/// No fallback that the other faults lead to may let a changed address through.
async fn refuse_tampering(sites: &Sites, tally: &mut Tally) {
    let world = World::new(sites.specs());
    sites.afflict(&world);
    let secure = || sites.0.iter().filter(|site| site.is_secure);
    for (server, _) in secure().flat_map(|site| &site.servers) {
        Fault::ChangesAddresses.afflict(&world, *server);
    }
    for site in secure() {
        let outcome = world.ask(&format!("www.{}", site.spec.origin)).await;
        assert!(outcome.starts_with("SERVFAIL"), "{} gave {outcome} in\n{sites}", site.spec.origin);
        tally.refused += 1;
    }
}
