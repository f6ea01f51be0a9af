//! The client of a DoH request, from `X-Forwarded-For` and its like, or `Forwarded` (RFC 7239).

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use hyper::HeaderMap;
use hyper::header::{FORWARDED, HeaderName};

use super::Proxies;
use crate::Client;

/// The one header that is believed. A proxy passes on any other just as its client wrote it.
#[derive(Clone, Debug)]
pub struct ForwardingHeader(HeaderName);

impl Default for ForwardingHeader {
    fn default() -> Self {
        Self(HeaderName::from_static("x-forwarded-for"))
    }
}

impl FromStr for ForwardingHeader {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = |_| {
            format!("{text:?} is not a header's name, such as \"X-Forwarded-For\" or \"Forwarded\"")
        };
        text.parse().map(Self).map_err(wrong)
    }
}

impl Proxies {
    /// Who is behind a request from `peer`. `None` if a listed proxy does not say so plainly.
    ///
    /// Each proxy appends its own peer, so the list is read from its end, as far as it names listed
    /// proxies. What comes before that is the client's own invention.
    pub(crate) fn client_of(&self, peer: Client, headers: &HeaderMap) -> Option<Client> {
        if !self.forwards(peer.address.ip()) {
            return Some(peer);
        }
        let lines = headers.get_all(&self.header.0);
        let mut client = None;
        let hops = lines.iter().rev().flat_map(|line| split_from_end(line.as_bytes(), b','));
        for hop in hops.filter(|hop| !hop.is_empty()) {
            let node = if self.header.0 == FORWARDED { for_parameter(hop)? } else { hop };
            let address = *client.insert(parse_node(node)?);
            if !self.forwards(address.ip()) {
                break;
            }
        }
        // The proxy's key exchange with us says nothing of the client's with it.
        client.map(Client::plain).or((!headers.contains_key(&self.header.0)).then_some(peer))
    }
}

/// Quotes are matched from the end too, so that one left open by the client swallows nothing of the
/// proxy's.
fn split_from_end(text: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let mut is_quoted = false;
        let at = (0..text.len()).rev().find(|&at| {
            let is_escaped = is_quoted && text[..at].ends_with(b"\\");
            is_quoted ^= text[at] == b'"' && !is_escaped;
            text[at] == separator && !is_quoted
        });
        rest = at.map(|at| &text[..at]);
        Some(text[at.map_or(0, |at| at + 1)..].trim_ascii())
    })
}

fn for_parameter(element: &[u8]) -> Option<&[u8]> {
    split_from_end(element, b';').find_map(|pair| {
        let (name, value) = pair.split_at_checked(4)?;
        name.eq_ignore_ascii_case(b"for=").then_some(value)
    })
}

/// An address, perhaps in quotes or brackets, and perhaps with a port, which may be obfuscated.
fn parse_node(node: &[u8]) -> Option<SocketAddr> {
    let node = str::from_utf8(node).ok()?.trim_matches('"');
    let address = |text: &str| text.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    let (address, port) = address(node).map(|address| (address, "")).or_else(|| {
        let (host, port) = node.rsplit_once(':')?;
        Some((address(host)?, port))
    })?;
    Some((address.to_canonical(), port.parse().unwrap_or(0)).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client(peer: &str, header: &'static str, lines: &[&str]) -> Option<String> {
        let proxies =
            Proxies::new(Vec::new(), vec!["10.0.0.0/24".parse().unwrap()], header.parse().unwrap());
        let mut headers = HeaderMap::new();
        headers.insert("x-other", "192.0.2.99".parse().unwrap());
        for line in lines {
            headers.append(header, line.parse().unwrap());
        }
        let peer = Client::plain((peer.parse::<IpAddr>().unwrap(), 1).into());
        Some(proxies.client_of(peer, &headers)?.address.ip().to_string())
    }

    #[test]
    fn the_client_is_the_last_hop_that_is_no_listed_proxy() {
        let [list, standard] = ["x-forwarded-for", "forwarded"];
        for (header, lines, expected) in [
            (list, &[][..], Some("10.0.0.1")),
            (list, &["192.0.2.1"], Some("192.0.2.1")),
            (list, &["127.0.0.1, 192.0.2.1:80 ,10.0.0.2"], Some("192.0.2.1")),
            (list, &["127.0.0.1", "2001:DB8::1"], Some("2001:db8::1")),
            (list, &["\"nonsense, ::ffff:192.0.2.1"], Some("192.0.2.1")),
            (list, &["127.0.0.1, unknown"], None),
            (list, &[""], None),
            (list, &["192.0.2.1,"], Some("192.0.2.1")),
            (
                standard,
                &["for=127.0.0.1, For=\"[2001:db8::1]:_a\";proto=https"],
                Some("2001:db8::1"),
            ),
            (standard, &["for=127.0.0.1;a=\", for=192.0.2.1"], Some("192.0.2.1")),
            (standard, &[r#"for=192.0.2.1;host="a\",for=127.0.0.1;b=\\""#], Some("192.0.2.1")),
            (standard, &["for=127.0.0.1, proto=https"], None),
            (standard, &["for=_hidden"], None),
        ] {
            assert_eq!(client("10.0.0.1", header, lines).as_deref(), expected, "{lines:?}");
            assert_eq!(client("10.0.1.1", header, lines).unwrap(), "10.0.1.1");
        }
    }
}
