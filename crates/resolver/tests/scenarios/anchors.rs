//! Anchors that roll over, and a clock that is wrong.

use std::sync::{Arc, Mutex};

use pqdns_dnssec::records::key_tag;
use pqdns_testkit::*;
use pqdns_wire::Name;
use pqdns_zone::{Validity, ZoneKey, ZoneSpec};

use crate::{INSECURE, SECURE};

const DAY: u64 = 86_400;

/// The root has `zone_key` for its data, and `old` as its anchor.
struct Root {
    world: World,
    zone_key: ZoneKey,
    saved: Arc<Mutex<String>>,
}

impl Root {
    fn new(old: &ZoneKey) -> Self {
        let zone_key = key("ed25519");
        let root = ZoneSpec { keys: vec![old.clone(), zone_key.clone()], ..signed(".", ROOT, "") };
        let anchor = pqdns_dnssec::TrustAnchors::parse(
            &old.ds(&Name::root()).unwrap().to_string(),
            &Default::default(),
        )
        .unwrap();
        let world = World::with([root], |settings, _| settings.validator.replace_anchors(anchor));
        let saved = Arc::<Mutex<String>>::default();
        let rollover = world.resolver.restore_anchors("");
        let file = saved.clone();
        tokio::spawn(
            world
                .resolver
                .clone()
                .follow_anchors(rollover, move |text| *file.lock().unwrap() = text),
        );
        Self { world, zone_key, saved }
    }

    /// Publishes `keys`, and `revoked` with that flag. `signers` sign the set.
    fn publish(&self, keys: &[&ZoneKey], revoked: Option<&ZoneKey>, signers: &[&ZoneKey]) {
        let rdata = |key: &ZoneKey, flags| [&[1, flags], &key.dnskey()[2..]].concat();
        let as_published = |key: &ZoneKey| {
            rdata(
                key,
                if revoked.is_some_and(|revoked| revoked.tag() == key.tag()) { 0x81 } else { 1 },
            )
        };
        self.world.edit(".", ". DNSKEY", |set| {
            set.rdata = keys
                .iter()
                .copied()
                .chain(revoked)
                .chain([&self.zone_key])
                .map(|key| as_published(key).into())
                .collect();
            let sign = |key: &&ZoneKey| {
                let mut head = key.head(set, &Name::root(), Validity::around(START));
                head.key_tag = key_tag(&as_published(key));
                key.sign(&head, set).unwrap()
            };
            set.signatures = signers.iter().map(sign).collect();
        });
    }

    /// Whether a key set that only `signer` has signed is accepted.
    async fn trusts(&self, signer: &ZoneKey) -> bool {
        self.publish(&[signer], None, &[signer]);
        self.world.resolver.flush(&Name::root());
        self.world.ask("www.tld").await == SECURE
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_key_is_trusted_after_thirty_days_and_a_revoked_one_never_again() {
    let [old, new] = ["ed25519", "ecdsa-p256"].map(key);
    let root = Root::new(&old);
    for (days, is_trusted) in [(29, false), (2, true)] {
        root.publish(&[&old, &new], None, &[&old]);
        root.world.wait(days * DAY).await;
        assert_eq!(root.trusts(&new).await, is_trusted);
    }
    // Only a key's own signature revokes it.
    for (signers, is_trusted) in [(&[&new][..], true), (&[&new, &old], false)] {
        root.publish(&[&new], Some(&old), signers);
        root.world.wait(DAY).await;
        assert_eq!(root.trusts(&old).await, is_trusted);
    }
    root.publish(&[&old, &new], None, &[&old, &new]);
    root.world.wait(40 * DAY).await;
    assert!(!root.trusts(&old).await && root.trusts(&new).await);

    let saved = root.saved.lock().unwrap().clone();
    for (text, expected) in
        [(&saved[..], [false, true]), (&saved[..saved.len() - 3], [true, false])]
    {
        let restarted = Root::new(&old);
        restarted.world.resolver.restore_anchors(text);
        assert_eq!([restarted.trusts(&old).await, restarted.trusts(&new).await], expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_that_is_not_vouched_for_all_along_is_not_trusted() {
    let [old, forged, flickering] = ["ed25519"; 3].map(key);
    let root = Root::new(&old);
    for (keys, signer, days) in [
        (&[&old, &forged][..], &forged, 40),
        (&[&old, &flickering], &old, 20),
        (&[&old], &old, 1),
        (&[&old, &flickering], &old, 20),
    ] {
        root.publish(keys, None, &[signer]);
        root.world.wait(days * DAY).await;
    }
    assert!(
        !root.trusts(&forged).await && !root.trusts(&flickering).await && root.trusts(&old).await
    );
}

#[tokio::test(start_paused = true)]
async fn a_zone_that_revokes_its_only_anchor_fails_and_does_not_turn_insecure() {
    let old = key("ed25519");
    let root = Root::new(&old);
    root.publish(&[], Some(&old), &[&old]);
    root.world.wait(DAY).await;
    root.world.assert_fails("www.tld", 9, "").await;
}

#[tokio::test(start_paused = true)]
async fn with_the_clock_at_1970_only_a_time_servers_genuine_records_resolve() {
    let zones = [signed("ntp.tld", 3, "forged A 10.0.0.1"), signed("a.tld", 4, "")];
    let world = World::with(zones, |settings, _| settings.time_servers = vec![name("ntp.tld")]);
    world.edit("ntp.tld", "forged.ntp.tld", |set| set.rdata = vec![[10, 6, 6, 6].into()]);
    world.set_clock_error(-(START as i32));
    assert_eq!(world.ask("www.ntp.tld").await, INSECURE);
    for name in ["forged.ntp.tld", "www.a.tld"] {
        world.assert_fails(name, 8, "").await;
    }
    world.set_clock_error(0);
    world.wait(60).await;
    assert_eq!(world.ask("www.ntp.tld").await, SECURE);

    // With the clock right, a signature that only claims to be from the future earns nothing.
    world.edit("ntp.tld", "forged.ntp.tld", |set| {
        set.signatures = vec![
            [&set.signatures[0][..12], &(START + 999_999).to_be_bytes(), &set.signatures[0][16..]]
                .concat()
                .into(),
        ];
    });
    world.assert_fails("forged.ntp.tld", 8, "").await;
}
