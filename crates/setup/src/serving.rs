//! `[server]`, `[limits]`, `[proxy]` and `[fragments]`.

use std::env;
use std::num::NonZero;

use pqdns_cache::Limit;
use pqdns_config::ConfigError;
use pqdns_config::values::{Count, Text};
use pqdns_fragment::Method;
use pqdns_host::Account;
use pqdns_policy::{AccessList, CookieSecret};
use pqdns_transport::{Limits, Peers, Proxies};

use crate::Setup;
use crate::loader::{Loader, Unusable};

impl Loader<'_> {
    pub(crate) fn user(&self) -> Result<Option<Account>, ConfigError> {
        let server = &self.settings.server;
        let Some(name) = &server.user else { return Ok(None) };
        if server.state_dir.is_none() && env::var_os("STATE_DIRECTORY").is_none() {
            return Err(self.invalid("server.user", Unusable::UserWithoutFolder));
        }
        Account::find(name.trim()).map(Some).map_err(|error| self.invalid("server.user", error))
    }
}

impl Setup {
    /// The number of workers.
    pub fn threads(&self) -> usize {
        match self.settings.server.threads.get() {
            0 => std::thread::available_parallelism().map_or(1, NonZero::get),
            threads => threads as usize,
        }
    }

    /// Who may ask.
    pub fn access(&self) -> AccessList {
        let entries = &self.settings.server.allow;
        let networks: Vec<_> = entries.iter().filter_map(|entry| entry.network()).collect();
        let has_lan = networks.len() < entries.len();
        if has_lan { AccessList::lan_and(&networks) } else { AccessList::new(networks) }
    }

    /// `None` if any secret will do.
    pub fn cookie_secret(&self) -> Option<CookieSecret> {
        // Behind one address, a cookie from one instance must be good at the next (RFC 9018).
        let fleet = || Some(CookieSecret(self.shared_cache.as_ref()?.secret.derive("cookies")));
        self.settings.server.cookie_secret.as_ref().map(Text::get).or_else(fleet)
    }

    /// What clients may hold.
    pub fn limits(&self) -> Limits {
        let table = &self.settings.limits;
        let counts = |in_all: Count<1>, per_client: Count<1>| Limit {
            in_all: in_all.get() as usize,
            per_client: per_client.get() as usize,
        };
        Limits {
            connections: counts(table.connections, table.connections_per_client),
            handshakes: counts(table.handshakes, table.handshakes_per_client),
            queries: counts(table.queries, table.queries_per_client),
            buffers: Limit {
                in_all: table.buffers.bytes(),
                per_client: table.buffers_per_client.bytes(),
            },
            reply_rate: table.reply_rate.get(),
            lan: [AccessList::default().networks(), &Text::all(&table.lan)].concat(),
        }
    }

    /// The same, with connections lowered so that they leave file descriptors for resolving.
    pub fn limits_that_fit(&self) -> Limits {
        let mut limits = self.limits();
        limits.connections.in_all = pqdns_host::connections_that_fit(limits.connections.in_all);
        limits
    }

    /// Who may speak for other clients.
    pub fn proxies(&self) -> Proxies {
        let table = &self.settings.proxy;
        let forwarding = Text::all(&table.forwarded_for);
        Proxies::new(Text::all(&table.protocol), forwarding, table.header.get())
    }

    /// With whom fragments are spoken.
    pub fn peers(&self) -> Peers {
        let table = &self.settings.fragments;
        let with_qbf =
            Peers::default().with(&Text::all(&table.qbf), Method::Qbf, table.qbf_mode.mode());
        with_qbf.with(&Text::all(&table.arrf), Method::Arrf, table.arrf_mode.mode())
    }
}

#[cfg(test)]
mod tests {
    use pqdns_journal::Rotation;
    use pqdns_resolver::Caching;

    use super::*;

    /// Tests and benchmarks that use the libraries alone must see what the daemon does.
    #[test]
    fn the_defaults_of_the_file_are_those_of_the_libraries() {
        let setup = Setup::load(None).unwrap();
        let limits = Limits { lan: Vec::new(), ..setup.limits() };
        assert_eq!(
            format!("{:?}", (limits, setup.resolving.settings.caching, setup.journal.rotation)),
            format!("{:?}", (Limits::default(), Caching::default(), Rotation::default()))
        );
    }
}
