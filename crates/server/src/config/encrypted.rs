//! `[tls]` and `[[forward]]`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use pqdns_crypto::{Scheme, Standing};
use pqdns_tls::names::{Group, Suite};
use pqdns_tls::{
    Certificate, CertificateName, Files, KeyAlgorithm, Policy, PostQuantum, Roots, TlsError,
};
use pqdns_transport::{Address, Host, Transport};
use pqdns_wire::Name;
use toml::Spanned;

use super::values::{Text, unwrap_all};
use super::{Config, ConfigError, Source, schema};
use crate::encryption::Certificates;

/// The settings of the encrypted listeners.
#[derive(Debug)]
pub(crate) struct Tls {
    pub(crate) policy: Policy,
    /// Empty for certificates from the local CA.
    pub(crate) certificates: Vec<Files>,
    /// The algorithms of their keys.
    pub(crate) algorithms: Vec<KeyAlgorithm>,
    /// Further names for those of the local CA.
    pub(crate) names: Vec<CertificateName>,
    /// Set by the demo, which must know the certificates before the server starts.
    pub(crate) loaded: Option<Certificates>,
}

impl Config {
    /// Replaces what the listeners may negotiate. Unlike a file, this can name any group.
    pub fn set_tls_policy(&mut self, policy: Policy) {
        self.tls.policy = policy;
    }

    /// What instances must agree on to share answers, beside what the resolver knows itself.
    pub(crate) fn sharing_scope(&self) -> String {
        let rules: BTreeSet<_> =
            self.forward.iter().map(|rule| format!("{} {}", rule.zone, rule.assurance)).collect();
        rules.into_iter().collect()
    }

    pub(super) fn upstream_warnings(&self) -> impl Iterator<Item = String> {
        let all = self.forward.iter().flat_map(|rule| rule.upstreams.iter().chain(&rule.bootstrap));
        let unreachable: BTreeSet<_> =
            all.filter(|address| address.lacks_interface()).map(ToString::to_string).collect();
        unreachable.into_iter().map(|address| {
            format!("{address} is link-local, so it can be reached only with its interface, as in fe80::1%eth0")
        })
    }

    /// A warning for each TLS algorithm in it that is not standard, or is slow.
    pub(super) fn algorithm_warnings(&self) -> impl Iterator<Item = String> {
        let policies = self.forward.iter().map(|rule| &rule.policy).chain([&self.tls.policy]);
        let keys = self.tls.algorithms.iter().map(|key| key.scheme());
        let experimental_keys =
            keys.clone().filter(|key| key.standing != Standing::Standard).map(Scheme::name);
        let experiments: BTreeSet<_> =
            policies.flat_map(Policy::experiments).chain(experimental_keys).collect();
        let slow = keys.filter(|key| key.signs_slowly()).map(|key| {
            format!(
                "{} signs slowly, and each QUIC handshake holds up the queries of its worker",
                key.name()
            )
        });
        experiments
            .into_iter()
            .map(|name| {
                format!("{name} is experimental: it is not standard, and few peers have it")
            })
            .chain(slow)
    }
}

/// One forward rule.
#[derive(Clone, Debug)]
pub(crate) struct Forward {
    pub(crate) zone: Name,
    pub(crate) upstreams: Vec<Address>,
    pub(crate) bootstrap: Vec<Address>,
    pub(crate) policy: Policy,
    /// `None` only if nothing in the rule is encrypted.
    pub(crate) roots: Option<Roots>,
    pub(crate) checking_disabled: bool,
    /// What its upstreams must prove, as text to compare. An unsigned answer rests on nothing else.
    assurance: String,
}

type Path = Option<Spanned<PathBuf>>;

