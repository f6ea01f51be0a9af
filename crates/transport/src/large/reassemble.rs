//! Runs one reassembly on a socket of its own, so its state belongs to one address, port, ID and
//! question.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use pqdns_fragment::Reassembly;
use pqdns_wire::Flags;
use tokio::time::{Instant, timeout_at};

use crate::client::send_first;

/// The reference's last QBF fragment can be twice the limit, or more.
const RECEIVE_SIZE: usize = 8192;

/// How late a fragment must be to count as lost, if half a round trip is less.
const MIN_SLACK: Duration = Duration::from_millis(25);

/// Rounds of asking again that bring nothing.
const MAX_REPEATS: u32 = 4;

/// From the first reply. It ends an exchange with a peer that trickles.
const MAX_TIME: Duration = Duration::from_secs(3);

pub(super) enum Ending {
    /// The answer fitted one datagram.
    Small(Vec<u8>),
    Joined(Vec<u8>),
    /// The method cannot carry this answer.
    Unsplit,
    Lost,
    Inconsistent(pqdns_fragment::Inconsistent),
}

/// Fails if nothing comes within `patience`. Sending the query again is then up to the caller.
pub(super) async fn reassemble(
    server: SocketAddr,
    mut reassembly: Reassembly,
    patience: Duration,
) -> io::Result<Ending> {
    let mut outgoing = reassembly.requests().into_iter();
    let start = Instant::now();
    let Some(query) = outgoing.next() else { return Ok(Ending::Unsplit) };
    let socket = send_first(server, &query)?;
    let mut round_trip = None::<Duration>;
    let mut repeats = 0;
    let mut last_sent = start;
    let mut last_heard = start;
    let mut datagram = Vec::with_capacity(RECEIVE_SIZE);
    loop {
        for request in outgoing {
            socket.send(&request).await?;
            last_sent = Instant::now();
        }
        // On a slow link the fragments queue up, so each one that comes extends the wait.
        let due = round_trip.map_or(start + patience, |time| {
            let slack = (time / 2).max(MIN_SLACK) * (repeats + 1);
            (last_sent + time).max(last_heard) + slack
        });
        datagram.clear();
        let received = timeout_at(due, socket.recv_buf(&mut datagram)).await;
        outgoing = match (received, round_trip) {
            (Err(elapsed), None) => return Err(elapsed.into()),
            (_, Some(time)) if start.elapsed() > time + MAX_TIME => return Ok(Ending::Lost),
            (Err(_), _) if repeats == MAX_REPEATS => return Ok(Ending::Lost),
            (Err(_), _) => {
                repeats += 1;
                reassembly.repeats()
            }
            (Ok(received), _) => {
                received?;
                let parts = reassembly.parts();
                match reassembly.receive(&datagram) {
                    Err(fault) => return Ok(Ending::Inconsistent(fault)),
                    Ok(Some(answer)) if Flags::of(&answer).has(Flags::TC) => {
                        return Ok(Ending::Unsplit);
                    }
                    Ok(Some(answer)) if parts == 0 => return Ok(Ending::Small(answer)),
                    Ok(Some(answer)) => return Ok(Ending::Joined(answer)),
                    Ok(None) if reassembly.parts() == parts => {}
                    Ok(None) => {
                        (last_heard, repeats) = (Instant::now(), 0);
                        round_trip.get_or_insert(last_heard - start);
                    }
                }
                reassembly.requests()
            }
        }
        .into_iter();
    }
}
