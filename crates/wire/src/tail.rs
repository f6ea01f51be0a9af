//! The last record of a message that is otherwise left as it is: its OPT or its TSIG.

use crate::edns::PADDING;
use crate::query::REPLY_BLOCK;
use crate::reader::Reader;
use crate::{MAX_MESSAGE_LEN, RrType};

/// An option's code and length.
const OPTION_HEAD_LEN: usize = 4;

/// The record that ends a message.
#[non_exhaustive]
pub struct LastRecord<'a> {
    /// The message up to it.
    pub before: &'a [u8],
    /// Its type.
    pub rtype: RrType,
    /// Its data.
    pub rdata: &'a [u8],
}

impl<'a> LastRecord<'a> {
    /// `None` if `message` has no record, is malformed, or has further bytes.
    pub fn of(message: &'a [u8]) -> Option<Self> {
        let mut reader = Reader::new(message);
        let [_, _, questions, counts @ ..] = [(); 6].map(|()| reader.u16().unwrap_or(0));
        for _ in 0..questions {
            reader.skip_name().and_then(|()| reader.take(4)).ok()?;
        }
        let mut last = None;
        for _ in 0..counts.map(u32::from).into_iter().sum() {
            let before = &message[..message.len() - reader.rest().len()];
            reader.skip_name().ok()?;
            let rtype = RrType(reader.u16().ok()?);
            let _class_and_ttl = reader.take(6).ok()?;
            last = Some(Self { before, rtype, rdata: reader.sized().ok()?.rest() });
        }
        last.filter(|_| reader.rest().is_empty())
    }
}

/// Pads another server's reply (RFC 8467), if it ends in an OPT record that has no padding yet.
pub fn pad_reply(reply: &mut Vec<u8>) {
    let options = LastRecord::of(reply).filter(|last| last.rtype == RrType::OPT);
    let Some(options) = options.map(|last| last.rdata).filter(|options| !has_padding(options))
    else {
        return;
    };
    let options_start = reply.len() - options.len();
    let unpadded = reply.len() + OPTION_HEAD_LEN;
    let padded = unpadded.next_multiple_of(REPLY_BLOCK).min(MAX_MESSAGE_LEN);
    let Some(padding) = padded.checked_sub(unpadded) else { return };
    reply.extend([PADDING, padding as u16].map(u16::to_be_bytes).as_flattened());
    reply.resize(padded, 0);
    let options_len = (padded - options_start) as u16;
    reply[options_start - 2..options_start].copy_from_slice(&options_len.to_be_bytes());
}

fn has_padding(options: &[u8]) -> bool {
    let mut reader = Reader::new(options);
    let mut next_code = || reader.u16().ok().filter(|_| reader.sized().is_ok());
    std::iter::from_fn(&mut next_code).any(|code| code == PADDING)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Edns, Flags, Message, Name, Question};

    #[test]
    fn a_reply_is_padded_once_and_only_if_it_has_edns() {
        let question = Question::new(Name::root(), RrType::A);
        let edns = Edns { cookie: vec![7; 24], ..Edns::new(true) };
        let message = Message::query(question.clone(), Flags::QR, Some(edns));
        let mut reply = message.to_bytes();
        for _ in 0..2 {
            pad_reply(&mut reply);
            assert_eq!((reply.len(), Message::parse(&reply).unwrap()), (468, message.clone()));
        }
        for len in 0..reply.len() {
            assert!(LastRecord::of(&reply[..len]).is_none());
        }
        let mut bare = Message::query(question, Flags::QR, None).to_bytes();
        pad_reply(&mut bare);
        assert_eq!(bare.len(), 17);
    }
}
