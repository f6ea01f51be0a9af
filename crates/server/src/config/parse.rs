//! From the text to its tables, with errors in plain words.

use pqdns_wire::text::TextError;
use pqdns_wire::text_file::line_at;
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::schema::File;

pub(super) fn parse(text: &str) -> Result<File, TextError> {
    let explain = |error: toml::de::Error| {
        let line = line_at(text, error.span().map_or(0, |span| span.start));
        TextError::new(
            line,
            suggest_key(error.message()).unwrap_or_else(|| in_plain_words(error.message())),
        )
    };
    let mut table = DeTable::parse(text).map_err(explain)?;
    lower_case_keys(table.get_mut(), text)?;
    File::deserialize(toml::de::Deserializer::from(table)).map_err(explain)
}

/// `[server] state_dir`, if that much can be read of a file with faults.
pub(super) fn salvage_state_dir(text: &str) -> Option<String> {
    let mut table = DeTable::parse_recoverable(text).0.into_inner();
    lower_case_keys(&mut table, text).ok()?;
    Some(table.get("server")?.get_ref().get("state_dir")?.get_ref().as_str()?.into())
}

fn lower_case_keys(table: &mut DeTable, text: &str) -> Result<(), TextError> {
    for (mut key, mut value) in std::mem::take(table) {
        key.get_mut().to_mut().make_ascii_lowercase();
        let values = match value.get_mut() {
            DeValue::Array(items) => items.iter_mut().map(Spanned::get_mut).collect(),
            single => vec![single],
        };
        for value in values {
            if let DeValue::Table(inner) = value {
                lower_case_keys(inner, text)?;
            }
        }
        if table.insert(key.clone(), value).is_some() {
            return Err(TextError::new(
                line_at(text, key.span().start),
                format!("`{key}` is given twice"),
            ));
        }
    }
    Ok(())
}

fn in_plain_words(message: &str) -> String {
    // The value is not repeated, since it may be a URL with a password.
    if message.starts_with("invalid type: string") && message.contains("expected struct") {
        return "invalid type: text, expected a table, with its name in brackets and its keys below".into();
    }
    message
        .replace(
            "map, expected a sequence",
            "map, expected a table in double brackets, as in [[forward]]",
        )
        .replace("expected a sequence", "expected a list in brackets")
        .replace("expected i64", "expected a whole number without quotes")
        .replace("expected u8", "expected a number from 0 to 255")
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

/// Asks serde for each table's keys by offering it a wrong one, so that they are listed only once.
fn table_with_key(key: &str) -> Option<String> {
    let keys_at = |prefix: &str| {
        let error = toml::from_str::<File>(&format!("{prefix}- = 0")).err();
        let keys = error.as_ref().and_then(|error| split_unknown_key(error.message()));
        keys.into_iter().flat_map(|(_, keys)| keys).map(str::to_owned).collect::<Vec<_>>()
    };
    keys_at("")
        .into_iter()
        .find(|table| keys_at(&format!("{table}.")).iter().any(|known| known == key))
}
