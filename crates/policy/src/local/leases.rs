//! The lease files of dnsmasq, ISC dhcpd and Kea.

use std::collections::BTreeMap;
use std::net::IpAddr;

use pqdns_wire::Name;
use time::{Date, Time, UtcDateTime};

use super::{Host, Parsed, is_boilerplate};

/// Whoever has one of these names can make itself the proxy of every other device.
const RESERVED: [&str; 2] = ["wpad", "isatap"];

/// One entry. A later one for the same address replaces it.
struct Lease<'a> {
    address: IpAddr,
    /// Empty if it has none, or is not active.
    name: &'a str,
    expires: Option<u64>,
}

/// The leases that have a name, whichever server wrote the file. Expired ones are included.
pub fn parse_leases(text: &str) -> Parsed {
    let text = text.to_lowercase();
    let lines = || {
        (1..)
            .zip(text.lines().map(str::trim))
            .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
    };
    let mut skipped = Vec::new();
    let leases = match lines().next() {
        Some((_, first)) if first.trim_start_matches('"').starts_with("address") => {
            kea(lines(), &mut skipped)
        }
        Some((_, first)) if first.ends_with([';', '{']) => isc(lines(), &mut skipped),
        _ => dnsmasq(lines(), &mut skipped),
    };
    let latest: BTreeMap<_, _> = leases.into_iter().map(|lease| (lease.address, lease)).collect();
    let host = |Lease { address, name, expires }| {
        Some(Host { name: device_name(name)?, address, expires })
    };
    Parsed { hosts: latest.into_values().filter_map(host).collect(), skipped }
}

/// A device chooses its own name, so only one harmless label of it is taken.
fn device_name(claimed: &str) -> Option<Name> {
    let label = claimed.split('.').next()?.replace(['\'', '’'], "").replace(' ', "-");
    let name = Name::from_unicode(&label).ok().filter(|name| name.label_count() == 1)?;
    let label = str::from_utf8(name.labels().next()?).ok()?;
    let is_plain =
        label.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'));
    (is_plain && !RESERVED.contains(&label) && !is_boilerplate(label)).then(|| name.clone())
}

type Line<'a> = (usize, &'a str);

fn dnsmasq<'a>(lines: impl Iterator<Item = Line<'a>>, skipped: &mut Vec<usize>) -> Vec<Lease<'a>> {
    let lease = |line: &'a str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [end, _, address, name, ..] => Some(Lease {
            address: address.parse().ok()?,
            name,
            expires: Some(end.parse().ok()?).filter(|&end| end > 0),
        }),
        _ => None,
    };
    read_each(lines.filter(|(_, line)| !line.starts_with("duid")), skipped, lease)
}

fn kea<'a>(mut lines: impl Iterator<Item = Line<'a>>, skipped: &mut Vec<usize>) -> Vec<Lease<'a>> {
    let fields = |line: &'a str| {
        line.split(',').map(|field| field.trim().trim_matches('"')).collect::<Vec<_>>()
    };
    let columns = lines.next().map(|(_, line)| fields(line)).unwrap_or_default();
    read_each(lines.filter(|(_, line)| fields(line) != columns), skipped, |line| {
        let fields = fields(line);
        let field = |name| fields.get(columns.iter().position(|column| *column == name)?).copied();
        // A lease type of 2 is a delegated prefix.
        let is_active = field("valid_lifetime")? != "0"
            && field("state").is_none_or(|state| state == "0")
            && field("lease_type") != Some("2");
        Some(Lease {
            address: field("address")?.parse().ok()?,
            name: if is_active { field("hostname")? } else { "" },
            expires: Some(field("expire")?.parse().ok()?),
        })
    })
}

fn read_each<'a>(
    lines: impl Iterator<Item = Line<'a>>,
    skipped: &mut Vec<usize>,
    read: impl Fn(&'a str) -> Option<Lease<'a>>,
) -> Vec<Lease<'a>> {
    let mut leases = Vec::new();
    for (number, line) in lines {
        match read(line) {
            Some(lease) => leases.push(lease),
            None => skipped.push(number),
        }
    }
    leases
}

/// A block without its closing brace is still being written, and is left out.
fn isc<'a>(lines: impl Iterator<Item = Line<'a>>, skipped: &mut Vec<usize>) -> Vec<Lease<'a>> {
    let (mut leases, mut open, mut is_active) = (Vec::new(), None, true);
    for (number, line) in lines {
        let words: Vec<_> = line.split(';').next().unwrap_or_default().split_whitespace().collect();
        match (&words[..], &mut open) {
            (["lease", address, "{"], _) => {
                (open, is_active) = (
                    address.parse().ok().map(|address| Lease { address, name: "", expires: None }),
                    true,
                );
                skipped.extend(open.is_none().then_some(number));
            }
            (["}"], _) => leases.extend(
                open.take()
                    .map(|lease| Lease { name: if is_active { lease.name } else { "" }, ..lease }),
            ),
            (["binding", "state", state], _) => is_active = *state == "active",
            (["client-hostname", ..], Some(lease)) => {
                lease.name = line.split('"').nth(1).unwrap_or_default()
            }
            (["ends", "never"], _) => {}
            (["ends", end @ ..], Some(lease)) => {
                skipped.extend(isc_time(end).is_none().then_some(number));
                lease.expires = Some(isc_time(end).unwrap_or(0));
            }
            _ => {}
        }
    }
    leases
}

fn isc_time(words: &[&str]) -> Option<u64> {
    let numbers = |text: &str| {
        <[u16; 3]>::try_from(
            text.split(['/', ':']).map(|number| number.parse().ok()).collect::<Option<Vec<_>>>()?,
        )
        .ok()
    };
    match words {
        ["epoch", seconds] => seconds.parse().ok(),
        [_weekday, date, time] => {
            let ([year, month, day], [hour, minute, second]) =
                (numbers(date)?, numbers(time)?.map(|number| number as u8));
            let date =
                Date::from_calendar_date(year.into(), (month as u8).try_into().ok()?, day as u8)
                    .ok()?;
            UtcDateTime::new(date, Time::from_hms(hour, minute, second).ok()?)
                .unix_timestamp()
                .try_into()
                .ok()
        }
        _ => None,
    }
}
