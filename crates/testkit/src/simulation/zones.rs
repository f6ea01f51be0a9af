//! A random tree of zones, and the copies of it that an attacker could make.

use std::sync::{LazyLock, OnceLock};

use pqdns_wire::Name;
use pqdns_zone::{Denial, Tree, Validity, ZoneKey, ZoneSpec};

use super::Dice;
use crate::{START, host, key, name, unsigned};

const YEAR: u32 = 365 * 86_400;

/// Those with records, those without, and those below an alias, a wildcard or an empty name.
const PREFIXES: [&str; 11] = [
    "www.",
    "",
    "gone.",
    "alias.",
    "x.wild.",
    "wild.",
    "www.moved.",
    "a.b.",
    "b.",
    "x.gone.",
    "x.y.wild.",
];
const TYPES: [&str; 6] = ["A", "A", "A", "MX", "DS", "CNAME"];

/// Keys are slow to make. Each zone has its own, and the last are the attacker's.
static KEYS: LazyLock<[[ZoneKey; 3]; 9]> =
    LazyLock::new(|| std::array::from_fn(|_| ["ed25519", "ml-dsa-44", "falcon-512"].map(key)));

/// How a false copy of the tree is signed.
#[derive(Clone, Copy)]
pub(super) enum Forgery {
    Unsigned,
    OwnKeys,
    /// By the real keys, years ago.
    Expired,
    /// By the real classical keys, which a quantum computer has broken.
    Downgraded,
}

pub(super) struct Zones {
    specs: Vec<ZoneSpec>,
    forgeries: [OnceLock<Tree>; 4],
}

impl Zones {
    pub(super) fn random(dice: &mut Dice) -> Self {
        let mut origins = vec![Name::root()];
        for index in 1..3 + dice.below(6) {
            // Some are two labels below their parent.
            let labels =
                if dice.once_in(4) { format!("z{index}.gap.") } else { format!("z{index}.") };
            origins.push(name(&under(&labels, &dice.pick(&origins[index / 3..]))));
        }
        let specs = origins.iter().zip(&*KEYS).enumerate().map(|(index, (origin, keys))| {
            let ttl = dice.pick(&[3600, 0, 5, 200_000]);
            let alias = under(dice.pick(&PREFIXES), &dice.pick(&origins));
            let moved = dice.pick(&origins);
            let records = format!(
                "$TTL {ttl}\n@ MX 1 www\nalias CNAME {alias}\n*.wild A 10.0.1.{index}\na.b A 10.0.2.{index}\nmoved DNAME {moved}"
            );
            let kinds: &[usize] = dice.pick(&[&[0][..], &[0], &[1], &[2], &[0, 1], &[0, 1], &[]][..if index == 0 { 6 } else { 7 }]);
            let nsec3 = |opt_out| Denial::Nsec3 { iterations: 0, opt_out };
            // Some share a server with the zone before them, which may be their parent.
            let server = 1 + index.saturating_sub(dice.once_in(4).into()) as u8;
            ZoneSpec {
                servers: [server, 101 + index as u8].map(host)[..1 + dice.below(2)].into(),
                keys: kinds.iter().map(|&kind| keys[kind].clone()).collect(),
                denial: dice.pick(&[Denial::Nsec, nsec3(false), nsec3(true)]),
                publish_ds: index == 0 || !dice.once_in(8),
                ..unsigned(&origin.to_string(), server, &records)
            }
        });
        Self { specs: specs.collect(), forgeries: Default::default() }
    }

    pub(super) fn tree(&self) -> Tree {
        Tree::build(&self.specs, Validity::around(START)).unwrap()
    }

    pub(super) fn question(&self, dice: &mut Dice) -> String {
        let origin = &self.specs[dice.below(self.specs.len())].origin;
        format!("{} {}", under(dice.pick(&PREFIXES), origin), dice.pick(&TYPES))
    }

    /// For each zone, the name of its `www`, and whether an unbroken chain of DS records leads
    /// there.
    pub(super) fn chains(&self) -> impl Iterator<Item = (String, bool)> {
        self.specs.iter().map(|spec| {
            let mut above = self.specs.iter().filter(|other| spec.origin.is_within(&other.origin));
            (
                under("www.", &spec.origin),
                above.all(|zone| zone.publish_ds && !zone.keys.is_empty()),
            )
        })
    }

    /// Whether `zone` has a post-quantum key beside its classical one.
    pub(super) fn has_both_kinds(&self, zone: &Name) -> bool {
        self.specs.iter().any(|spec| spec.origin == *zone && spec.keys.len() == 2)
    }

    /// The same names with other addresses, and with names added where there were none.
    pub(super) fn forged(&self, forgery: Forgery) -> &Tree {
        self.forgeries[forgery as usize].get_or_init(|| {
            let forge = |spec: &ZoneSpec| ZoneSpec {
                records: spec
                    .records
                    .replace("10.0.", "10.6.")
                    .replace("alias CNAME", "gone CNAME"),
                keys: match forgery {
                    Forgery::Unsigned => Vec::new(),
                    Forgery::OwnKeys => KEYS[8][..1].into(),
                    Forgery::Expired => spec.keys.clone(),
                    Forgery::Downgraded => spec.keys.iter().take(1).cloned().collect(),
                },
                ..spec.clone()
            };
            let signed_at =
                if matches!(forgery, Forgery::Expired) { START - 5 * YEAR } else { START };
            Tree::build(
                &self.specs.iter().map(forge).collect::<Vec<_>>(),
                Validity::around(signed_at),
            )
            .unwrap()
        })
    }
}

fn under(labels: &str, origin: &Name) -> String {
    if origin.is_root() && !labels.is_empty() { labels.into() } else { format!("{labels}{origin}") }
}
