//! `pqdns ctl doctor`: the resolver's own checks, and those of its clients and files.

use pqdns_resolver::doctor::Finding;

use super::api::to_json;
use super::{Admin, Page};
use crate::on_link;
use crate::shared::Generation;

impl Admin {
    pub(super) async fn doctor(&self) -> Page {
        let generation = self.shared.current.load_full();
        let mut findings = generation.resolver.examine().await;
        findings.push(self.refused_clients(&generation));
        findings.extend(link_prefixes(&generation));
        findings.extend(self.unloaded(&generation));
        to_json(findings)
    }

    fn refused_clients(&self, generation: &Generation) -> Finding {
        let mut clients = self.shared.refusals.clients();
        clients.retain(|&client| !self.shared.allows(generation, client));
        let Some(last) = clients.last() else {
            return Finding::ok("clients", "No client was refused in the last hour.");
        };
        let all: Vec<_> = clients.iter().map(ToString::to_string).collect();
        Finding::problem(
            "clients",
            format!("Refused, since they are not in `allow`: {}.", all.join(", ")),
            format!(
                "If they are yours, add them or their network to `allow` under [server], as in `allow = [\"lan\", \"{last}\"]`. If they are strangers, close this host's DNS ports to the Internet."
            ),
        )
    }

    fn unloaded(&self, generation: &Generation) -> Vec<Finding> {
        let lists = generation.lists.iter().filter_map(|list| {
            let text = format!("The list {} did not load: {}. {} rules of it are in use.", list.name, list.error.as_ref()?, list.rules);
            let advice = "Check its path or URL under [block], and that pqdnsd's user may read it. `pqdns ctl refresh` downloads it again.";
            Some(Finding::problem("files", text, advice))
        });
        let mut findings: Vec<_> = lists.collect();
        if findings.is_empty() {
            findings
                .push(Finding::ok("files", "Every list, hosts file and lease file has loaded."));
        }
        findings
    }
}

fn link_prefixes(generation: &Generation) -> Vec<Finding> {
    let prefixes = on_link::prefixes(&generation.access).unwrap_or_default();
    let finding = |prefix: on_link::Prefix| match prefix.advice() {
        Some(advice) => Finding::note("clients", format!("{prefix}."), advice),
        None => Finding::ok("clients", format!("{prefix}.")),
    };
    prefixes.into_iter().map(finding).collect()
}
