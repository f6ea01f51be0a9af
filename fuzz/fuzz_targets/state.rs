//! A damaged cache file, with its checksum put right, and a damaged file of learned anchors.
#![no_main]

use std::sync::{Arc, LazyLock};

use libfuzzer_sys::fuzz_target;
use pqdns_crypto::Digest;
use pqdns_testkit::simulation::{Dice, block_on};
use pqdns_testkit::{Internet, World, signed, unsigned};
use pqdns_wire::Flags;
use pqdns_zone::Tree;

const QUESTIONS: [&str; 4] = ["www.a.tld", "gone.a.tld", "out.a.tld", "a.tld MX"];
const CHECKSUM_LEN: usize = 32;

/// The zones, the cache and the anchors.
static SAVED: LazyLock<(Arc<Tree>, Vec<u8>, String)> = LazyLock::new(|| {
    block_on(async {
        let world =
            World::new([signed("a.tld", 3, "out CNAME www.b.tld."), unsigned("b.tld", 4, "")]);
        for asked in QUESTIONS {
            world.ask(asked).await;
        }
        (world.tree(), world.resolver.save_cache(), world.resolver.restore_anchors("").to_text())
    })
});

fuzz_target!(|bytes: &[u8]| {
    let dice = &mut Dice::from_bytes(bytes);
    let (tree, cache, anchors) = &*SAVED;
    let mut cache = cache[..cache.len() - CHECKSUM_LEN].to_vec();
    let mut anchors = anchors.clone().into_bytes();
    pqdns_fuzz::edit(&mut cache, dice, 8);
    pqdns_fuzz::edit(&mut anchors, dice, 4);
    cache.extend(Digest::Sha256.of(&[&cache]).as_ref());
    block_on(async {
        let start = || {
            World::on(Internet::serving(Tree::clone(tree)), |settings, _| {
                settings.caching = Default::default()
            })
        };
        let world = start();
        let text = world.resolver.restore_anchors(&String::from_utf8_lossy(&anchors)).to_text();
        assert_eq!(start().resolver.restore_anchors(&text).to_text(), text);
        let _ = world.resolver.restore_cache(&cache);
        world.reply(dice.pick(&QUESTIONS), Flags::RD, true).await;
        assert!(world.resolver.restore_cache(&world.resolver.save_cache()).is_ok());
    });
});
