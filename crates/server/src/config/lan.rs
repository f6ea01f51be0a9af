//! `[local]` and `[block]`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ipnet::IpNet;
use pqdns_policy::block::{Effect, List};
use pqdns_policy::local::TTL;
use pqdns_policy::{Dns64, Rebinding};
use pqdns_transport::{Downloader, WebProxy};
use pqdns_wire::text::parse_records;
use pqdns_wire::{Name, Record, RrType};
use toml::Spanned;
use url::Url;

use super::values::unwrap_all;
use super::{ConfigError, Source, lan_schema};
use crate::lan::{ListSpec, Origin};
use crate::screen::BlockAnswer;

/// Firefox leaves DoH off, unless its user chose it, where this name does not exist.
const FIREFOX_CANARY: &str = "use-application-dns.net";
const PRIVATE_RELAY: &str = "mask.icloud.com\nmask-h2.icloud.com";

/// Where local names come from.
#[derive(Debug)]
pub(crate) struct Local {
    pub(crate) domain: Option<Name>,
    pub(crate) records: Vec<Record>,
    pub(crate) hosts: Vec<PathBuf>,
    pub(crate) leases: Vec<PathBuf>,
}

/// What is withheld, and from whom.
#[derive(Debug)]
pub(crate) struct Block {
    pub(crate) everyone: Vec<ListSpec>,
    pub(crate) groups: Vec<Group>,
    pub(crate) answer: BlockAnswer,
    pub(crate) refresh: Duration,
    pub(crate) downloader: Downloader,
    pub(crate) rebinding: Option<Rebinding>,
}

#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) name: String,
    pub(crate) clients: Vec<IpNet>,
    pub(crate) lists: Vec<ListSpec>,
}

impl Block {
    pub(crate) fn lists(&self) -> impl Iterator<Item = &ListSpec> {
        self.everyone.iter().chain(self.groups.iter().flat_map(|group| &group.lists))
    }
}

