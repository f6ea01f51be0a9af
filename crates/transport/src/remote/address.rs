//! The address of a resolver, as people write it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV6};
use std::str::FromStr;
use std::{fmt, io};

use hyper::Uri;
use pqdns_wire::Name;
use rustls::pki_types::ServerName;

use crate::DOH_PATH;

/// A way to carry DNS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "standard names")]
pub enum Transport {
    Udp,
    Tcp,
    Dot,
    Doh,
    Doh3,
    Doq,
}

impl Transport {
    const ALL: [Self; 6] = [Self::Udp, Self::Tcp, Self::Dot, Self::Doh, Self::Doh3, Self::Doq];

    /// Its label in metrics, as a listener and as an upstream; its URL scheme; and its port.
    fn row(self) -> ([&'static str; 2], &'static str, u16) {
        match self {
            Self::Udp => (["udp", "upstream_udp"], "udp", 53),
            Self::Tcp => (["tcp", "upstream_tcp"], "tcp", 53),
            Self::Dot => (["dot", "upstream_dot"], "tls", 853),
            Self::Doh => (["doh", "upstream_doh"], "https", 443),
            Self::Doh3 => (["doh3", "upstream_doh3"], "h3", 443),
            Self::Doq => (["doq", "upstream_doq"], "quic", 853),
        }
    }

    /// Its label in the metrics of a listener.
    pub fn label(self) -> &'static str {
        self.row().0[0]
    }

    /// Its label in the metrics of connections that we make.
    pub fn upstream_label(self) -> &'static str {
        self.row().0[1]
    }

    /// Its scheme in a server's address.
    pub fn scheme(self) -> &'static str {
        self.row().1
    }

    /// Its ALPN protocols, best first. Plain transports have none.
    pub fn protocols(self) -> &'static [&'static str] {
        match self {
            Self::Udp | Self::Tcp => &[],
            Self::Dot => &["dot"],
            Self::Doh => &["h2", "http/1.1", "http/1.0"],
            Self::Doh3 => &["h3"],
            Self::Doq => &["doq"],
        }
    }

    /// Whether it is encrypted.
    pub fn is_encrypted(self) -> bool {
        !self.protocols().is_empty()
    }

    /// How long a listener keeps a quiet connection, where EDNS may say so (RFC 7828).
    pub fn keepalive(self) -> Option<std::time::Duration> {
        match self {
            Self::Tcp => Some(crate::IDLE_TIMEOUT),
            Self::Dot => Some(crate::ENCRYPTED_IDLE_TIMEOUT),
            _ => None,
        }
    }
}

/// Where a resolver is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Host {
    /// At this address.
    Address(IpAddr),
    /// At the addresses of this name, which someone must look up.
    Name(Name),
}

/// `[SCHEME://]HOST[%INTERFACE][:PORT][/PATH][#NAME]`, where `NAME` is the one on the certificate.
#[derive(Clone)]
pub struct Address {
    /// How it is reached.
    pub transport: Transport,
    /// Where.
    pub host: Host,
    /// On which port.
    pub port: u16,
    /// The name or number of the interface, for a link-local host.
    interface: Option<String>,
    pub(super) server_name: ServerName<'static>,
    /// What HTTP requests ask for.
    pub(super) uri: Uri,
}

impl Address {
    /// Whether it is link-local and names no interface, so that it can never be reached.
    pub fn lacks_interface(&self) -> bool {
        is_link_local(&self.host) && self.interface.is_none()
    }

    /// The same resolver over plain TCP.
    pub fn over_tcp(&self) -> Self {
        Self { transport: Transport::Tcp, ..self.clone() }
    }

    /// Its socket at `host`. The interface is looked up each time, since it may come and go.
    pub(super) fn socket_at(&self, host: IpAddr) -> io::Result<SocketAddr> {
        let (IpAddr::V6(host), Some(interface)) = (host, &self.interface) else {
            return Ok((host, self.port).into());
        };
        let missing = || {
            io::Error::new(io::ErrorKind::NotFound, format!("there is no interface {interface}"))
        };
        let scope =
            interface.parse().ok().or_else(|| interface_number(interface)).ok_or_else(missing)?;
        Ok(SocketAddrV6::new(host, self.port, 0, scope).into())
    }

    /// The host name that its certificate must be for, unless that is an address.
    pub fn certificate_name(&self) -> Option<Name> {
        match &self.server_name {
            ServerName::DnsName(name) => name.as_ref().parse().ok(),
            _ => None,
        }
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text).map_err(|cause| format!("{text:?} is not a server address: {cause}"))
    }
}

