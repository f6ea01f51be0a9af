//! What the replies over each path say of the network.

use std::io::{self, ErrorKind};

use pqdns_recursor::{Destination, Path};
use pqdns_wire::{Flags, Message, Rcode, RrType};

use super::Finding;

const ENCRYPTED_UPSTREAM: &str = "a [[forward]] rule with a tls:// or https:// upstream";

/// Signatures matter only if it `validates` public names.
pub(super) fn judge(paths: &[Path], validates: bool) -> Vec<Finding> {
    let mut findings: Vec<_> = paths.iter().filter_map(|path| reach(path, paths)).collect();
    let working: Vec<_> = paths.iter().filter(|path| works(path) && path.zone.is_root()).collect();
    if !working.is_empty() {
        findings.extend(interception(&working));
        findings.extend(signatures(&working).into_iter().filter(|_| validates));
        findings.extend(large_answers(&working, paths));
    }
    findings
}

fn works(path: &Path) -> bool {
    path.small.as_ref().is_ok_and(|reply| matches!(reply.rcode, Rcode::NOERROR | Rcode::NXDOMAIN))
}

fn is_to_roots(path: &Path) -> bool {
    matches!(path.destination, Destination::Roots { .. })
}

fn name_of(path: &Path) -> String {
    let transport = path.transport.to_uppercase();
    match &path.destination {
        Destination::Roots { ipv6: true } => format!("the root servers over IPv6 and {transport}"),
        Destination::Upstream(name) if path.is_fallback => format!("{name} over TCP"),
        Destination::Upstream(name) => name.clone(),
        _ => format!("the root servers over IPv4 and {transport}"),
    }
}

fn has_no_route(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NetworkUnreachable | ErrorKind::AddrNotAvailable)
}

/// `None` for TCP to a destination that fails over UDP too, which says nothing new.
fn reach(path: &Path, all: &[Path]) -> Option<Finding> {
    let check = if is_to_roots(path) { "roots" } else { "upstream" };
    let name = name_of(path);
    let fault = match &path.small {
        _ if works(path) => return Some(Finding::ok(check, format!("Reached {name}."))),
        Ok(reply) => format!("Got {} from {name}.", reply.rcode),
        Err(error) if error.kind() == ErrorKind::TimedOut => format!("No reply from {name}."),
        Err(error) => format!("Cannot reach {name}: {:.200}.", error.to_string()),
    };
    let is_sibling = |other: &&Path| other.destination == path.destination && works(other);
    if path.is_fallback {
        let advice = "Large answers, such as post-quantum ones, need TCP. Let this host reach \
                      port 53 over TCP in each firewall on the way.";
        return all.iter().find(is_sibling).map(|_| Finding::problem(check, fault, advice));
    }
    Some(match path.destination {
        Destination::Roots { ipv6 } => unreached_roots(path, ipv6, fault, all),
        _ => unreached_upstream(path, fault),
    })
}

fn unreached_roots(path: &Path, ipv6: bool, fault: String, all: &[Path]) -> Finding {
    let family = if ipv6 { "IPv6" } else { "IPv4" };
    let other_family_works = all
        .iter()
        .any(|other| other.destination == Destination::Roots { ipv6: !ipv6 } && works(other));
    let advice = match &path.small {
        Err(error) if has_no_route(error) && other_family_works => {
            return Finding::ok(
                "roots",
                format!("This host has no {family} route, and needs none."),
            );
        }
        Err(error) if has_no_route(error) => {
            format!("This host has no {family} route. Check its link and its gateway.")
        }
        _ if other_family_works => format!(
            "Names resolve, but some are slow. Mend {family} on this network, or set `{} = false` \
             under [recursion].",
            family.to_lowercase()
        ),
        _ => format!(
            "Check the Internet link, and that no firewall keeps this host from port 53. If the \
             provider blocks that, add {ENCRYPTED_UPSTREAM}."
        ),
    };
    Finding::problem("roots", fault, advice)
}

