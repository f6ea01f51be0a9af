//! Takes the copy across a restart. It is verified again, so the file needs no checksum.

use pqdns_resolver::Resolver;
use pqdns_wire::{Message, Record};

use crate::copy::{Held, ZoneCopy};
use crate::{MAX_MEBIBYTES, RootZone};

const FILE: &str = "root.zone.state";

/// After it come the time of the download, and DNS messages, each after its length in four bytes.
const FORMAT: &[u8] = b"pqdns root zone, format 1\n";

/// Few enough for one message, even with post-quantum signatures.
const RECORDS_IN_A_MESSAGE: usize = 4;

/// The contents of the file. Records keep their own TTLs, which the digest covers.
pub(crate) fn encode(records: &[Record], confirmed: u32) -> Vec<u8> {
    let mut file = [FORMAT, &confirmed.to_be_bytes()].concat();
    for some in records.chunks(RECORDS_IN_A_MESSAGE) {
        let message = Message { answer: some.to_vec(), ..Message::default() }.to_bytes();
        file.extend((message.len() as u32).to_be_bytes());
        file.extend(message);
    }
    file
}

fn decode(file: &[u8]) -> Option<(Vec<Record>, u32)> {
    let (&confirmed, mut rest) = file.strip_prefix(FORMAT)?.split_first_chunk()?;
    let mut records = Vec::new();
    while let Some((&len, after)) = rest.split_first_chunk() {
        let message;
        (message, rest) = after.split_at_checked(u32::from_be_bytes(len) as usize)?;
        records.extend(Message::parse(message).ok()?.answer);
    }
    Some((records, u32::from_be_bytes(confirmed)))
}

impl RootZone {
    pub(crate) fn save(&self, file: &[u8]) {
        self.folder.write(FILE, file);
    }

    /// Takes up the saved copy, if `resolver` still trusts it. It needs a thread that may block.
    pub fn restore(&self, resolver: &Resolver) {
        let Some(file) = self.folder.read(FILE, (MAX_MEBIBYTES as u64) << 20) else { return };
        let Some((records, confirmed)) = decode(&file) else {
            return tracing::warn!("the saved root zone is damaged, or of an unknown format");
        };
        drop(file);
        let now = resolver.unix_time();
        let copy = ZoneCopy::verify(records, &resolver.validator(), now);
        match copy.and_then(|copy| Held::new(copy, confirmed, now)) {
            Ok(held) => {
                tracing::info!(serial = held.copy.soa.serial, "restored the root zone");
                self.held.store(Some(held.into()));
            }
            Err(cause) => tracing::warn!(%cause, "the saved root zone is not used"),
        }
    }
}
