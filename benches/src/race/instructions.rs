//! Counts the instructions of a hit. Unlike its time, that does not depend on what else is running.

use pqdns_transport::Transport;

use crate::Fallible;
use crate::generator::{self, Extent, Names, Shape};
use crate::process::Process;
use crate::resolvers::Resolver;
use crate::zones::World;

/// About a tenth above the count on x86-64. Lower it when a hit gets cheaper.
const CEILING: u64 = 2700;

/// One write at a time, so that every read brings the same number of queries.
const SHAPE: Shape = Shape::Steady { clients: 1, window: 16, per_write: 16 };
const NAMES: Names = Names { count: 100, ..Names::HOT };
const HITS: usize = 200_000;

/// The difference between two runs of the real daemon leaves out its start, and so nothing but
/// hits.
pub(crate) fn check(world: &World) -> Fallible<()> {
    let each = count(world, 2 * HITS)?.saturating_sub(count(world, HITS)?) / HITS as u64;
    println!(
        "A hit over TCP takes {each} instructions outside the kernel. The ceiling is {CEILING}."
    );
    (1..=CEILING).contains(&each).then_some(()).ok_or("a hit has become more costly".into())
}

fn count(world: &World, hits: usize) -> Fallible<u64> {
    let valgrind = ["valgrind", "--tool=callgrind", "--callgrind-out-file=/dev/null"];
    let process = Process::start(Resolver::Pqdnsd, world, &valgrind)?;
    generator::warm(NAMES)?;
    if generator::run(Transport::Tcp, SHAPE, NAMES, Extent::Queries(hits))?.latencies.len() != hits
    {
        return Err("some queries got no answer".into());
    }
    let log = process.stop()?;
    let total = log.split("Collected :").nth(1).and_then(|rest| rest.split_whitespace().next());
    Ok(total.ok_or(format!("valgrind gave no count:\n{log}"))?.parse()?)
}
