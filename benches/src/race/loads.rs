//! The rows of the comparison.

use std::time::Duration;

use pqdns_transport::Transport::{self, Doh, Doh3, Doq, Dot, Tcp, Udp};

use crate::Fallible;
use crate::generator::{self, Extent, Names, Shape, Tally};

#[derive(Clone, Copy)]
pub(crate) struct Load {
    pub(crate) name: &'static str,
    pub(crate) transport: Transport,
    pub(crate) names: Names,
    shape: Shape,
}

const MISSES: Shape = Shape::Steady { clients: 8, window: 8, per_write: 1 };
const DATAGRAMS: Shape = Shape::Steady { clients: 64, window: 3, per_write: 1 };
const PIPELINED: Shape = Shape::Steady { clients: 8, window: 24, per_write: 1 };
const SERIAL: Shape = Shape::Steady { clients: 1, window: 1, per_write: 1 };
const PEAK: Shape = Shape::Steady { clients: 16, window: 16, per_write: 16 };

const fn load(name: &'static str, transport: Transport, names: Names, shape: Shape) -> Load {
    Load { name, transport, names, shape }
}

/// Misses come first, since the hits are among their names. A million names take minutes to
/// learn, so their rows come just before those that they are compared with.
pub(crate) const LOADS: [Load; 18] = [
    load("miss", Udp, Names::COLD, MISSES),
    load("miss-pq", Udp, Names::POST_QUANTUM, MISSES),
    load("tcp-peak-million", Tcp, Names::MILLION, PEAK),
    load("udp-million", Udp, Names::MILLION, DATAGRAMS),
    load("udp", Udp, Names::HOT, DATAGRAMS),
    load("udp-serial", Udp, Names::HOT, SERIAL),
    load("udp-peak", Udp, Names::HOT, PEAK),
    load("tcp", Tcp, Names::HOT, PIPELINED),
    load("tcp-peak", Tcp, Names::HOT, PEAK),
    load("dot", Dot, Names::HOT, PIPELINED),
    load("dot-serial", Dot, Names::HOT, SERIAL),
    load("dot-peak", Dot, Names::HOT, PEAK),
    load("doh", Doh, Names::HOT, PIPELINED),
    load("doh3", Doh3, Names::HOT, PIPELINED),
    load("doq", Doq, Names::HOT, PIPELINED),
    load("dot-handshake", Dot, Names::HOT, Shape::Handshakes),
    load("doh3-handshake", Doh3, Names::HOT, Shape::Handshakes),
    load("doq-handshake", Doq, Names::HOT, Shape::Handshakes),
];

impl Load {
    pub(crate) fn is_of_hits(&self) -> bool {
        self.shape != MISSES
    }

    pub(crate) fn run(&self, seconds: u64) -> Fallible<Tally> {
        let extent = match self.is_of_hits() {
            true => Extent::Time(Duration::from_secs(seconds)),
            false => Extent::Queries(self.names.count),
        };
        generator::run(self.transport, self.shape, self.names, extent)
    }
}
