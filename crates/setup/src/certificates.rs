//! `[tls]`: the certificates and the policy of the encrypted listeners.

use std::net::SocketAddr;
use std::sync::Arc;

use pqdns_config::ConfigError;
use pqdns_config::tables;
use pqdns_config::values::Text;
use pqdns_policy::Discovery;
use pqdns_tls::names::{Group, Suite};
use pqdns_tls::{Files, Identity, KeyAlgorithm, Origin, Policy, PostQuantum, ServerTls, TlsError};
use pqdns_transport::{DOH_PATH, Transport};

use crate::loader::Loader;
use crate::{OwnNames, Setup, TLS_FOLDER};

const ENCRYPTED: [Transport; 4] = [Transport::Dot, Transport::Doh, Transport::Doh3, Transport::Doq];

#[derive(Clone, Debug)]
pub(crate) struct Tls {
    policy: Policy,
    /// Empty for certificates from the local CA.
    pub(crate) files: Vec<Files>,
    /// Those of the keys in the files.
    pub(crate) algorithms: Vec<KeyAlgorithm>,
}

impl Loader<'_> {
    pub(crate) fn tls(&self) -> Result<Tls, ConfigError> {
        let table = &self.settings.tls;
        let first = self.certificate("tls.", table.certificate.as_deref(), table.key.as_deref())?;
        let second = table.second_certificate.as_deref();
        let second = self.certificate("tls.second_", second, table.second_key.as_deref())?;
        let loaded = first.into_iter().chain(second);
        let (files, algorithms) = loaded.map(|(files, loaded)| (files, loaded.algorithm())).unzip();
        let has_quic = self.settings.listen.has_quic();
        let policy = policy(&table.post_quantum, &table.groups, &table.cipher_suites, has_quic)
            .map_err(|error| self.invalid("tls", error))?;
        Ok(Tls { policy, files, algorithms })
    }
}

pub(crate) fn policy(
    post_quantum: &PostQuantum,
    groups: &Option<Vec<Text<Group>>>,
    suites: &Option<Vec<Text<Suite>>>,
    has_quic: bool,
) -> Result<Policy, TlsError> {
    let groups = groups.as_deref().map(Text::all);
    let policy = Policy::new(*post_quantum, groups, suites.as_deref().map(Text::all))?;
    if has_quic {
        policy.check_for_quic()?;
    }
    Ok(policy)
}

impl Setup {
    pub(crate) fn tls_policy(&self) -> &Policy {
        self.overrides.tls_policy.as_ref().unwrap_or(&self.tls.policy)
    }
}

/// What the encrypted listeners present and allow.
pub struct Certificates {
    identity: Arc<Identity>,
    /// For each of [`ENCRYPTED`].
    handshakes: Vec<ServerTls>,
    /// What those two were made from.
    table: tables::Tls,
    files: Vec<Files>,
    wanted: OwnNames,
}

impl Certificates {
    /// `None` if no listener is encrypted. What has not changed since `earlier` is shared with
    /// that, so its clients can still resume their sessions.
    pub fn load(setup: &Setup, earlier: Option<&Self>) -> Result<Option<Self>, TlsError> {
        if !setup.settings.listen.is_encrypted() {
            return Ok(None);
        }
        let table = setup.settings.tls.clone();
        let files = setup.tls.files.clone();
        let mut wanted = OwnNames::of(&setup.settings);
        wanted.configured.extend(setup.overrides.demo_name.clone());
        let scope = wanted.scope();
        // A local CA that is opened again may be able to take in a new name.
        let suffices = |earlier: &&Self| {
            let is_known = |name| earlier.identity.permits(name);
            earlier.files == files && scope.iter().all(is_known)
        };
        let earlier = earlier.filter(suffices);
        let identity = match earlier {
            Some(earlier) => earlier.identity.clone(),
            None => Identity::new(origin(setup, &wanted)?, &wanted.now())?,
        };
        let new = |transport: &Transport| {
            ServerTls::new(setup.tls_policy(), identity.clone(), transport.protocols())
        };
        let handshakes = match earlier.filter(|earlier| earlier.table == table) {
            Some(earlier) => earlier.handshakes.clone(),
            None => ENCRYPTED.iter().map(new).collect::<Result<_, _>>()?,
        };
        Ok(Some(Self { identity, handshakes, table, files, wanted }))
    }

    /// From now on, the listeners that were started with `earlier` shake hands as this says.
    pub fn take_over_from(&mut self, earlier: Self) {
        for (in_use, new) in earlier.handshakes.iter().zip(&self.handshakes) {
            in_use.replace_with(new);
        }
        self.handshakes = earlier.handshakes;
        self.refresh();
    }

    /// Takes up renewed files, or renews local certificates. It reads and signs, so it is slow.
    pub fn refresh(&self) {
        self.identity.refresh(&self.wanted.now());
    }

    /// One sentence for each name that the local CA may not issue for.
    pub fn warnings(&self) -> Vec<String> {
        let barred = self.wanted.now().into_iter().filter(|name| !self.identity.permits(name));
        let warning = |name| {
            format!(
                "the local CA was exported without {name}, so its certificates lack that name. To add \
                 it, remove {TLS_FOLDER}/exported from the state folder, reload, and give each device \
                 the CA again"
            )
        };
        barred.map(warning).collect()
    }

    /// The certificates themselves.
    pub fn identity(&self) -> &Arc<Identity> {
        &self.identity
    }

    /// `None` for a transport that is not encrypted.
    pub fn tls(&self, transport: Transport) -> Option<ServerTls> {
        let index = ENCRYPTED.iter().position(|&known| known == transport)?;
        self.handshakes.get(index).cloned()
    }

    /// How clients are pointed to `listeners`, if the certificates are good for that.
    pub fn discovery(&self, listeners: Vec<(&'static str, SocketAddr)>) -> Option<Discovery> {
        let mut all = self.identity.descriptions();
        let others = all.split_off(all.len().min(1));
        let mut common = all.pop()?;
        for other in others {
            common.names.retain(|name| other.names.contains(name));
            common.addresses.retain(|address| other.addresses.contains(address));
        }
        Discovery::new(&common.names, common.addresses, listeners, DOH_PATH)
    }
}

fn origin(setup: &Setup, wanted: &OwnNames) -> Result<Origin, TlsError> {
    if !setup.tls.files.is_empty() {
        return Ok(Origin::Files(setup.tls.files.clone()));
    }
    let local = Origin::local_for(setup.folder.join(TLS_FOLDER).as_deref(), &wanted.scope())?;
    Ok(if setup.overrides.demo_name.is_some() { local.unsaved() } else { local })
}
