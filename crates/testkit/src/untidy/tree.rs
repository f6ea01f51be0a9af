//! A random tree of zones, in which each has at least one server that can be asked.

use std::fmt;

use pqdns_wire::{Name, Record, RrType};
use pqdns_zone::{Denial, ZoneSpec};

use super::Fault;
use crate::simulation::Dice;
use crate::{Internet, ROOT, Sent, host, key, name, records, signed, unsigned};

const TOP_LEVEL: [(&str, u8); 2] = [("tld", 2), ("org", 3)];

/// Zone `n` has the servers from `n` times this, plus ten.
const MAX_SERVERS: u8 = 4;

/// Nobody is there.
const NOWHERE: &str = "192.0.2.250";

/// How a zone's servers are named, and what its parent says of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Naming {
    Glued,
    /// The parent gives the glue only when it is asked for the name itself.
    GlueLeftOut,
    AtProvider,
    /// Beside names that no longer exist.
    AtProviderWithGoneNames,
    AtProviderWithStaleGlue,
}

pub(super) struct Site {
    pub(super) spec: ZoneSpec,
    naming: Naming,
    /// For each server, its number and its faults.
    pub(super) servers: Vec<(u8, Vec<Fault>)>,
    /// Whether a chain of DS records leads to it.
    pub(super) is_secure: bool,
    /// The site that its `alias` leads to.
    pub(super) alias: usize,
}

pub(super) struct Sites(pub(super) Vec<Site>);

impl Sites {
    pub(super) fn random(dice: &mut Dice) -> Self {
        let mut sites = Self(Vec::new());
        for _ in 0..3 + dice.below(4) {
            sites.add(dice);
        }
        sites
    }

    fn add(&mut self, dice: &mut Dice) {
        let index = self.0.len();
        let parent = (index > 0 && dice.once_in(4)).then(|| &self.0[dice.below(index)]);
        let above =
            parent.map_or(name(dice.pick(&TOP_LEVEL).0), |parent| parent.spec.origin.clone());
        let is_signed = dice.once_in(2);
        let is_secure = is_signed && parent.is_none_or(|parent| parent.is_secure);
        let alias = dice.below(index + 1);
        let origin = format!("z{index}.{above}");
        let target = self.0.get(alias).map_or(name(&origin), |site| site.spec.origin.clone());
        let text = format!("a.b A 10.0.0.1\nalias CNAME a.b.{target}\n");
        let servers = random_servers(dice, 10 + index as u8 * MAX_SERVERS, is_signed, is_secure);
        let mut spec = ZoneSpec {
            servers: servers.iter().map(|&(number, _)| host(number)).collect(),
            keys: is_signed.then(|| key("ed25519")).into_iter().collect(),
            denial: dice.pick(&[Denial::Nsec, Denial::Nsec3 { iterations: 0, opt_out: false }]),
            ..unsigned(&origin, 0, &text)
        };
        let namings = [
            Naming::Glued,
            Naming::GlueLeftOut,
            Naming::AtProvider,
            Naming::AtProviderWithGoneNames,
            Naming::AtProviderWithStaleGlue,
        ];
        let naming = dice.pick(&namings[..if index == 0 { 2 } else { 5 }]);
        if !matches!(naming, Naming::Glued | Naming::GlueLeftOut) {
            let provider = &mut self.0[dice.below(index)].spec;
            for &(number, _) in &servers {
                provider.records += &format!("ns{number} A {}\n", host(number));
                spec.name_servers.push(name(&format!("ns{number}.{}", provider.origin)));
            }
            let gone = name(&format!("gone{index}.{}", provider.origin));
            spec.name_servers.extend((naming == Naming::AtProviderWithGoneNames).then_some(gone));
        }
        self.0.push(Site { spec, naming, servers, is_secure, alias });
    }

    pub(super) fn specs(&self) -> Vec<ZoneSpec> {
        let top = TOP_LEVEL.into_iter().chain([(".", ROOT)]);
        let top = top.map(|(origin, server)| signed(origin, server, ""));
        top.chain(self.0.iter().map(|site| site.spec.clone())).collect()
    }

    pub(super) fn afflict(&self, internet: &Internet) {
        for site in &self.0 {
            site.spoil_referrals(internet);
            for (server, faults) in &site.servers {
                faults.iter().for_each(|fault| fault.afflict(internet, *server));
            }
        }
    }
}

/// The first can be asked, with up to two faults. Each other is as likely to be useless.
fn random_servers(
    dice: &mut Dice,
    first: u8,
    is_signed: bool,
    is_secure: bool,
) -> Vec<(u8, Vec<Fault>)> {
    let fatal = [Fault::FATAL, if is_secure { Fault::BOGUS } else { &[] }].concat();
    let forgivable =
        [Fault::FORGIVABLE, if is_signed { &[] } else { Fault::FORGIVABLE_IF_UNSIGNED }].concat();
    let count = 1 + dice.below(MAX_SERVERS.into()) as u8;
    let server = |number| {
        if number != first && dice.once_in(2) {
            return (number, vec![dice.pick(&fatal)]);
        }
        let mut faults: Vec<Fault> = Vec::new();
        for _ in 0..dice.below(3) {
            let fault = dice.pick(&forgivable);
            faults.extend(faults.iter().all(|other| other.goes_with(fault)).then_some(fault));
        }
        (number, faults)
    };
    (first..first + count).map(server).collect()
}

impl Site {
    fn spoil_referrals(&self, internet: &Internet) {
        let origin = self.spec.origin.clone();
        let stale = |name: &Name| records(&format!("{name} A {NOWHERE}"));
        let glue: Vec<_> = match self.naming {
            Naming::GlueLeftOut => Vec::new(),
            Naming::AtProviderWithStaleGlue => {
                self.spec.name_servers.iter().flat_map(stale).collect()
            }
            _ => return,
        };
        let own_server = origin.child(b"ns").unwrap();
        let is_other = move |sent: &Sent| sent.question.name != own_server;
        internet.alter(is_other, move |reply| {
            let is_its = |record: &Record| record.rtype == RrType::NS && record.owner == origin;
            if reply.authority.iter().any(is_its) {
                reply.additional = glue.clone();
            }
        });
    }
}

impl fmt::Display for Sites {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|Site { spec, naming, servers, is_secure, .. }| {
            let names = spec.name_servers.first().map(ToString::to_string).unwrap_or_default();
            writeln!(f, "{} secure={is_secure} {naming:?} {names} {servers:?}", spec.origin)
        })
    }
}
