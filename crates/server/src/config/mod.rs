//! The configuration: read, checked, and turned into each part's settings.

mod encrypted;
mod lan;
mod lan_schema;
mod limits;
mod monitoring;
mod networks;
mod parse;
mod proxy;
mod resolution;
mod schema;
mod shared_cache;
mod values;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::{env, io};

use pqdns_dnssec::TrustAnchors;
use pqdns_policy::{AccessList, CookieSecret, Dns64, SpecialUse};
use pqdns_recursor::RootHints;
use pqdns_transport::{Limits, Peers, Proxies};
use pqdns_wire::text::TextError;
use pqdns_wire::{Name, text_file};

use crate::privileges::Account;
pub(crate) use encrypted::{Forward, Tls};
pub(crate) use lan::{Block, Local};
use monitoring::Admin;
pub(crate) use schema::{Listen, Log, LogFormat};
use shared_cache::SharedCache;
pub use values::parse_network;

const TLS_FOLDER: &str = "tls";
pub(crate) const CONTROL_SOCKET: &str = "control.sock";

/// A checked configuration, with the files that it names already read.
#[derive(Debug)]
pub struct Config {
    /// The file that it came from.
    pub(crate) path: Option<PathBuf>,
    /// The hints and anchors of the demo, which replace the configured ones.
    pub(crate) demo: Option<(RootHints, TrustAnchors)>,
    pub(crate) threads: usize,
    pub(crate) state_dir: Option<PathBuf>,
    pub(crate) user: Option<Account>,
    pub(crate) access: AccessList,
    pub(crate) limits: Limits,
    pub(crate) listen: Listen,
    pub(crate) tls: Tls,
    pub(crate) forward: Vec<Forward>,
    pub(crate) peers: Peers,
    pub(crate) proxies: Proxies,
    pub(crate) shared_cache: Option<SharedCache>,
    pub(crate) warm_boxes: Vec<Name>,
    pub(crate) local: Local,
    pub(crate) block: Block,
    pub(crate) dns64: Option<Dns64>,
    pub(crate) cookie_secret: Option<CookieSecret>,
    pub(crate) persists_cache: bool,
    pub(crate) follows_anchors: bool,
    pub(crate) log: Log,
    pub(crate) admin: Admin,
    pub(crate) journal: pqdns_journal::Settings,
    pub(crate) resolver: pqdns_resolver::Settings,
}

/// A file that cannot be used.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum ConfigError {
    #[error("cannot read {}: {source}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("{}, {source}", path.display())]
    Invalid { path: PathBuf, source: TextError },
}

