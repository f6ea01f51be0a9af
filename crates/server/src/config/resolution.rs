//! `[recursion]`, `[fragments]` and `[dnssec]`.

use pqdns_dnssec::{Numbering, TrustAnchors, Validator};
use pqdns_fragment::Method;
use pqdns_recursor::RootHints;
use pqdns_transport::Peers;

use super::{ConfigError, Source, schema};

impl Source<'_> {
    pub(super) fn recursion(
        &self,
        recursion: schema::Recursion,
    ) -> Result<pqdns_recursor::Settings, ConfigError> {
        let ipv4 = *recursion.ipv4.get_ref();
        let ipv6 = *recursion.ipv6.get_ref();
        if !ipv4 && !ipv6 {
            return Err(self.invalid_at(
                recursion.ipv6.span().start,
                "`ipv4` and `ipv6` are both off, so no server could be asked",
            ));
        }
        let hints =
            recursion.root_hints.map(|path| self.read(&path, RootHints::parse)).transpose()?;
        let hints = hints.unwrap_or_else(RootHints::public);
        if !hints.addresses().any(|address| if address.is_ipv4() { ipv4 } else { ipv6 }) {
            let off = if ipv4 { &recursion.ipv6 } else { &recursion.ipv4 };
            return Err(self.invalid_at(
                off.span().start,
                "the root hints have addresses only in the family that this turns off",
            ));
        }
        Ok(pqdns_recursor::Settings {
            hints,
            minimise: recursion.qname_minimisation,
            cookies: recursion.cookies,
            random_case: recursion.random_case,
            ipv4,
            ipv6,
            forward: Vec::new(),
        })
    }

    pub(super) fn peers(&self, table: &schema::Fragments) -> Result<Peers, ConfigError> {
        if let Some(both) = table.arrf.iter().find(|network| table.qbf.contains(network)) {
            let cause = format!("{} is listed for both qbf and arrf", both.get_ref().0);
            return Err(self.invalid_at(both.span().start, cause));
        }
        let mut peers = Peers::default();
        for (method, networks, mode) in [
            (Method::Qbf, &table.qbf, &table.qbf_mode),
            (Method::Arrf, &table.arrf, &table.arrf_mode),
        ] {
            let mode = match mode {
                Some(name) => method
                    .mode(name.get_ref().trim())
                    .map_err(|cause| self.invalid_at(name.span().start, cause))?,
                None => method.fastest_mode(),
            };
            let networks: Vec<_> = networks.iter().map(|network| network.get_ref().0).collect();
            peers = peers.with(&networks, method, mode);
        }
        Ok(peers)
    }

    pub(super) fn validator(&self, dnssec: schema::Dnssec) -> Result<Validator, ConfigError> {
        let mut numbering = Numbering::default();
        for (zone, numbers) in dnssec.numbering {
            for (number, algorithm) in numbers {
                numbering.insert(zone.0.clone(), number.0.0, algorithm.0);
            }
        }
        let mut anchors = match dnssec.trust_anchors {
            _ if !dnssec.validate => TrustAnchors::default(),
            Some(path) => self.read(&path, |text| TrustAnchors::parse(text, &numbering))?,
            None => TrustAnchors::root(),
        };
        dnssec.insecure.into_iter().for_each(|name| anchors.add_negative(name.0));
        Ok(Validator::new(anchors, numbering, dnssec.refuse_downgrade))
    }
}
