//! Joins the fragments in packet captures, and compares each result with the whole answer.
//!
//! A capture has one `whole HEX` line, then `query HEX` and `reply HEX` lines. Its file name starts
//! with `arrf`, `qbf1rtt` or `qbf2rtt`.

use std::error::Error;
use std::path::{Path, PathBuf};

use data_encoding::HEXLOWER_PERMISSIVE as HEX;
use pqdns_fragment::{Method, Mode, Reassembly, Request};

fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(Into::into).collect();
    if paths.is_empty() {
        return Err("usage: join CAPTURE...".into());
    }
    for path in &paths {
        check(path).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    println!("{} captures reassemble byte for byte", paths.len());
    Ok(())
}

fn check(path: &Path) -> Result<(), Box<dyn Error>> {
    let (method, mode) = match path.file_name().unwrap_or_default().to_string_lossy() {
        name if name.starts_with("arrf") => (Method::Arrf, Mode::Parallel),
        name if name.starts_with("qbf1rtt") => (Method::Qbf, Mode::Eager),
        _ => (Method::Qbf, Mode::Parallel),
    };
    let text = std::fs::read_to_string(path)?;
    let lines = |kind| {
        let fields = text.lines().filter_map(|line| line.strip_prefix(kind));
        fields.map(|hex| HEX.decode(hex.trim().as_bytes())).collect::<Result<Vec<_>, _>>()
    };
    let whole = lines("whole")?.concat();
    let queries = lines("query")?;
    let replies = lines("reply")?;
    let query = queries.first().ok_or("it has no query")?;
    if !queries.iter().all(|query| Request::parse(method, query).is_some()) {
        return Err("our responder does not understand one of its queries".into());
    }

    let mut reassembly = Reassembly::new(method, mode, query, whole.len())?;
    for reply in &replies {
        reassembly.requests();
        if let Some(answer) = reassembly.receive(reply)? {
            return if answer == whole { Ok(()) } else { Err("the result differs".into()) };
        }
    }
    Err("the answer is not whole after the last reply".into())
}