impl Config {
    /// Reads the file at `path`, or with none, takes every default.
    pub fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        let source = Source::open(path)?;
        let mut file = source.parse()?;
        let state_dir = source.state_dir(&file);
        let user = source.user(&file.server)?;
        let listen = source.listen(file.listen)?;
        let mut special_use = SpecialUse::new(file.recursion.root_hints.is_some());
        let forward = source.forward_rules(file.forward, &mut file.dnssec)?;
        forward.iter().for_each(|rule| special_use.yield_to(&rule.zone));
        let local = source.local(file.local)?;
        let caching = file.cache.caching();
        let dns64 = file.dns64.prefix.map(|prefix| prefix.0);
        let follows_anchors = file.dnssec.rollover;
        let time_servers = values::unwrap_all(std::mem::take(&mut file.dnssec.time_servers));
        let mut validator = source.validator(file.dnssec)?;
        for rule in forward.iter().filter(|rule| special_use.zone_of(&rule.zone).is_some()) {
            validator.add_private_zone(rule.zone.clone());
        }
        dns64.iter().for_each(|dns64| special_use.add_dns64(dns64));
        let allowed = file.server.allow.map_or(vec![networks::Clients::Lan], values::unwrap_all);
        let own_zones = forward
            .iter()
            .map(|rule| rule.zone.clone())
            .filter(|zone| !zone.is_root())
            .chain(local.domain.clone());
        let shared_cache = file.shared_cache.map(|table| source.shared_cache(table)).transpose()?;
        // Behind one address, a cookie from one instance must be good at the next (RFC 9018).
        let fleet_cookies =
            shared_cache.as_ref().map(|shared| CookieSecret(shared.secret.derive("cookies")));
        Ok(Self {
            path: path.map(Into::into),
            demo: None,
            block: source.block(file.block, own_zones, dns64.clone())?,
            local,
            dns64,
            cookie_secret: file.server.cookie_secret.map(|secret| secret.0).or(fleet_cookies),
            shared_cache,
            proxies: file.proxy.into(),
            persists_cache: file.cache.persist,
            follows_anchors,
            threads: match file.server.threads.0 {
                0 => std::thread::available_parallelism().map_or(1, NonZero::get),
                threads => threads,
            },
            state_dir,
            user,
            limits: file.limits.into(),
            access: networks::access_list(&allowed),
            tls: source.tls(file.tls, &listen)?,
            listen,
            forward,
            peers: source.peers(&file.fragments)?,
            warm_boxes: values::unwrap_all(file.cache.ebox_warm),
            log: file.log,
            admin: source.admin(file.admin)?,
            journal: source.journal(file.query_log)?,
            resolver: pqdns_resolver::Settings {
                special_use,
                caching,
                time_servers,
                recursion: source.recursion(file.recursion)?,
                validator,
                cache_size: file.cache.size.0.0,
                ebox_size: file.cache.ebox_size.0.0,
            },
        })
    }

    /// Points it at the demo's zones, and keeps what it learns there out of the state folder.
    pub(crate) fn enter_demo(&mut self, (hints, anchors): (RootHints, TrustAnchors)) {
        self.forward.clear();
        self.resolver.validator.replace_anchors(anchors.clone());
        (self.resolver.recursion.hints, self.resolver.recursion.ipv4) = (hints.clone(), true);
        (self.persists_cache, self.follows_anchors, self.demo) =
            (false, false, Some((hints, anchors)));
    }

    /// Reads its file again.
    pub(crate) fn reloaded(&self) -> Result<Self, ConfigError> {
        let mut config = Self::load(self.path.as_deref())?;
        self.demo.clone().into_iter().for_each(|demo| config.enter_demo(demo));
        Ok(config)
    }

    /// The settings that only a start applies, each as text to compare.
    pub(crate) fn fixed_settings(&self) -> Vec<(&'static str, String)> {
        let Tls { policy, certificates, names, .. } = &self.tls;
        vec![
            ("[server] threads", self.threads.to_string()),
            ("[server] state_dir", format!("{:?}", self.state_dir)),
            ("[server] user", format!("{:?}", self.user)),
            ("[limits]", format!("{:?}", self.limits)),
            ("[listen]", format!("{:?}", self.listen)),
            (
                "[tls]",
                format!("{:?}", (policy, certificates, self.demo.is_none().then_some(names))),
            ),
            ("[fragments]", format!("{:?}", self.peers)),
            ("[proxy]", format!("{:?}", self.proxies)),
            ("[shared_cache]", format!("{:?}", self.shared_cache)),
            ("[log]", format!("{:?}", self.log)),
            ("[admin]", format!("{:?}", self.admin)),
            ("[query_log]", format!("{:?}", self.journal)),
        ]
    }

    /// The control socket of the resolver that runs with the file at `path`. The files that it
    /// names are not read, and other faults are passed over, since the resolver runs on despite them.
    pub fn load_control_socket(path: Option<&Path>) -> Result<Option<PathBuf>, ConfigError> {
        let source = Source::open(path)?;
        let dir = match parse::salvage_state_dir(&source.text) {
            Some(dir) => Some(source.resolve(dir.as_ref())),
            None => source.state_dir(&source.parse()?),
        };
        Ok(dir.map(|dir| dir.join(CONTROL_SOCKET)))
    }

    /// Where the local CA is kept under the file at `path`. The files that it names are not read,
    /// since they may be the ones about to be made.
    pub fn load_tls_folder(path: Option<&Path>) -> Result<Option<PathBuf>, ConfigError> {
        let source = Source::open(path)?;
        Ok(source.state_dir(&source.parse()?).map(|dir| dir.join(TLS_FOLDER)))
    }

    /// Where this host reaches the admin port, and the token that it needs if that can be read.
    pub fn admin_access(&self) -> Option<(SocketAddr, Option<String>)> {
        let mut address = self.listen.admin?.0;
        match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        let saved = || crate::admin::read_token(&self.token_path()?).ok();
        Some((address, self.admin.token.clone().or_else(saved)))
    }

    /// Where a token that pqdnsd makes is kept.
    pub(crate) fn token_path(&self) -> Option<PathBuf> {
        self.state_dir.as_ref().map(|dir| dir.join("admin.token"))
    }

    pub(crate) fn tls_folder(&self) -> Option<PathBuf> {
        self.state_dir.as_ref().map(|dir| dir.join(TLS_FOLDER))
    }

    /// What is allowed, but is more often a mistake than meant.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let unvalidated = !self.resolver.validator.covers(&Name::root());
        let checks = [
            (
                unvalidated,
                "the root has no trust anchor in [dnssec], so public names are not validated",
            ),
            (self.access.is_empty(), "[server] allow is empty, so every query is refused"),
        ];
        checks
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, warning)| warning.into())
            .chain(self.algorithm_warnings())
            .chain(self.upstream_warnings())
    }
}