impl Source<'_> {
    pub(super) fn tls(
        &self,
        table: Option<Spanned<schema::Tls>>,
        listen: &schema::Listen,
    ) -> Result<Tls, ConfigError> {
        let (start, table) =
            table.map(|table| (table.span().start, table.into_inner())).unwrap_or_default();
        let policy = policy(
            table.post_quantum.0,
            table.groups,
            table.cipher_suites,
            !listen.doh.is_empty() || !listen.doq.is_empty(),
        );
        let first = self.certificate(table.certificate, table.key)?;
        let second = self.certificate(table.second_certificate, table.second_key)?;
        let (certificates, algorithms): (Vec<_>, _) = first
            .into_iter()
            .chain(second)
            .map(|(files, loaded)| (files, loaded.algorithm()))
            .unzip();
        if !certificates.is_empty() && !table.names.is_empty() {
            return Err(self.invalid_at(
                start,
                "`names` is for certificates that pqdnsd makes, so it cannot go with `certificate`",
            ));
        }
        Ok(Tls {
            policy: policy.map_err(|error| self.invalid_at(start, error))?,
            certificates,
            algorithms,
            names: unwrap_all(table.names),
            loaded: None,
        })
    }

    pub(super) fn certificate(
        &self,
        certificate: Path,
        key: Path,
    ) -> Result<Option<(Files, Certificate)>, ConfigError> {
        let Some(certificate) = certificate else {
            return key.map_or(Ok(None), |key| {
                Err(self.invalid_at(key.span().start, "this key has no certificate"))
            });
        };
        let key = self.resolve(key.as_ref().unwrap_or(&certificate).get_ref());
        let files = Files { certificate: self.resolve(certificate.get_ref()), key };
        let loaded = Certificate::load(&files)
            .map_err(|error| self.invalid_at(certificate.span().start, error))?;
        Ok(Some((files, loaded)))
    }

    /// Those in `ca`, or else the system's. `start` is where its table is.
    pub(super) fn roots(
        &self,
        ca: Option<&Spanned<PathBuf>>,
        start: usize,
    ) -> Result<Roots, ConfigError> {
        match ca {
            Some(ca) => Roots::load(&self.resolve(ca.get_ref()))
                .map_err(|error| self.invalid_at(ca.span().start, error)),
            None => Roots::system("").map_err(|error| self.invalid_at(start, error)),
        }
    }

    /// Adds the rules' insecure zones to `dnssec`.
    pub(super) fn forward_rules(
        &self,
        tables: Vec<Spanned<schema::Forward>>,
        dnssec: &mut schema::Dnssec,
    ) -> Result<Vec<Forward>, ConfigError> {
        let mut rules = Vec::new();
        let mut taken = BTreeSet::new();
        for table in tables {
            let start = table.span().start;
            let mut table = table.into_inner();
            let zones = table.zone.take().map_or(vec![Name::root()], |zones| zones.0.0);
            let insecure = table.insecure;
            let rule = self.forward_rule(table, start, dnssec.validate)?;
            for zone in zones {
                if !taken.insert(zone.clone()) {
                    let cause = format!("{zone} has a rule already; list all its upstreams there");
                    return Err(self.invalid_at(start, cause));
                }
                dnssec.insecure.extend(insecure.then(|| Text(zone.clone())));
                rules.push(Forward { zone, ..rule.clone() });
            }
        }
        Ok(rules)
    }

    /// For the root. `start` is where its table is.
    fn forward_rule(
        &self,
        table: schema::Forward,
        start: usize,
        validating: bool,
    ) -> Result<Forward, ConfigError> {
        let invalid = |cause: String| self.invalid_at(start, cause);
        let upstreams = unwrap_all(table.upstreams);
        let bootstrap = unwrap_all(table.bootstrap);
        if upstreams.is_empty() {
            return Err(invalid("this rule has no `upstreams`".into()));
        }
        if let Some(named) = bootstrap.iter().find(|address| matches!(address.host, Host::Name(_)))
        {
            return Err(invalid(format!(
                "the bootstrap server {named} must be given by its address"
            )));
        }
        let plain = upstreams.iter().find(|address| !address.transport.is_encrypted());
        if let Some(plain) = plain.filter(|_| table.post_quantum.0 == PostQuantum::Require) {
            return Err(invalid(format!(
                "{plain} is not encrypted, so it cannot meet `post_quantum = \"require\"`"
            )));
        }
        if let Some(plain) = plain.filter(|_| !table.signatures.is_empty()) {
            return Err(invalid(format!(
                "{plain} is not encrypted, so it cannot meet `signatures`"
            )));
        }
        let needs_roots = table.ca.is_some()
            || upstreams.iter().chain(&bootstrap).any(|address| address.transport.is_encrypted());
        let roots = needs_roots.then(|| self.roots(table.ca.as_ref(), start)).transpose()?;
        let ca =
            table.ca.map(|ca| self.read(&ca, |text| Ok(text.trim().to_owned()))).transpose()?;
        let signatures: Vec<_> = table.signatures.iter().map(|key| key.0.scheme().name()).collect();
        let assurance = format!("{upstreams:?} {:?} {signatures:?} {ca:?}\n", table.post_quantum.0);
        let quic = upstreams
            .iter()
            .chain(&bootstrap)
            .any(|address| matches!(address.transport, Transport::Doh3 | Transport::Doq));
        let policy = policy(table.post_quantum.0, table.groups, table.cipher_suites, quic);
        Ok(Forward {
            zone: Name::root(),
            upstreams,
            bootstrap,
            policy: policy
                .map_err(|error| invalid(error.to_string()))?
                .accepting(unwrap_all(table.signatures)),
            roots,
            assurance,
            checking_disabled: validating,
        })
    }
}

fn policy(
    post_quantum: PostQuantum,
    groups: Option<Vec<Text<Group>>>,
    suites: Option<Vec<Text<Suite>>>,
    quic: bool,
) -> Result<Policy, TlsError> {
    let policy = Policy::new(post_quantum, groups.map(unwrap_all), suites.map(unwrap_all))?;
    if quic {
        policy.check_for_quic()?;
    }
    Ok(policy)
}
