//! `[local]`, `[block]` and `[dns64]`.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use pqdns_config::ConfigError;
use pqdns_config::values::Text;
use pqdns_feeds::{ListOrigin, ListPlan, ListSpec, NamePlan};
use pqdns_lists::{Effect, List};
use pqdns_policy::block::Blocker;
use pqdns_policy::local::TTL;
use pqdns_policy::{Policy, Rebinding};
use pqdns_transport::{Downloader, WebProxy};
use pqdns_wire::text::parse_records;
use pqdns_wire::{Name, Record, RrType};
use url::Url;

use crate::Setup;
use crate::loader::{Loader, Unusable};

/// Firefox leaves DoH off, unless its user chose it, where this name does not exist.
const FIREFOX_CANARY: &str = "use-application-dns.net";
const PRIVATE_RELAY: &str = "mask.icloud.com\nmask-h2.icloud.com";

impl Setup {
    /// Its rules about answers, with the lists of `blocker`.
    pub fn policy(&self, blocker: Blocker) -> Policy {
        let block = &self.settings.block;
        let dns64 = self.settings.dns64.prefix.as_ref().map(Text::get);
        let rebinding = block.rebinding.then(|| Rebinding::new(self.own_zones(), dns64.clone()));
        Policy::new(blocker, block.answer.get()).with_rebinding(rebinding).with_dns64(dns64)
    }

    /// Those whose names may have private addresses.
    fn own_zones(&self) -> Vec<Name> {
        let mut zones = Text::all(&self.settings.block.rebinding_allow);
        let forwarded = self.settings.forward.iter().flat_map(|rule| rule.zone.names());
        zones.extend(forwarded.filter(|zone| !zone.is_root()).cloned());
        zones.extend(self.settings.local.domain.get());
        zones
    }

    /// For the lists that have a URL.
    pub fn downloader(&self) -> Downloader {
        Downloader::new(self.settings.block.max_download.bytes(), self.web_proxy())
    }

    pub(crate) fn web_proxy(&self) -> WebProxy {
        self.settings.block.proxy.as_ref().map_or_else(WebProxy::from_environment, Text::get)
    }
}

impl Loader<'_> {
    pub(crate) fn names(&self) -> Result<NamePlan, ConfigError> {
        let table = &self.settings.local;
        let records = self.records()?;
        for (index, path) in table.hosts.iter().enumerate() {
            self.read(&format!("local.hosts.{index}"), path)?;
        }
        let [hosts, leases] = [&table.hosts, &table.leases]
            .map(|paths| paths.iter().map(|path| self.document.resolve(path)).collect());
        Ok(NamePlan::new(table.domain.get(), records, hosts, leases))
    }

    fn records(&self) -> Result<Vec<Record>, ConfigError> {
        let mut records = Vec::new();
        let mut types = HashMap::new();
        for (index, text) in self.settings.local.records.iter().enumerate() {
            let key = || format!("local.records.{index}");
            let lines: String = text.lines().flat_map(|line| [line.trim(), "\n"]).collect();
            let parsed = parse_records(&format!("$TTL {TTL}\n{lines}"), &Name::root())
                .map_err(|error| self.invalid(&key(), error.cause))?;
            for (_, record) in parsed {
                let earlier = types.insert(record.owner.clone(), record.rtype);
                if earlier.is_some_and(|earlier| [earlier, record.rtype].contains(&RrType::CNAME)) {
                    return Err(self.invalid(&key(), Unusable::BesideAlias(record.owner)));
                }
                records.push(record);
            }
        }
        Ok(records)
    }

    pub(crate) fn lists(&self) -> Result<ListPlan, ConfigError> {
        let block = &self.settings.block;
        let owner = Owner { table: "block".into(), of_group: String::new() };
        let mut everyone = self.lists_of(&owner, &block.lists, &block.deny, &block.allow)?;
        for (is_on, label, names) in [
            (block.firefox_canary, "firefox_canary", FIREFOX_CANARY),
            (block.private_relay, "private_relay", PRIVATE_RELAY),
        ] {
            everyone.extend(
                is_on.then(|| ListSpec::new(ListOrigin::Signal(names), Effect::Block, label)),
            );
        }
        let mut plan = ListPlan::new(everyone);
        for (index, (name, group)) in block.named_groups().enumerate() {
            let owner =
                Owner { table: format!("block.group.{index}"), of_group: format!(" of {name}") };
            let lists = self.lists_of(&owner, &group.lists, &group.deny, &group.allow)?;
            plan.add_group(name, Text::all(&group.clients), lists, group.inherit);
        }
        Ok(plan)
    }

    fn lists_of(
        &self,
        owner: &Owner,
        lists: &[String],
        deny: &[String],
        allow: &[String],
    ) -> Result<Vec<ListSpec>, ConfigError> {
        let mut specs = Vec::new();
        let invalid =
            |key, index, cause| self.invalid(&format!("{}.{key}.{index}", owner.table), cause);
        for (index, entry) in lists.iter().enumerate() {
            let spec = self.list(entry.trim(), Effect::Block);
            specs.push(spec.map_err(|cause| invalid("lists", index, cause))?);
        }
        for (key, entries, effect) in
            [("deny", deny, Effect::Block), ("allow", allow, Effect::Allow)]
        {
            let mut rules = String::new();
            for (index, entry) in entries.iter().map(|entry| entry.trim()).enumerate() {
                if self.names_a_list(entry) {
                    specs.push(
                        self.list(entry, effect).map_err(|cause| invalid(key, index, cause))?,
                    );
                } else if is_rule(entry, effect) {
                    rules.extend([entry, "\n"]);
                } else {
                    return Err(invalid(key, index, Unusable::NotARule(entry.into())));
                }
            }
            if !rules.is_empty() {
                let label = format!("{key}{}", owner.of_group);
                specs.push(ListSpec::new(ListOrigin::Rules(rules.into()), effect, &label));
            }
        }
        Ok(specs)
    }

    fn names_a_list(&self, entry: &str) -> bool {
        entry.contains("://")
            || entry.ends_with(".txt")
            || entry.ends_with(".list")
            || self.document.resolve(entry).is_file()
    }

    /// Clients see the label, so it has no folder, and no query that could hold a secret.
    fn list(&self, entry: &str, effect: Effect) -> Result<ListSpec, Unusable> {
        let file_name =
            |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if entry.contains("://") && !entry.starts_with("file://") {
            let url = Url::parse(entry).map_err(Unusable::NotAUrl)?;
            if !matches!(url.scheme(), "http" | "https") || !url.username().is_empty() {
                return Err(Unusable::ListUrl);
            }
            let host = url.host_str().unwrap_or_default();
            let label = format!("{host}/{}", file_name(url.path().as_ref()));
            return Ok(ListSpec::new(ListOrigin::Url(url), effect, &label));
        }
        let path = self.document.resolve(entry.trim_start_matches("file://"));
        if let Err(source) = File::open(&path).and_then(|mut file| file.read(&mut [0])) {
            return Err(Unusable::Unreadable { path, source });
        }
        let label = file_name(&path);
        Ok(ListSpec::new(ListOrigin::File(path), effect, &label))
    }
}

/// Whose lists they are.
struct Owner {
    table: String,
    /// It ends the labels of the rules that stand in the configuration itself.
    of_group: String,
}

fn is_rule(entry: &str, effect: Effect) -> bool {
    let list = List::read(entry.as_bytes(), effect);
    list.is_ok_and(|list| list.rules() > 0 && list.skipped().count == 0)
}