/// The configuration file, for errors and relative paths.
struct Source<'a> {
    path: &'a Path,
    text: String,
}

impl<'a> Source<'a> {
    fn open(path: Option<&'a Path>) -> Result<Self, ConfigError> {
        let text = path.map(read_file).transpose()?.unwrap_or_default();
        Ok(Self { path: path.unwrap_or(Path::new("")), text })
    }

    fn parse(&self) -> Result<schema::File, ConfigError> {
        parse::parse(&self.text).map_err(|error| self.invalid(error))
    }

    fn state_dir(&self, file: &schema::File) -> Option<PathBuf> {
        file.server.state_dir.as_ref().map(|dir| self.resolve(dir)).or_else(default_state_dir)
    }

    fn user(&self, server: &schema::Server) -> Result<Option<Account>, ConfigError> {
        let Some(name) = &server.user else { return Ok(None) };
        let invalid = |cause: &str| self.invalid_at(name.span().start, cause);
        if server.state_dir.is_none() && env::var_os("STATE_DIRECTORY").is_none() {
            return Err(invalid(
                "`user` needs a `state_dir`, such as \"/var/lib/pqdns\", since the default one is root's",
            ));
        }
        Account::find(name.get_ref().trim()).map(Some).map_err(|cause| invalid(&cause))
    }

    fn listen(&self, listen: Option<toml::Spanned<Listen>>) -> Result<Listen, ConfigError> {
        match listen {
            None => Ok(Listen::on_loopback()),
            Some(listen) if listen.get_ref().dns.is_empty() && listen.get_ref().encrypted().next().is_none() => Err(self.invalid_at(
                listen.span().start,
                "[listen] has no `dns`, `dot`, `doh` or `doq` address, so no query could arrive",
            )),
            Some(listen) => match listen.get_ref().clash() {
                Some(cause) => Err(self.invalid_at(listen.span().start, cause)),
                None => Ok(listen.into_inner()),
            },
        }
    }

    /// Reads and parses a file that the configuration names.
    fn read<T>(
        &self,
        named: &toml::Spanned<PathBuf>,
        parse: impl FnOnce(&str) -> Result<T, TextError>,
    ) -> Result<T, ConfigError> {
        let path = self.resolve(named.get_ref());
        let text = read_file(&path).map_err(|error| self.invalid_at(named.span().start, error))?;
        parse(&text).map_err(|source| ConfigError::Invalid { path, source })
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    fn invalid_at(&self, offset: usize, cause: impl ToString) -> ConfigError {
        self.invalid(TextError::new(text_file::line_at(&self.text, offset), cause))
    }

    fn invalid(&self, source: TextError) -> ConfigError {
        ConfigError::Invalid { path: self.path.to_owned(), source }
    }
}

fn read_file(path: &Path) -> Result<String, ConfigError> {
    text_file::read(path)
        .map_err(|source| ConfigError::Unreadable { path: path.to_owned(), source })
}

/// systemd's choice, or else the XDG one.
fn default_state_dir() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user_state =
        || variable("XDG_STATE_HOME").or_else(|| Some(env::home_dir()?.join(".local/state")));
    variable("STATE_DIRECTORY").or_else(|| Some(user_state()?.join("pqdns")))
}
