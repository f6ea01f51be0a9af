//! One list, held as sorted hashes: eight bytes a name.
//!
//! The hash is keyed at random and has 61 bits. With ten million rules, a name is taken for one of
//! them about once in 10^11 times.

use std::hash::BuildHasher;
use std::io::{self, Read};

use foldhash::quality::RandomState;
use pqdns_wire::Name;
use regex::bytes::{RegexSet, RegexSetBuilder};

use crate::Effect;
use crate::syntax::{Reach, Rule, Syntax};

/// Some thirty million names.
const MAX_MEBIBYTES: u64 = 1024;

/// Regular expressions in one list, and the compiled size of each.
const MAX_PATTERNS: usize = 2000;
const MAX_PATTERN_BYTES: usize = 64 << 10;

/// From this many entries on, repeats are dropped before more memory is taken.
const MANY_ENTRIES: usize = 1 << 22;

/// The low bits of an entry hold its rule's effect and reach.
const ALLOWS: u64 = 4;
const AT_NAME: u64 = 2;
const BELOW_NAME: u64 = 1;
const FLAGS: u64 = 7;

/// The rules of one file.
#[derive(Default)]
pub struct List {
    hasher: RandomState,
    entries: Vec<u64>,
    patterns: RegexSet,
    pattern_effects: Vec<Effect>,
    skipped: Skipped,
}

/// The lines that were neither rules nor comments.
#[derive(Clone, Debug, Default)]
pub struct Skipped {
    /// Their number.
    pub count: usize,
    /// The first, with its line number.
    pub first: Option<(usize, String)>,
}

impl Skipped {
    fn add(&mut self, number: usize, line: &str) {
        self.count += 1;
        self.first.get_or_insert_with(|| (number, line.chars().take(100).collect()));
    }
}

impl std::fmt::Debug for List {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "List({} rules)", self.rules())
    }
}

impl List {
    /// Reads rules in any form. With [`Effect::Allow`], every one of them allows.
    pub fn read(source: impl Read, effect: Effect) -> io::Result<Self> {
        let mut list = Self::default();
        let mut syntax = Syntax::default();
        let mut patterns = Vec::new();
        let mut number = 0;
        let mut opening = None;
        let mut long_line = None;
        pqdns_files::read_lines(source, MAX_MEBIBYTES, |line| {
            number += 1;
            let line = match line {
                Ok(line) => line.trim(),
                Err(error) => {
                    list.skipped.add(number, &error.to_string());
                    long_line = Some(error);
                    return Ok(());
                }
            };
            opening = opening.or(line.chars().next());
            // No line has more rules than bytes.
            list.make_room(line.len())?;
            let mut add = |own: Effect, rule: Rule| list.add(own.max(effect), rule, &mut patterns);
            if !syntax.read(line, &mut add) {
                list.skipped.add(number, line);
            }
            Ok(())
        })?;
        if opening == Some('<') {
            return Err(io::Error::other("it is a web page, not a list"));
        }
        if let Some(error) = long_line.filter(|_| list.rules() == 0) {
            return Err(io::Error::other(error));
        }
        list.patterns =
            compile(&patterns, MAX_PATTERNS * MAX_PATTERN_BYTES).map_err(io::Error::other)?;
        list.drop_repeats();
        list.entries.shrink_to_fit();
        Ok(list)
    }

    /// So that a list which is too large for the memory is an error, and does not end the process.
    fn make_room(&mut self, more: usize) -> io::Result<()> {
        if self.entries.capacity() - self.entries.len() >= more {
            return Ok(());
        }
        if self.entries.len() >= MANY_ENTRIES {
            self.drop_repeats();
        }
        let reserved = self.entries.try_reserve_exact(more + self.entries.len() / 2);
        reserved.map_err(|_| io::Error::other("its rules do not fit in the memory"))
    }

    fn drop_repeats(&mut self) {
        self.entries.sort_unstable();
        self.entries.dedup();
    }

    fn add(&mut self, effect: Effect, rule: Rule, patterns: &mut Vec<String>) -> bool {
        match rule {
            Rule::Name(name, reach) => {
                let reach = match reach {
                    Reach::Exact => AT_NAME,
                    Reach::Below => BELOW_NAME,
                    Reach::Both => AT_NAME | BELOW_NAME,
                };
                self.entries.push(
                    self.hash(name.as_bytes())
                        | reach
                        | if effect == Effect::Allow { ALLOWS } else { 0 },
                );
            }
            Rule::Pattern(pattern) => {
                // A stray `|` or `*` makes one match every name. Whoever means that writes `.*`.
                if patterns.len() == MAX_PATTERNS
                    || pattern.len() > MAX_PATTERN_BYTES
                    || !compile(&[pattern], MAX_PATTERN_BYTES)
                        .is_ok_and(|set| pattern == ".*" || !set.is_match(b""))
                {
                    return false;
                }
                patterns.push(pattern.into());
                self.pattern_effects.push(effect);
            }
        }
        true
    }

    fn hash(&self, name: &[u8]) -> u64 {
        self.hasher.hash_one(name) & !FLAGS
    }

    /// The number of its rules.
    pub fn rules(&self) -> usize {
        self.entries.len() + self.pattern_effects.len()
    }

    /// The lines that it could not use.
    pub fn skipped(&self) -> &Skipped {
        &self.skipped
    }

    /// What its rules do to a name. Allowing wins.
    pub fn effect_on(&self, Subject(name): &Subject) -> Option<Effect> {
        let name = name.as_slice();
        let parents =
            (0..name.len()).filter(|&at| name[at] == b'.').map(|at| (&name[at + 1..], BELOW_NAME));
        let by_name = [(name, AT_NAME)].into_iter().chain(parents).flat_map(|(name, reach)| {
            let hash = self.hash(name);
            let alike = self.entries[self.entries.partition_point(|&entry| entry < hash)..].iter();
            alike
                .take_while(move |&entry| entry & !FLAGS == hash)
                .filter(move |&entry| entry & reach != 0)
        });
        let by_pattern =
            (!self.patterns.is_empty()).then(|| self.patterns.matches(name)).into_iter().flatten();
        let effects =
            by_name.map(|entry| if entry & ALLOWS == 0 { Effect::Block } else { Effect::Allow });
        effects.chain(by_pattern.map(|index| self.pattern_effects[index])).max()
    }
}

fn compile(patterns: &[impl AsRef<str>], size_limit: usize) -> Result<RegexSet, regex::Error> {
    RegexSetBuilder::new(patterns)
        .unicode(false)
        .case_insensitive(true)
        .size_limit(size_limit)
        .build()
}

/// A name in the form that lists match, made once for all of them.
pub struct Subject(Vec<u8>);

impl Subject {
    /// Its labels with dots between. A dot inside a label must not pass for one of those.
    pub fn new(name: &Name) -> Self {
        let mut text = Vec::with_capacity(name.as_wire().len());
        for label in name.labels() {
            text.extend(label.iter().map(|&byte| if byte == b'.' { b'?' } else { byte }));
            text.push(b'.');
        }
        text.pop();
        Self(text)
    }
}