impl Source<'_> {
    pub(super) fn local(&self, table: lan_schema::Local) -> Result<Local, ConfigError> {
        let mut records = Vec::new();
        for text in &table.records {
            let invalid = |cause: String| self.invalid_at(text.span().start, cause);
            let lines: String =
                text.get_ref().lines().map(|line| format!("{}\n", line.trim())).collect();
            let parsed = parse_records(&format!("$TTL {TTL}\n{lines}"), &Name::root())
                .map_err(|error| invalid(error.cause))?;
            for (_, record) in parsed {
                let clashes = |other: &Record| {
                    other.owner == record.owner
                        && [other.rtype, record.rtype].contains(&RrType::CNAME)
                };
                if records.iter().any(clashes) {
                    return Err(invalid(format!(
                        "{} has a CNAME, so it can have no other record",
                        record.owner
                    )));
                }
                records.push(record);
            }
        }
        let hosts =
            table.hosts.iter().map(|path| self.read(path, |_| Ok(self.resolve(path.get_ref()))));
        let leases = table.leases.iter().map(|path| self.resolve(path)).collect();
        Ok(Local {
            domain: table.domain.0,
            records,
            hosts: hosts.collect::<Result<_, _>>()?,
            leases,
        })
    }

    /// Names under `trusted` may have private addresses.
    pub(super) fn block(
        &self,
        table: lan_schema::Block,
        trusted: impl Iterator<Item = Name>,
        dns64: Option<Dns64>,
    ) -> Result<Block, ConfigError> {
        let mut everyone = self.lists("", &table.lists, &table.deny, &table.allow)?;
        for (is_on, label, names) in [
            (table.firefox_canary, "firefox_canary", FIREFOX_CANARY),
            (table.private_relay, "private_relay", PRIVATE_RELAY),
        ] {
            everyone.extend(is_on.then(|| ListSpec {
                origin: Origin::Signal(names),
                effect: Effect::Block,
                label: label.into(),
            }));
        }
        let mut groups: Vec<Group> = Vec::new();
        for (number, group) in (1..).zip(table.group) {
            let start = group.span().start;
            let group = group.into_inner();
            let name = if group.name.is_empty() { format!("group {number}") } else { group.name };
            let clients = unwrap_all(group.clients);
            if clients.is_empty() {
                return Err(self.invalid_at(start, "this group has no `clients`"));
            }
            if let Some(other) = groups
                .iter()
                .find(|other| other.clients.iter().any(|network| clients.contains(network)))
            {
                return Err(self.invalid_at(
                    start,
                    format!("a network of this group is also in {:?}", other.name),
                ));
            }
            let mut lists =
                self.lists(&format!(" of {name}"), &group.lists, &group.deny, &group.allow)?;
            lists.extend(everyone.iter().filter(|_| group.inherit != Some(false)).cloned());
            groups.push(Group { name, clients, lists });
        }
        let proxy = table.proxy.map_or_else(WebProxy::from_environment, |proxy| proxy.0);
        Ok(Block {
            everyone,
            groups,
            answer: table.answer.0,
            refresh: Duration::from_secs(table.refresh.0.into()),
            downloader: Downloader::new(table.max_download.0.0, proxy),
            rebinding: table.rebinding.then(|| {
                Rebinding::new(
                    unwrap_all(table.rebinding_allow).into_iter().chain(trusted).collect(),
                    dns64,
                )
            }),
        })
    }

    /// `owner` ends the labels of the rules that stand in the file itself.
    fn lists(
        &self,
        owner: &str,
        lists: &[Spanned<String>],
        deny: &[Spanned<String>],
        allow: &[Spanned<String>],
    ) -> Result<Vec<ListSpec>, ConfigError> {
        let mut specs = lists
            .iter()
            .map(|entry| self.list(entry, Effect::Block))
            .collect::<Result<Vec<_>, _>>()?;
        for (key, entries, effect) in
            [("deny", deny, Effect::Block), ("allow", allow, Effect::Allow)]
        {
            let mut rules = String::new();
            for entry in entries {
                let text = entry.get_ref().trim();
                let is_rule = List::read(text.as_bytes(), effect)
                    .is_ok_and(|list| list.rules() > 0 && list.skipped().count == 0);
                if text.contains("://")
                    || self.resolve(text.as_ref()).is_file()
                    || [".txt", ".list"].iter().any(|end| text.ends_with(end))
                {
                    specs.push(self.list(entry, effect)?);
                } else if is_rule {
                    rules += &format!("{text}\n");
                } else {
                    let cause = format!(
                        "{text:?} is not a file, a URL, or a rule such as \"ads.example\", \"*.ads.example\" or \"/^ad[0-9]/\""
                    );
                    return Err(self.invalid_at(entry.span().start, cause));
                }
            }
            specs.extend((!rules.is_empty()).then(|| ListSpec {
                origin: Origin::Rules(rules),
                effect,
                label: format!("{key}{owner}").into(),
            }));
        }
        Ok(specs)
    }

    /// Clients see the label, so it has no folder, and no query that could hold a secret.
    fn list(&self, entry: &Spanned<String>, effect: Effect) -> Result<ListSpec, ConfigError> {
        let text = entry.get_ref().trim();
        let invalid = |cause: String| self.invalid_at(entry.span().start, cause);
        let file_name =
            |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if text.contains("://") && !text.starts_with("file://") {
            let url =
                Url::parse(text).map_err(|error| invalid(format!("this is not a URL: {error}")))?;
            if !matches!(url.scheme(), "http" | "https") || !url.username().is_empty() {
                return Err(invalid("a list's URL is http or https, without a user name".into()));
            }
            let label = format!(
                "{}/{}",
                url.host_str().unwrap_or_default(),
                file_name(url.path().as_ref())
            );
            return Ok(ListSpec { origin: Origin::Url(url), effect, label: label.into() });
        }
        let path = self.resolve(text.trim_start_matches("file://").as_ref());
        let readable = std::fs::File::open(&path)
            .and_then(|mut file| std::io::Read::read(&mut file, &mut [0]));
        readable.map_err(|error| invalid(format!("cannot read {}: {error}", path.display())))?;
        Ok(ListSpec { label: file_name(&path).into(), origin: Origin::File(path), effect })
    }
}
