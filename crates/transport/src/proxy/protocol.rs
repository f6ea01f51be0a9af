//! Version 2 of HAProxy's PROXY protocol, before a stream or a datagram.

use std::io;
use std::net::SocketAddr;

use proxy_header::{Error, ParseConfig, ProxyHeader};
use tokio::io::{AsyncRead, AsyncReadExt};

/// The signature, the command, the family, and the length of the rest.
const FIXED_LEN: usize = 16;

/// With every optional field, real ones have a few hundred bytes.
const MAX_LEN: usize = 4096;

/// The signature and the command of a health check.
const LOCAL: &[u8] = b"\r\n\r\n\0\r\nQUIT\n\x20";

const CONFIG: ParseConfig = ParseConfig { include_tlvs: false, allow_v1: false, allow_v2: true };

/// The client that the header names, and the bytes after it. A health check names none, and is
/// the proxy's own.
pub(crate) fn strip_header(bytes: &[u8], proxy: SocketAddr) -> io::Result<(SocketAddr, &[u8])> {
    // Its other fields are to be ignored, which the parser does not do.
    if let Some(&[_, high, low]) = bytes.strip_prefix(LOCAL).and_then(<[u8]>::first_chunk) {
        let len = FIXED_LEN + usize::from(u16::from_be_bytes([high, low]));
        return Ok((proxy, bytes.get(len..).ok_or_else(not_a_header)?));
    }
    let (header, len) = ProxyHeader::parse(bytes, CONFIG).map_err(|_| not_a_header())?;
    let client = header.proxied_address().map_or(proxy, |addresses| addresses.source);
    Ok(((client.ip().to_canonical(), client.port()).into(), &bytes[len..]))
}

/// Reads the header and not a byte more.
pub(crate) async fn read_header(
    stream: &mut (impl AsyncRead + Unpin),
    proxy: SocketAddr,
) -> io::Result<SocketAddr> {
    let mut bytes = vec![0; FIXED_LEN];
    stream.read_exact(&mut bytes).await?;
    let len = FIXED_LEN + usize::from(u16::from_be_bytes([bytes[14], bytes[15]]));
    let may_be_one = bytes.starts_with(LOCAL)
        || matches!(ProxyHeader::parse(&bytes, CONFIG), Ok(_) | Err(Error::BufferTooShort));
    if len > MAX_LEN || !may_be_one {
        return Err(not_a_header());
    }
    bytes.resize(len, 0);
    stream.read_exact(&mut bytes[FIXED_LEN..]).await?;
    Ok(strip_header(&bytes, proxy)?.0)
}

fn not_a_header() -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        "it is not version 2 of the PROXY protocol, or is over 4 KiB",
    )
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const SIGNATURE: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";

    #[tokio::test]
    async fn a_stream_and_a_datagram_agree_on_any_damaged_header() {
        let proxy = "127.0.0.1:1".parse().unwrap();
        let whole =
            [SIGNATURE, b"\x21\x11\0\x10\x0a\0\0\x07\x0a\0\0\x01\0\x05\0\x35\x04\0\x01\0rest"]
                .concat();
        assert_eq!(
            strip_header(&whole, proxy).unwrap(),
            ("10.0.0.7:5".parse().unwrap(), &b"rest"[..])
        );
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..20_000 {
            let mut bytes = whole.clone();
            bytes[rng.random_range(10..whole.len())] =
                [0, 0x20, 0x21, 0x31, rng.random()][rng.random_range(0..5)];
            bytes.truncate(rng.random_range(0..2 * whole.len()));
            let mut stream = &bytes[..];
            let client = read_header(&mut stream, proxy).await.ok();
            assert_eq!(client.map(|client| (client, stream)), strip_header(&bytes, proxy).ok());
        }
    }
}
