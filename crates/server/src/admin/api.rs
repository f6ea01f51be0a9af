//! The JSON under the status page. docs/monitoring.md describes it.

use std::collections::HashMap;

use hyper::StatusCode;
use pqdns_crypto::Algorithm;
use pqdns_journal::{Entry, Kind};
use pqdns_resolver::trace::Trace;
use pqdns_wire::{Name, Question, RrType};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Admin, Page, Refusal};

const DEFAULT_QUERIES: usize = 100;
const MAX_QUERIES: usize = 1000;
const MAX_CLIENTS: usize = 1000;

/// The query string of a request.
pub(super) struct Parameters(HashMap<String, String>);

impl Parameters {
    pub(super) fn of(query: &str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub(super) fn question(&self) -> Result<Question, Refusal> {
        let name = self.get("name").ok_or_else(|| bad_request("give a `name`"))?;
        let name = Name::from_unicode(name)
            .map_err(|error| bad_request(format!("that is not a domain name: {error}")))?;
        let rtype = self.get("type").map_or(Ok(RrType::A), str::parse).map_err(bad_request)?;
        if rtype.is_meta() && rtype != RrType::ANY {
            return Err(bad_request(format!("{rtype} is not a type of data")));
        }
        Ok(Question::new(name, rtype))
    }
}

impl Admin {
    pub(super) fn status(&self) -> Page {
        let now = self.snapshot();
        let costs = |counts, cpu, label, is_post_quantum: fn(&str) -> bool| -> Vec<Value> {
            let cpu = now.by(cpu, label);
            let used = now.by(counts, label).into_iter().filter(|&(_, count)| count > 0.0);
            used.map(|(name, count)| json!({"name": name, "post_quantum": is_post_quantum(name), "count": count, "cpu_seconds": cpu.get(name)})).collect()
        };
        let handshakes = |label, is_post_quantum| {
            costs(
                "pqdns_tls_handshakes_total",
                "pqdns_tls_handshake_cpu_seconds_total",
                label,
                is_post_quantum,
            )
        };
        let is_post_quantum: fn(&str) -> bool =
            |name| Algorithm::by_name(name).is_ok_and(Algorithm::is_post_quantum);
        to_json(json!({
            "version": env!("CARGO_PKG_VERSION"),
            "started": now.total("process_start_time_seconds"),
            "memory_bytes": now.total("process_resident_memory_bytes"),
            "queries": now.total("pqdns_queries_total"),
            "post_quantum_queries": now.total("pqdns_post_quantum_queries_total"),
            "by_status": now.by("pqdns_queries_total", "rcode"),
            "by_transport": now.by("pqdns_queries_total", "transport"),
            "by_source": now.by("pqdns_query_duration_seconds", "source"),
            "by_security": now.by("pqdns_answers_total", "security"),
            "paused_seconds": self.shared.pause.left().as_secs_f64().ceil(),
            "lists": self.shared.current.load().lists,
            "cached_answers": now.by("pqdns_cache_entries", "cache").get("answers"),
            "upstreams_up": now.by("pqdns_upstream_up", "upstream"),
            "shared_cache": self.keeper.fleet.as_ref().map(|_| json!({
                "up": now.total("pqdns_shared_cache_up") > 0.0,
                "lookups": now.by("pqdns_shared_cache_lookups_total", "result"),
            })),
            "dnssec_algorithms": costs("pqdns_dnssec_verifications_total", "pqdns_dnssec_verify_cpu_seconds_total", "algorithm", is_post_quantum),
            "tls_groups": handshakes("group", |name| name.parse().is_ok_and(|group: pqdns_tls::names::Group| group.is_post_quantum())),
            "tls_signatures": handshakes("signature", pqdns_tls::names::is_post_quantum_scheme),
        }))
    }

    pub(super) fn clients(&self) -> Page {
        let rows =
            self.shared.journal.clients().into_iter().take(MAX_CLIENTS).map(|(client, counts)| {
                let mut row = json!(counts);
                row["client"] = json!(client);
                row
            });
        to_json(rows.collect::<Value>())
    }

    pub(super) fn queries(&self, parameters: &Parameters) -> Page {
        let limit = parameters
            .get("limit")
            .map_or(Ok(DEFAULT_QUERIES), str::parse)
            .map_err(|_| bad_request("`limit` is not a number"))?;
        let search = parameters.get("search").unwrap_or_default().to_lowercase();
        let matches = |Entry {
                           name,
                           rtype,
                           status,
                           security,
                           source,
                           transport,
                           reason,
                           client,
                           ..
                       }: &Entry| {
            let client = client.map(|client| client.to_string()).unwrap_or_default();
            let fields = [
                name,
                rtype,
                status,
                &client,
                *source,
                *transport,
                security.unwrap_or_default(),
                reason.as_deref().unwrap_or_default(),
            ];
            let text = fields.join(" ").to_lowercase();
            search.split_whitespace().all(|word| text.contains(word))
        };
        let only_failures =
            parameters.get("failures").is_some_and(|value| !matches!(value, "0" | "false"));
        to_json(self.shared.journal.recent(
            if only_failures { Kind::Failures } else { Kind::All },
            limit.min(MAX_QUERIES),
            matches,
        ))
    }

    /// The names among the recent blocked queries, the most frequent first.
    pub(super) fn blocked(&self) -> Page {
        let mut names = HashMap::<_, (usize, _)>::new();
        for Entry { name, reason, .. } in
            self.shared.journal.recent(Kind::Blocked, usize::MAX, |_| true)
        {
            names.entry(name).or_insert((0, reason)).0 += 1;
        }
        let mut names: Vec<_> = names.into_iter().collect();
        names.sort_by(|(a, (a_count, _)), (b, (b_count, _))| (b_count, a).cmp(&(a_count, b)));
        let rows = names
            .into_iter()
            .take(DEFAULT_QUERIES)
            .map(|(name, (count, reason))| json!({"name": name, "count": count, "reason": reason}));
        to_json(rows.collect::<Value>())
    }

    pub(super) async fn trace(&self, parameters: &Parameters) -> Page {
        let question = parameters.question()?;
        let mut trace = self.run_trace(&question).await?;
        trace.summary = self
            .rulings(&question, &trace, None)
            .into_iter()
            .chain([trace.summary.clone()])
            .collect::<Vec<_>>()
            .join(" ");
        to_json(trace)
    }

    pub(super) async fn run_trace(&self, question: &Question) -> Result<Trace, Refusal> {
        let _place = self
            .traces
            .try_acquire()
            .map_err(|_| (StatusCode::TOO_MANY_REQUESTS, "too many traces are running".into()))?;
        Ok(self.shared.resolver().trace(question).await)
    }
}

pub(super) fn to_json(value: impl Serialize) -> Page {
    let bytes = serde_json::to_vec(&value)
        .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(("application/json", bytes.into()))
}

pub(super) fn bad_request(cause: impl Into<String>) -> Refusal {
    (StatusCode::BAD_REQUEST, cause.into())
}
