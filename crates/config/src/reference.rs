//! The manual's tables of settings.

use toml::Value;

use crate::Settings;
use crate::table::{Key, Table};

/// Every table and key, with its default and meaning, in Markdown.
pub fn reference() -> String {
    sections(&Settings::TABLE, "").join("\n")
}

fn sections(parent: &Table, prefix: &str) -> Vec<String> {
    let mut all = Vec::new();
    for key in parent.keys {
        let Some(table) = key.table else { continue };
        let name = format!("{prefix}{}", key.name);
        let heading = match (key.default)() {
            Some(Value::Array(_)) => format!("[[{name}]]"),
            _ => format!("[{name}]"),
        };
        let rows: String = table.keys.iter().filter(|key| key.table.is_none()).map(row).collect();
        let about = table.about.trim();
        all.push(format!(
            "### {heading}\n\n{about}\n\n| Key | Default | Meaning |\n|---|---|---|\n{rows}"
        ));
        all.extend(sections(table, &format!("{name}.")));
    }
    all
}

fn row(key: &Key) -> String {
    let default = match (key.default)() {
        Some(value) if key.unset == "none" => format!("`{value}`"),
        _ => key.unset.into(),
    };
    let restart = if key.needs_restart { " A change needs a restart." } else { "" };
    format!("| `{}` | {default} | {}{restart} |\n", key.name, key.meaning.trim())
}
