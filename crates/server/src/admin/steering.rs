//! What `pqdns ctl` asks for. Each reply is a list of lines for the operator.

use std::net::IpAddr;
use std::time::Duration;

use hyper::StatusCode;
use pqdns_policy::block::{Effect, Group};
use pqdns_resolver::trace::Trace;
use pqdns_wire::text::{parse_records, seconds};
use pqdns_wire::{Name, Question, RrSet, Sections};
use tokio::time::Instant;

use super::api::{Parameters, bad_request, to_json};
use super::{Admin, Page, Refusal};
use crate::keeper::Keeper;

const MAX_PAUSE: u32 = 7 * 86_400;

impl Admin {
    pub(super) fn pause(&self, parameters: &Parameters) -> Page {
        let time = parameters.get("time").and_then(seconds).filter(|&time| time <= MAX_PAUSE);
        let time = time.ok_or_else(|| {
            bad_request("give a `time` of up to a week, such as 90s or 5m; 0 ends the pause")
        })?;
        self.shared.pause.set(Duration::from_secs(time.into()));
        tracing::info!(seconds = time, "the pause in blocking was set");
        to_json([if time == 0 {
            "Blocking is on.".into()
        } else {
            format!("Blocking is paused for {time} s.")
        }])
    }

    pub(super) async fn reload(&self) -> Page {
        let result = self.keeper.blocking(Keeper::reload).await.ok_or_else(stopping)?;
        let remarks = result.map_err(|error| {
            bad_request(format!("{error}\nThe old configuration stays in use."))
        })?;
        to_json(
            ["Reloaded.".into()]
                .into_iter()
                .chain(remarks.iter().map(|remark| format!("Note: {remark}")))
                .collect::<Vec<String>>(),
        )
    }

    pub(super) async fn refresh(&self) -> Page {
        self.keeper.blocking(Keeper::refresh_lists).await.ok_or_else(stopping)?;
        to_json(["The lists are being downloaded. `pqdns ctl status` shows the outcome."])
    }

    pub(super) async fn flush(&self, parameters: &Parameters) -> Page {
        let zone = parameters.question()?.name;
        let answers =
            self.keeper.blocking(move |keeper| keeper.flush(&zone)).await.ok_or_else(stopping)?;
        let mut lines = vec![format!("Dropped {answers} cached answers.")];
        if let Some(fleet) = &self.keeper.fleet {
            lines.push(String::from(match fleet.has_passed_flushes_on().await {
                true => "The other instances follow within a second.",
                false => "The shared cache cannot be reached. The other instances follow once it can, if this one still runs.",
            }));
        }
        to_json(lines)
    }

    pub(super) async fn why(&self, parameters: &Parameters) -> Page {
        let question = parameters.question()?;
        let now = Instant::now();
        let client = parameters
            .get("client")
            .map(str::parse)
            .transpose()
            .map_err(|_| bad_request("`client` is not an address"))?;
        let cached = self.shared.resolver().cached(&question.key(), now, |answer| {
            let reason =
                answer.reason().map(|reason| format!(" ({})", reason.text)).unwrap_or_default();
            format!(
                "An answer is cached for another {} s{reason}.",
                (answer.expires() - now).as_secs()
            )
        });
        let trace = self.run_trace(&question).await?;
        let mut lines = self.rulings(&question, &trace, client);
        if lines.is_empty() {
            lines.push("No list has a rule for it.".into());
        }
        lines.extend(cached.into_iter().chain([trace.summary]).chain(trace.answer));
        to_json(lines)
    }

    /// What local policy does to the answer that `trace` found, for `client` or else for each group.
    pub(super) fn rulings(
        &self,
        question: &Question,
        trace: &Trace,
        client: Option<IpAddr>,
    ) -> Vec<String> {
        let generation = self.shared.current.load();
        let blocker = &generation.screen.blocker;
        let is_public = |name: &Name| !generation.resolver.is_local(name);
        let records = parse_records(&trace.answer.join("\n"), &Name::root()).unwrap_or_default();
        let mut sections = Sections {
            answer: RrSet::group(records.iter().map(|(_, record)| record)),
            authority: Vec::new(),
        };
        let names: Vec<_> = [question.name.clone()]
            .into_iter()
            .chain(sections.targets())
            .filter(is_public)
            .collect();
        let describe = |group: &Group| {
            let ruling = group.ruling(&names)?;
            let verb = if ruling.effect == Effect::Block { "blocked" } else { "allowed" };
            let whom = if group.name.is_empty() {
                String::new()
            } else {
                format!(" for the group {}", group.name)
            };
            Some(format!("{} is {verb} by {}{whom}.", ruling.name, ruling.member.label))
        };
        let mut lines: Vec<_> = match client {
            Some(client) => describe(blocker.group_of(client)).into_iter().collect(),
            None => [&blocker.everyone]
                .into_iter()
                .chain(&blocker.groups)
                .filter_map(describe)
                .collect(),
        };
        if !lines.is_empty() && !self.shared.pause.left().is_zero() {
            lines.push("Blocking is paused.".into());
        }
        let rebinding = generation
            .screen
            .rebinding
            .as_ref()
            .filter(|_| is_public(&question.name) && !trace.zones.is_empty());
        if rebinding.is_some_and(|rebinding| rebinding.filter(&question.name, &mut sections)) {
            lines.push("Rebinding protection removes its private addresses. `rebinding_allow` under [block] makes an exception.".into());
        }
        lines
    }
}

fn stopping() -> Refusal {
    (StatusCode::SERVICE_UNAVAILABLE, "stopping".into())
}
