//! `[[encrypted_zone]]` and `[root_zone]`.

use std::fs::File;
use std::net::IpAddr;

use pqdns_config::values::{RootSource, Text};
use pqdns_config::{ConfigError, tables};
use pqdns_dnssec::Validator;
use pqdns_recursor::RootHints;
use pqdns_root::{MAX_MEBIBYTES, Source};
use pqdns_tls::Policy;
use pqdns_transport::Downloader;
use pqdns_wire::Name;
use rand::seq::SliceRandom;

use crate::Setup;
use crate::loader::{Loader, Unusable};
use crate::name_servers::Terms;
use crate::network::{DNS_PORT, Locate};

const PUBLIC_URL: &str = "https://www.internic.net/domain/root.zone";

/// One `[[encrypted_zone]]`.
#[derive(Debug)]
pub(crate) struct Demand {
    pub(crate) zone: Name,
    pub(crate) terms: Terms,
    /// The same in words. The saved cache's hash and the shared cache's keys are made from it.
    pub(crate) text: String,
}

impl Loader<'_> {
    pub(crate) fn demands(&self) -> Result<Vec<Demand>, ConfigError> {
        let tables = self.settings.encrypted_zone.iter().enumerate();
        tables
            .map(|(index, table)| self.demand(&format!("encrypted_zone.{index}"), table))
            .collect()
    }

    fn demand(&self, key: &str, table: &tables::EncryptedZone) -> Result<Demand, ConfigError> {
        let ca = table.ca.as_deref();
        let terms = Terms {
            policy: Policy::new(*table.post_quantum, None, None)
                .map_err(|error| self.invalid(key, error))?,
            roots: (!table.names.is_empty()).then(|| self.roots(key, ca)).transpose()?,
            names: Text::all(&table.names),
            pins: Text::all(&table.pins),
        };
        let ca = ca.map(|path| self.read(&format!("{key}.ca"), path)).transpose()?;
        let names = terms.names.iter().map(ToString::to_string);
        let proofs: Vec<_> = names.chain(terms.pins.iter().map(ToString::to_string)).collect();
        let text =
            format!("{proofs:?} {:?} {}", *table.post_quantum, ca.unwrap_or_default().trim());
        Ok(Demand { zone: table.zone.as_ref().map_or_else(Name::root, Text::get), terms, text })
    }

    pub(crate) fn check_root_zone(&self, validator: &Validator) -> Result<(), ConfigError> {
        let Some(table) = &self.settings.root_zone else { return Ok(()) };
        if !validator.covers(&Name::root()) {
            return Err(self.invalid("root_zone", Unusable::RootUnanchored));
        }
        for (index, source) in table.sources.iter().flatten().enumerate() {
            if let RootSource::File(path) = &**source
                && let path = self.document.resolve(path)
                && let Err(source) = File::open(&path)
            {
                let key = format!("root_zone.sources.{index}");
                return Err(self.invalid(&key, Unusable::Unreadable { path, source }));
            }
        }
        Ok(())
    }
}

impl Setup {
    /// For the sources of `[root_zone]` that have a URL.
    pub fn root_downloader(&self) -> Downloader {
        Downloader::new(MAX_MEBIBYTES << 20, self.web_proxy())
    }

    /// `None` without `[root_zone]`.
    pub(crate) fn root_sources(&self, locate: &Locate) -> Option<Vec<Source>> {
        let Some(sources) = &self.settings.root_zone.as_ref()?.sources else {
            return Some(self.usual_root_sources(&self.resolving.settings.recursion.hints, locate));
        };
        let source = |source: &Text<RootSource>| match source.get() {
            RootSource::Transfer(server) => {
                let socket = server.port.map(|port| (server.host, port).into());
                socket.or_else(|| locate(server.host, DNS_PORT)).map(Source::Transfer)
            }
            RootSource::Url(url) => Some(Source::Url(url)),
            RootSource::File(path) => Some(Source::File(self.document.resolve(path))),
        };
        Some(sources.iter().filter_map(source).collect())
    }

    fn usual_root_sources(&self, hints: &RootHints, locate: &Locate) -> Vec<Source> {
        let table = &self.settings.recursion;
        let is_on = |server: &IpAddr| if server.is_ipv4() { table.ipv4 } else { table.ipv6 };
        let mut servers: Vec<_> = hints.transfer_addresses().filter(is_on).collect();
        // So that not every resolver asks the first. Many homes have an IPv6 route that leads nowhere.
        servers.shuffle(&mut rand::rng());
        servers.sort_by_key(IpAddr::is_ipv6);
        let servers = servers.into_iter().filter_map(|server| locate(server, DNS_PORT));
        let url = PUBLIC_URL.parse().ok().filter(|_| table.root_hints.is_none());
        servers.map(Source::Transfer).chain(url.map(Source::Url)).collect()
    }
}
