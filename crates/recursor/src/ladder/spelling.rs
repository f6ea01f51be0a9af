//! Random letter case in a question, which a forger must guess as well
//! (draft-vixie-dnsext-dns0x20).

use pqdns_wire::{HEADER_LEN, Name};

/// The name of a question, as it was sent.
pub(super) struct Mixed(Vec<u8>);

impl Mixed {
    /// Mixes the case of `name` in `query`. Some letter is always raised, so that a server which
    /// lowers them all shows itself.
    pub(super) fn write(name: &Name, query: &mut [u8]) -> Self {
        let wire = &mut query[HEADER_LEN..][..name.as_wire().len()];
        while has_letters(name) && wire == name.as_wire() {
            // Length bytes are below 64, so none is taken for a letter.
            for chunk in wire.chunks_mut(64) {
                let bits: u64 = rand::random();
                let chosen =
                    chunk.iter_mut().enumerate().filter(|(index, _)| bits >> index & 1 == 1);
                chosen.for_each(|(_, byte)| byte.make_ascii_uppercase());
            }
        }
        Self(wire.to_vec())
    }

    /// Whether `reply` has the same case, or is an error without a question. Its question is then
    /// put in lower case, since the names in its records may point there.
    pub(super) fn is_echoed_in(&self, reply: &mut [u8]) -> bool {
        if reply.get(4..6) == Some(&[0, 0]) {
            return true;
        }
        let name = reply.get_mut(HEADER_LEN..HEADER_LEN + self.0.len());
        name.filter(|name| **name == self.0[..]).map(<[u8]>::make_ascii_lowercase).is_some()
    }
}

pub(super) fn has_letters(name: &Name) -> bool {
    name.as_wire().iter().any(u8::is_ascii_lowercase)
}
