//! Server cookies (RFC 7873), in the form of RFC 9018.

use std::net::IpAddr;

use siphasher::sip::SipHasher24;

/// How old, and how far in the future, a cookie may be (section 4.3).
const AGES: std::ops::RangeInclusive<i32> = -300..=3600;

/// The key of a server's cookies. Servers that share an address should share it.
#[derive(Clone, Copy)]
pub struct CookieSecret(pub [u8; 16]);

impl std::fmt::Debug for CookieSecret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("CookieSecret")
    }
}

impl CookieSecret {
    /// The option for the reply to a query that had `sent`. `now` is in seconds since 1970.
    pub fn reply(&self, sent: &[u8], client: IpAddr, now: u32) -> Option<[u8; 24]> {
        let mut input = [0; 32];
        input[..8].copy_from_slice(sent.get(..8)?);
        input[8] = 1;
        input[12..16].copy_from_slice(&now.to_be_bytes());
        let len = match client.to_canonical() {
            IpAddr::V4(v4) => fill(&mut input[16..], &v4.octets()),
            IpAddr::V6(v6) => fill(&mut input[16..], &v6.octets()),
        };
        let hash = SipHasher24::new_with_key(&self.0).hash(&input[..16 + len]);
        fill(&mut input[16..], &hash.to_le_bytes());
        input.first_chunk().copied()
    }

    /// Whether `sent` shows that the client has had a reply at its address lately.
    pub fn proves_address(&self, sent: &[u8], client: IpAddr, now: u32) -> bool {
        let made = sent.get(12..16).and_then(|bytes| bytes.try_into().ok()).map(u32::from_be_bytes);
        made.filter(|&made| AGES.contains(&now.wrapping_sub(made).cast_signed()))
            .and_then(|made| self.reply(sent, client, made))
            .is_some_and(|expected| expected == sent)
    }
}

fn fill(target: &mut [u8], bytes: &[u8]) -> usize {
    target[..bytes.len()].copy_from_slice(bytes);
    bytes.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_of_rfc_9018_is_made_and_holds_for_an_hour_at_one_address() {
        let secret = CookieSecret(0xe5e973e5a6b2a43f48e7dc849e37bfcf_u128.to_be_bytes());
        let now = 1_559_731_985;
        let client = [198, 51, 100, 100].into();
        let other = [198, 51, 100, 101].into();
        let cookie = secret.reply(&0x2464c4abcf10c957_u64.to_be_bytes(), client, now).unwrap();
        assert_eq!(cookie[8..], 0x010000005cf79f111f8130c3eee29480_u128.to_be_bytes());
        let proves = |(client, later)| secret.proves_address(&cookie, client, now + later);
        assert_eq!([(client, 3600), (client, 3601), (other, 0)].map(proves), [true, false, false]);
    }
}
