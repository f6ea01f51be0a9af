//! Turns the parser's errors into plain words.

use toml::Value;

use crate::Settings;
use crate::table::{Key, Table};

pub(crate) fn in_plain_words(message: &str) -> String {
    if let Some(advice) = suggest_key(message) {
        return advice;
    }
    // The value is not repeated, since it may be a URL with a password.
    if message.starts_with("invalid type: string") && message.contains("expected struct") {
        return "invalid type: text, expected a table, with its name in brackets and its keys \
                below"
            .into();
    }
    message
        .replace(
            "map, expected a sequence",
            "map, expected a table in double brackets, as in [[forward]]",
        )
        .replace("expected a sequence", "expected a list in brackets")
        .replace("expected i64", "expected a whole number without quotes")
        .replace("expected a string", "expected text in quotes")
}

/// Rewrites serde's "unknown field `a`, expected one of `b`, `c`".
fn suggest_key(message: &str) -> Option<String> {
    let (unknown, known) = split_unknown_key(message)?;
    let likeness = |key: &str| strsim::jaro_winkler(key, unknown);
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    let advice = match table_with_key(unknown) {
        Some(table) => format!("it belongs under [{table}]."),
        None => format!("did you mean `{nearest}`?"),
    };
    Some(format!(
        "unknown key `{}`; {advice} The keys here are {}",
        unknown.escape_debug(),
        known.join(", ")
    ))
}

fn split_unknown_key(message: &str) -> Option<(&str, Vec<&str>)> {
    let (unknown, known) = message.strip_prefix("unknown field `")?.rsplit_once("`, expected")?;
    Some((unknown, known.split('`').skip(1).step_by(2).collect()))
}

fn table_with_key(name: &str) -> Option<&'static str> {
    let single = |key: &&Key| !matches!((key.default)(), Some(Value::Array(_)));
    let has_it = |table: &Table| table.keys.iter().any(|key| key.name == name);
    let mut tables = Settings::TABLE.keys.iter().filter(single);
    tables.find(|key| key.table.is_some_and(has_it)).map(|key| key.name)
}
