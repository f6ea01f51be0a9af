//! Recognises an answer that a filtering upstream has made up.

use pqdns_wire::{Content, ExtendedError, InfoCode, Message, RrSet, RrType, Step};

/// Of an upstream's own words.
const MAX_QUOTE_LEN: usize = 200;

/// The upstream's own word that it has blocked the name.
pub(super) fn declared_block(reply: &Message) -> Option<&ExtendedError> {
    let mut errors = reply.edns.iter().flat_map(|edns| &edns.errors);
    errors.find(|error| error.code.is_block())
}

/// The reason to give if `last`, the last step of `reply`, is a block. Only of a `public` name is
/// that told from its shape, since routers deny their own names in the same way.
pub(super) fn block_reason(reply: &Message, last: &Step, is_public: bool) -> Option<ExtendedError> {
    if let Some(error) = declared_block(reply) {
        let text = format!("blocked by the upstream{}", quote(error));
        return Some(ExtendedError::new(error.code, text));
    }
    let how = match &last.content {
        Content::Records(_) if has_only_null_addresses(last) => "the null address",
        Content::NxDomain if !has_real_soa(last) => "NXDOMAIN without the zone's SOA",
        _ => return None,
    };
    let text = format!("probably blocked by the upstream, which gave {how}");
    is_public.then(|| ExtendedError::new(InfoCode::BLOCKED, text))
}

/// The text of `error`, safe to show, as the end of a sentence.
pub(super) fn quote(error: &ExtendedError) -> String {
    if error.text.is_empty() {
        return String::new();
    }
    format!(", saying: {:.MAX_QUOTE_LEN$}", error.text.escape_debug().to_string())
}

fn has_only_null_addresses(step: &Step) -> bool {
    let mut addresses = step.sets().iter().flat_map(RrSet::addresses).peekable();
    addresses.peek().is_some() && addresses.all(|address| address.is_unspecified())
}

/// A name that does not exist cannot own the SOA.
fn has_real_soa(step: &Step) -> bool {
    let name = &step.question.name;
    step.authority.iter().any(|set| set.rtype == RrType::SOA && name.is_below(&set.owner))
}