impl Address {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("udp", text));
        let transport = Transport::ALL
            .into_iter()
            .find(|transport| transport.scheme().eq_ignore_ascii_case(scheme));
        let transport = transport.ok_or("the schemes are udp, tcp, tls, https, h3 and quic")?;
        let (rest, name) =
            rest.split_once('#').map_or((rest, None), |(rest, name)| (rest, Some(name)));
        // Providers publish their address as a template.
        let rest = rest.trim_end_matches("{?dns}");
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        if path.len() > 1 && !matches!(transport, Transport::Doh | Transport::Doh3) {
            return Err("only https and h3 have a path");
        }
        if name.is_some() && !transport.is_encrypted() {
            return Err("a #name is checked against a certificate, so it needs tls://, https://, \
                        h3:// or quic://");
        }
        let (host, port) = split_port(authority)?;
        let (host, interface) = match host.split_once('%') {
            Some((host, interface)) => (host, Some(interface.to_owned())),
            None => (host, None),
        };
        let port = port.unwrap_or(transport.row().2);
        let name = name.unwrap_or(host).trim_end_matches('.').to_ascii_lowercase();
        let bad_host = "the host is neither an address nor a name";
        let server_name = ServerName::try_from(name.clone()).map_err(|_| bad_host)?;
        let host = match ServerName::try_from(host).map_err(|_| bad_host)? {
            ServerName::IpAddress(address) => Host::Address(address.into()),
            _ if host.eq_ignore_ascii_case("localhost") => {
                Host::Address(Ipv4Addr::LOCALHOST.into())
            }
            _ => Host::Name(host.parse().map_err(|_| bad_host)?),
        };
        if interface.as_ref().is_some_and(|interface| interface.is_empty() || !is_link_local(&host))
        {
            return Err(
                "`%` and an interface can follow only a link-local address, as in fe80::1%eth0",
            );
        }
        let name = if name.contains(':') { format!("[{name}]") } else { name };
        let authority = if port == 443 { name } else { format!("{name}:{port}") };
        let uri = format!("https://{authority}{}", if path.is_empty() { DOH_PATH } else { path });
        let uri = uri.parse().map_err(|_| "the path has a character that a URL cannot")?;
        Ok(Self { transport, host, port, interface, server_name, uri })
    }
}

/// Instances that share a cache compare this text, so an address without an interface keeps its
/// form.
impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Address");
        fields
            .field("transport", &self.transport)
            .field("host", &self.host)
            .field("port", &self.port);
        fields.field("server_name", &self.server_name).field("uri", &self.uri);
        if let Some(interface) = &self.interface {
            fields.field("interface", interface);
        }
        fields.finish()
    }
}

/// Leaves out the path, which may hold an account's secret.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = match &self.host {
            Host::Address(address) if let Some(interface) = &self.interface => {
                format!("[{address}%{interface}]")
            }
            Host::Address(IpAddr::V6(address)) => format!("[{address}]"),
            Host::Address(address) => address.to_string(),
            Host::Name(name) => name.to_string().trim_end_matches('.').to_owned(),
        };
        write!(f, "{}://{host}:{}", self.transport.scheme(), self.port)
    }
}

fn is_link_local(host: &Host) -> bool {
    matches!(host, Host::Address(IpAddr::V6(address)) if address.is_unicast_link_local())
}

#[cfg(unix)]
fn interface_number(name: &str) -> Option<u32> {
    nix::net::if_::if_nametoindex(name).ok()
}

#[cfg(not(unix))]
fn interface_number(_: &str) -> Option<u32> {
    None
}

fn split_port(authority: &str) -> Result<(&str, Option<u16>), &'static str> {
    // Unbound writes the port after an @.
    let split = authority.rsplit_once('@').or_else(|| {
        authority.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'))
    });
    let (host, port) = split.map_or((authority, None), |(host, port)| (host, Some(port)));
    let port = port.map(|port| {
        port.parse().ok().filter(|&port| port != 0).ok_or("the port is not from 1 to 65535")
    });
    Ok((host.trim_matches(['[', ']']), port.transpose()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_in_every_form() {
        for (text, place, uri) in [
            ("192.0.2.1", "udp://192.0.2.1:53", "https://192.0.2.1:53/dns-query"),
            ("2001:db8::1", "udp://[2001:db8::1]:53", "https://[2001:db8::1]:53/dns-query"),
            ("TCP://[::1]:5335", "tcp://[::1]:5335", "https://[::1]:5335/dns-query"),
            (
                "tls://192.0.2.1@8853#DNS.example.",
                "tls://192.0.2.1:8853",
                "https://dns.example:8853/dns-query",
            ),
            (
                "https://dns.example/secret{?dns}",
                "https://dns.example:443",
                "https://dns.example/secret",
            ),
            ("h3://[::1]#dns.example", "h3://[::1]:443", "https://dns.example/dns-query"),
            ("fe80::1%eth0", "udp://[fe80::1%eth0]:53", "https://[fe80::1]:53/dns-query"),
            ("tls://[fe80::1%2]:8853#a", "tls://[fe80::1%2]:8853", "https://a:8853/dns-query"),
            ("quic://localhost", "quic://127.0.0.1:853", "https://localhost:853/dns-query"),
        ] {
            let address: Address = text.parse().unwrap();
            assert_eq!((address.to_string(), address.uri.to_string()), (place.into(), uri.into()));
        }
        for bad in [
            "",
            "http://a.example",
            "tls://",
            "tls://a:0",
            "tls://a/x",
            "192.0.2.1#a",
            "192.0.2",
            "https://a/ b",
            "tls://a#",
            "192.0.2.1%eth0",
            "[fe80::1%]:53",
        ] {
            assert!(bad.parse::<Address>().is_err(), "{bad}");
        }
    }
}
