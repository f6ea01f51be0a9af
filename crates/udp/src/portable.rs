//! One system call a datagram, through std alone.

use std::io;
use std::net::UdpSocket;

use crate::{Route, Slot};

pub(crate) fn configure(_: &UdpSocket) -> io::Result<()> {
    Ok(())
}

pub(crate) fn receive(socket: &UdpSocket, slots: &mut [Slot]) -> io::Result<usize> {
    for (filled, slot) in slots.iter_mut().enumerate() {
        match socket.recv_from(&mut slot.request) {
            Ok((len, peer)) => (slot.len, slot.route) = (len, Route { peer, local: None }),
            Err(error) if filled == 0 => return Err(error),
            Err(_) => return Ok(filled),
        }
    }
    Ok(slots.len())
}

pub(crate) fn send<'a>(socket: &UdpSocket, replies: impl Iterator<Item = (Route, &'a [u8])>) {
    for (route, reply) in replies {
        let _ = socket.send_to(reply, route.peer);
    }
}
