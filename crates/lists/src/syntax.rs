//! The forms of a list's lines: hosts, plain names, wildcards, Adblock, regular expressions and
//! RPZ.

use std::borrow::Cow;
use std::net::IpAddr;

use pqdns_wire::Name;

use crate::Effect;

/// The names that a rule for one name covers.
#[derive(Clone, Copy)]
pub(super) enum Reach {
    Exact,
    Below,
    Both,
}

pub(super) enum Rule<'a> {
    /// In lower case, and without a final dot.
    Name(&'a str, Reach),
    Pattern(&'a str),
}

/// Takes a rule, or returns `false`.
type Sink<'a> = &'a mut dyn FnMut(Effect, Rule) -> bool;

/// What earlier lines of a zone file have set.
#[derive(Default)]
pub(super) struct Syntax {
    /// The zone's own name and the current `$ORIGIN`, each with a dot in front, or empty.
    apex: String,
    origin: String,
    is_in_parentheses: bool,
}

impl Syntax {
    /// Returns `false` if the line, or a part of it, is skipped.
    pub(super) fn read(&mut self, line: &str, sink: Sink) -> bool {
        if self.is_in_parentheses {
            self.is_in_parentheses = !line.split(';').next().unwrap_or_default().contains(')');
            return true;
        }
        let (effect, rule) =
            line.strip_prefix("@@").map_or((Effect::Block, line), |rest| (Effect::Allow, rest));
        let mut words =
            rule.split_whitespace().take_while(|word| !word.starts_with(['#', '!', ';']));
        let Some(first) = words.next() else { return true };
        let has_more = words.clone().next().is_some();
        match first.as_bytes() {
            [b'[', ..] => true,
            _ if has_more
                && first
                    .split('%')
                    .next()
                    .is_some_and(|address| address.parse::<IpAddr>().is_ok()) =>
            {
                hosts(rule, effect, sink)
            }
            [b'/', _, .., b'/'] if !has_more => {
                sink(effect, Rule::Pattern(&first[1..first.len() - 1]))
            }
            _ if has_more => self.zone_line(rule, sink),
            _ => single_rule(first, effect, sink).unwrap_or(false),
        }
    }

    /// A line of a response policy zone. Triggers other than the name asked for are skipped.
    fn zone_line(&mut self, line: &str, sink: Sink) -> bool {
        let line = line.split(';').next().unwrap_or_default().to_lowercase();
        let mut words: Vec<_> = line.split_whitespace().collect();
        if let Some(rtype) = words
            .iter()
            .position(|word| matches!(*word, "soa" | "ns" | "cname" | "a" | "aaaa"))
            .filter(|&at| at > 1)
        {
            words.drain(1..rtype);
        }
        let (owner, effect) = match words[..] {
            ["$origin", origin] => {
                self.origin = format!(".{}", self.absolute(origin)).replace("..", ".");
                if self.apex.len() < 2 {
                    self.apex = self.origin.clone();
                }
                return true;
            }
            ["soa", ..] | [_, "soa", ..] => {
                self.is_in_parentheses = line.contains('(') && !line.contains(')');
                if !matches!(words[0], "soa" | "@" | "in") {
                    self.apex = format!(".{}", self.absolute(words[0]));
                }
                return true;
            }
            ["$ttl", _] | ["ns", _] | [_, "ns", _] => return true,
            [owner, "cname", "rpz-passthru."] => (owner, Effect::Allow),
            [owner, "cname", "." | "*." | "rpz-drop."]
            | [owner, "a", "0.0.0.0" | "127.0.0.1"]
            | [owner, "aaaa", "::" | "::1"] => (owner, Effect::Block),
            _ => return false,
        };
        let owner = self.absolute(owner);
        let owner = owner.strip_suffix(&self.apex).unwrap_or(&owner);
        let (owner, reach) =
            owner.strip_prefix("*.").map_or((owner, Reach::Exact), |parent| (parent, Reach::Below));
        !owner.contains(".rpz-") && name_rule(owner, reach, effect, sink)
    }

    fn absolute(&self, name: &str) -> String {
        if name.ends_with('.') { name.into() } else { format!("{name}{}", self.origin) }
    }
}

fn hosts(line: &str, effect: Effect, sink: Sink) -> bool {
    let names = line.split('#').next().unwrap_or_default().split_whitespace().skip(1);
    let wanted = names.filter(|name| !is_boilerplate(name) && *name != "0.0.0.0");
    wanted.filter(|name| !name_rule(name, Reach::Exact, effect, sink)).count() == 0
}

/// A rule about a page's elements, a path or a kind of request cannot be applied to a whole name.
fn single_rule(rule: &str, effect: Effect, sink: Sink) -> Option<bool> {
    let rule = rule.strip_suffix("$important").unwrap_or(rule);
    // Without `^`, a final dot is followed by anything.
    if rule.starts_with("||") && rule.ends_with('.') {
        return single_rule(&format!("{rule}*"), effect, sink);
    }
    let unanchored = rule.trim_start_matches('|').trim_end_matches('|').trim_end_matches('^');
    let (name, reach) = match unanchored.strip_prefix("*.").or_else(|| unanchored.strip_prefix('.'))
    {
        Some(parent) if unanchored == rule => (parent, Reach::Both),
        Some(parent) => (parent, Reach::Below),
        None if rule.starts_with("||") => (unanchored, Reach::Both),
        None => (unanchored, Reach::Exact),
    };
    if !name.contains('*') {
        return Some(name_rule(name, reach, effect, sink));
    }
    normalised(&name.replace('*', "x"))
        .filter(|_| name.is_ascii() && name.contains(char::is_alphanumeric))?;
    let start = match reach {
        Reach::Exact => "^",
        Reach::Below => r"\.",
        Reach::Both => r"(^|\.)",
    };
    Some(sink(
        effect,
        Rule::Pattern(&format!("{start}{}$", name.replace('.', r"\.").replace('*', ".*"))),
    ))
}

/// A lone word is more likely a stray one than a top-level name.
fn name_rule(text: &str, reach: Reach, effect: Effect, sink: Sink) -> bool {
    let name = normalised(text).filter(|name| name.contains('.') || !matches!(reach, Reach::Exact));
    name.is_some_and(|name| !is_boilerplate(&name) && sink(effect, Rule::Name(&name, reach)))
}

fn normalised(text: &str) -> Option<Cow<'_, str>> {
    let text = text.strip_suffix('.').unwrap_or(text);
    let name = match text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        true => Cow::Borrowed(text),
        false => Name::from_unicode(text).ok()?.to_string().strip_suffix('.')?.to_owned().into(),
    };
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
    };
    let is_address = name.rsplit('.').next()?.bytes().all(|byte| byte.is_ascii_digit());
    (name.len() <= 253 && !is_address && name.split('.').all(is_label)).then_some(name)
}

/// Whether every system's hosts file has this name, for the host itself.
pub fn is_boilerplate(name: &str) -> bool {
    const NAMES: [&str; 12] = [
        "localhost",
        "localhost.localdomain",
        "localhost4",
        "localhost6",
        "local",
        "broadcasthost",
        "ip6-localhost",
        "ip6-loopback",
        "ip6-localnet",
        "ip6-mcastprefix",
        "ip6-allnodes",
        "ip6-allrouters",
    ];
    NAMES.iter().any(|known| known.eq_ignore_ascii_case(name.trim_end_matches('.')))
}
