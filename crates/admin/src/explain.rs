//! Traces a question, and puts the policy's decisions about it into words.

use std::net::{IpAddr, Ipv4Addr};

use pqdns_api::request;
use pqdns_api::trace::Report;
use pqdns_policy::block::Effect;
use pqdns_policy::{Asker, Decision, Rule, Verdict};
use pqdns_wire::Question;
use tokio::time::Instant;

use crate::refusal::Refusal;
use crate::routes::Admin;

const REBINDING: &str = "Rebinding protection removes its private addresses. `rebinding_allow` \
                         under [block] makes an exception.";
const DNS64: &str = "DNS64 makes its answer from that for IPv4.";

pub(crate) async fn trace(admin: Admin, request: request::Trace) -> Result<Report, Refusal> {
    let (mut report, decisions) = examine(&admin, &request.question()?, None).await?;
    let mut sentences = describe(&admin, &decisions);
    sentences.push(report.trace.summary);
    report.trace.summary = sentences.join(" ");
    Ok(report)
}

pub(crate) async fn why(admin: Admin, request: request::Why) -> Result<Vec<String>, Refusal> {
    let question = request.question()?;
    let now = Instant::now();
    let cached = admin.daemon.resolver().cached(&question.key(), now, |answer| {
        let seconds = (answer.expires() - now).as_secs();
        let reason = answer.reason().map(|reason| format!(" ({})", reason.text));
        format!("An answer is cached for another {seconds} s{}.", reason.unwrap_or_default())
    });
    let (Report { trace, .. }, decisions) = examine(&admin, &question, request.client()?).await?;
    let mut lines = describe(&admin, &decisions);
    if lines.is_empty() {
        lines.push("No list has a rule for it.".into());
    }
    lines.extend(cached);
    lines.push(trace.summary);
    lines.extend(trace.answer);
    Ok(lines)
}

/// The trace, and what is decided about its answer for `client`, or else for each group.
async fn examine(
    admin: &Admin,
    question: &Question,
    client: Option<IpAddr>,
) -> Result<(Report, Vec<Decision>), Refusal> {
    let _place = admin.traces.try_acquire().map_err(|_| Refusal::TooManyTraces)?;
    let resolver = admin.daemon.resolver();
    let (report, answer) = resolver.trace_with_answer(question).await;
    let policy = admin.daemon.policy();
    let asker = Asker::new(client.unwrap_or(Ipv4Addr::LOCALHOST.into()), admin.daemon.pause());
    let decide = |asker| policy.decide(&*resolver, asker, question, Some(&answer));
    let decisions = match client {
        Some(_) => vec![decide(asker)],
        None => policy.in_each_group(asker).map(decide).collect(),
    };
    Ok((report, decisions))
}

fn describe(admin: &Admin, decisions: &[Decision]) -> Vec<String> {
    let rules = decisions.iter().filter_map(|decision| decision.rule.as_ref());
    let mut lines: Vec<_> = rules.map(describe_rule).collect();
    if !lines.is_empty() && !admin.daemon.pause().left().is_zero() {
        lines.push("Blocking is paused.".into());
    }
    for (verdict, line) in [(Verdict::Rebinding, REBINDING), (Verdict::Dns64, DNS64)] {
        if decisions.iter().any(|decision| decision.verdict == verdict) {
            lines.push(line.into());
        }
    }
    lines
}

fn describe_rule(Rule { effect, name, list, group, .. }: &Rule) -> String {
    let verb = if *effect == Effect::Block { "blocked" } else { "allowed" };
    match group.as_str() {
        "" => format!("{name} is {verb} by {list}."),
        group => format!("{name} is {verb} by {list} for the group {group}."),
    }
}
