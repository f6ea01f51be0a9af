//! Rewrites what BIND and NSD take in zone files, and the `domain` crate does not: times such as
//! `1h30m`, and Unicode in names and quoted strings.

use crate::text::TextError;
use crate::text_file::line_at;

/// What the next word of an entry is.
#[derive(Clone, Copy, PartialEq)]
enum Expected {
    Owner,
    TtlClassOrType,
    SoaField(u8),
    Other,
}

/// Every line keeps its number.
pub(crate) fn to_strict(text: &str) -> Result<String, TextError> {
    let (mut out, mut rest) = (String::with_capacity(text.len()), text);
    let (mut expected, mut depth) = (Expected::Owner, 0_usize);
    while let Some(first) = rest.chars().next() {
        let len = match first {
            ';' => rest.find('\n').unwrap_or(rest.len()),
            '(' | ')' | ' ' | '\t' | '\r' | '\n' => 1,
            _ => word_len(rest).ok_or_else(|| {
                TextError::new(line_at(text, text.len() - rest.len()), "a quote is not closed")
            })?,
        };
        let (word, is_time);
        (word, rest) = rest.split_at(len);
        (expected, is_time) = match (first, expected) {
            ('\n', _) if depth == 0 => (Expected::Owner, false),
            (' ' | '\t', Expected::Owner) => (Expected::TtlClassOrType, false),
            (';' | '(' | ')' | ' ' | '\t' | '\r' | '\n', _) => (expected, false),
            ('$', Expected::Owner) if !word.eq_ignore_ascii_case("$TTL") => {
                (Expected::Other, false)
            }
            (_, Expected::Owner) => (Expected::TtlClassOrType, false),
            ('0'..='9', Expected::TtlClassOrType) => (expected, true),
            (_, Expected::TtlClassOrType) if word.eq_ignore_ascii_case("IN") => (expected, false),
            (_, Expected::TtlClassOrType) if word.eq_ignore_ascii_case("SOA") => {
                (Expected::SoaField(0), false)
            }
            // Two names and the serial come before its four times.
            (_, Expected::SoaField(index @ 0..7)) if word != "\\#" => {
                (Expected::SoaField(index + 1), index >= 3)
            }
            _ => (Expected::Other, false),
        };
        depth = (depth + usize::from(first == '(')).saturating_sub((first == ')').into());
        match is_time.then(|| seconds(word)).flatten() {
            Some(seconds) => out += &seconds.to_string(),
            None if first == '"' => word.bytes().for_each(|byte| match byte {
                ..0x80 => out.push(byte.into()),
                _ => out += &format!("\\{byte}"),
            }),
            None if first != ';' && !word.is_ascii() => {
                out += &idna::domain_to_ascii(word).unwrap_or(word.into())
            }
            None => out += word,
        }
    }
    Ok(out)
}

/// `None` if it opens a quote that never ends.
fn word_len(text: &str) -> Option<usize> {
    let (mut characters, mut quoted) = (text.char_indices(), false);
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '"' => quoted = !quoted,
            ';' | '(' | ')' | ' ' | '\t' | '\r' | '\n' if !quoted => return Some(at),
            _ => {}
        }
    }
    (!quoted).then_some(text.len())
}

/// Reads a time such as `90`, `15m` or `1d12h`.
pub fn seconds(word: &str) -> Option<u32> {
    word.split_inclusive(char::is_alphabetic).try_fold(0_u32, |total, part| {
        let number = part.trim_end_matches(char::is_alphabetic);
        let unit = match &part[number.len()..] {
            "" | "s" | "S" => 1,
            "m" | "M" => 60,
            "h" | "H" => 3600,
            "d" | "D" => 86_400,
            "w" | "W" => 604_800,
            _ => return None,
        };
        total.checked_add(number.parse::<u32>().ok()?.checked_mul(unit)?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_times_and_unicode_are_changed() {
        for (text, expected) in [
            ("$ttl 1D ; 1d\n$ORIGIN 1h", "$ttl 86400 ; 1d\n$ORIGIN 1h"),
            (
                "1h 1h30m IN CNAME 1h\n IN 2w TXT 1h \"(\n\" \\\"\n\t1m A",
                "1h 5400 IN CNAME 1h\n IN 1209600 TXT 1h \"(\n\" \\\"\n\t60 A",
            ),
            (
                "@ soa 1h 1h (\n1h ; \"\n1h 1m\n1w 1d)\n1h NS 1h",
                "@ soa 1h 1h (\n1h ; \"\n3600 60\n604800 86400)\n1h NS 1h",
            ),
            ("a TXT \"é\" ; é", "a TXT \"\\195\\169\" ; é"),
            ("a 9999w A\nBücher CNAME *.é.", "a 9999w A\nxn--bcher-kva CNAME *.xn--9ca."),
        ] {
            assert_eq!(to_strict(text).unwrap(), expected);
        }
        assert_eq!(to_strict("\na TXT \"b\n").unwrap_err().line, 2);
    }
}