fn unreached_upstream(path: &Path, fault: String) -> Finding {
    let advice = match &path.small {
        // Routers answer for their hosts, and refuse the zone's own name.
        Ok(_) if !path.zone.is_root() => {
            let advice = format!(
                "If names under {} fail too, check that it serves that zone to this host.",
                path.zone
            );
            return Finding::note("upstream", fault, advice);
        }
        Ok(_) => "Check that it recurses for this host, and that its own link is up.",
        Err(error) if error.to_string().contains("certificate") => {
            "Check this host's clock, the `#name` after the upstream's address, and the rule's \
             `ca`."
        }
        Err(_) => {
            "Check its address and port in the [[forward]] rule, the link, and each firewall on \
             the way."
        }
    };
    Finding::problem("upstream", fault, advice)
}

/// `None` if no root server is asked.
fn interception(working: &[&Path]) -> Option<Finding> {
    const CHECK: &str = "interception";
    let intercepted: Vec<_> =
        working.iter().filter(|path| path.is_intercepted()).map(|path| name_of(path)).collect();
    if intercepted.is_empty() {
        let asks_roots = working.iter().any(|path| is_to_roots(path));
        return asks_roots.then(|| Finding::ok(CHECK, "The root servers answer for themselves."));
    }
    let text = format!(
        "Port 53 is intercepted: another resolver answers for {}. It sees every name, and can \
         change those that are not signed.",
        intercepted.join(", and ")
    );
    let advice = format!(
        "Turn off DNS redirection in the router or at the provider, or add {ENCRYPTED_UPSTREAM}."
    );
    Some(Finding::problem(CHECK, text, advice))
}

/// The reply about the root's keys, if it came whole.
pub(super) fn whole_keys(path: &Path) -> Option<&Message> {
    path.keys.as_ref()?.as_ref().ok().filter(|reply| !reply.flags.has(Flags::TC))
}

fn signatures(working: &[&Path]) -> Vec<Finding> {
    const CHECK: &str = "signatures";
    let is_stripped =
        |reply: &Message| reply.answer.iter().all(|record| record.rtype != RrType::RRSIG);
    let mut stripping: Vec<_> =
        working.iter().filter(|path| whole_keys(path).is_some_and(is_stripped)).collect();
    stripping.dedup_by_key(|path| &path.destination);
    if stripping.is_empty() && working.iter().any(|path| whole_keys(path).is_some()) {
        return vec![Finding::ok(CHECK, "DNSSEC signatures arrive.")];
    }
    let problem = |path: &&&Path| {
        let text = format!(
            "Signatures are stripped from the answers of {}, so none can be validated.",
            name_of(path)
        );
        let advice = match path.destination {
            Destination::Roots { .. } => format!(
                "A router or the provider removes them. Turn off its DNS filtering, or add \
                 {ENCRYPTED_UPSTREAM}."
            ),
            _ => "Turn on DNSSEC there, replace it with an upstream that passes signatures on, or \
                  remove its rule to ask the root servers."
                .into(),
        };
        Finding::problem(CHECK, text, advice)
    };
    stripping.iter().map(problem).collect()
}

fn large_answers(working: &[&Path], all: &[Path]) -> Vec<Finding> {
    const CHECK: &str = "large answers";
    let losing = working.iter().filter(|path| path.keys.as_ref().is_some_and(Result::is_err));
    let problem = |path: &&Path| {
        let text =
            format!("Small answers arrive from {}, but the root's keys do not.", name_of(path));
        let advice = "A firewall drops DNS messages with EDNS or over 512 bytes, or the link's \
                      MTU is wrong. Let it pass 1232 bytes.";
        Finding::problem(CHECK, text, advice)
    };
    let mut findings: Vec<_> = losing.map(problem).collect();
    let lacks_tcp = |path: &&Path| {
        all.iter().any(|other| other.destination == path.destination && !works(other))
    };
    if findings.is_empty() && !working.iter().any(lacks_tcp) {
        findings.push(Finding::ok(
            CHECK,
            "The root's keys arrive, and there is a way for larger answers.",
        ));
    }
    findings
}
