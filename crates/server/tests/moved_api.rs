//! Released items that now live in another crate, used by their old paths and with their old
//! shapes.
//!
//! cargo-semver-checks cannot follow them there, so `scripts/check-api` leaves to this file each
//! path that a `use` line of it names alone.

use std::fmt::Debug;
use std::hash::Hash;
use std::io;
use std::path::{Path, PathBuf};

use pqdns_policy::block::Effect;
use pqdns_policy::block::List;
use pqdns_policy::block::Skipped;
use pqdns_resolver::trace::Key;
use pqdns_resolver::trace::Query;
use pqdns_resolver::trace::Standing;
use pqdns_resolver::trace::Trace;
use pqdns_resolver::trace::Zone;
use pqdns_server::ConfigError;
use pqdns_server::raise_file_limit;
use pqdns_server::read_token;
use pqdns_wire::text_file::Readers;
use pqdns_wire::text_file::line_at;
use pqdns_wire::text_file::read;
use pqdns_wire::text_file::read_in_pieces;
use pqdns_wire::text_file::read_up_to;
use pqdns_wire::text_file::write;
use pqdns_wire::text_file::writer_of;

fn is_shareable(_: &(impl Debug + Send + Sync + Unpin)) {}

#[test]
fn text_files() -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("token");
    for readers in [Readers::Owner, Readers::All] {
        let (Readers::Owner | Readers::All) = readers;
        write(&path, "\n0123456789abcdef", readers)?;
    }
    let mut pieces = String::new();
    read_in_pieces(std::fs::File::open(&path)?, 1_u64, |piece: &str| pieces += piece)?;
    assert_eq!([read(&path)?, read_up_to(&path, 1_u64)?], [&*pieces; 2]);
    assert_eq!((line_at(&pieces, 1), read_token(&path)?.len()), (2_usize, 16));
    assert_eq!(writer_of(Path::new("cache.7.new")), Some(7_u32));
    Ok(())
}

#[test]
fn lists() -> io::Result<()> {
    fn is_a_key(_: impl Copy + Ord + Hash) {}
    let effect @ (Effect::Block | Effect::Allow) = Effect::Block;
    let list = List::read(&b"a.example\nnot a rule"[..], effect)?;
    is_a_key(effect);
    is_shareable(&list);
    let Skipped { count, first } = list.skipped().clone();
    assert_eq!((list.rules(), count, first), (1, 1, Some((2, "not a rule".into()))));
    assert_eq!((List::default().rules(), Skipped::default().count), (0, 0));
    Ok(())
}

#[test]
fn traces() {
    let text = String::new;
    let query = || Query {
        question: text(),
        server: text(),
        transport: text(),
        bytes: 0_usize,
        time_ms: 0_f64,
        outcome: text(),
    };
    let standing @ (Standing::Failed
    | Standing::Unchecked
    | Standing::Exempt
    | Standing::Insecure
    | Standing::Classical
    | Standing::PostQuantum) = Standing::Classical.max(Standing::Insecure);
    let key = Key {
        tag: 0_u16,
        algorithm: text(),
        post_quantum: false,
        bytes: 0_usize,
        is_vouched_for: false,
    };
    let zone = Zone {
        name: text(),
        standing,
        is_anchor: false,
        name_servers: vec![text()],
        has_ds: false,
        unmatched_ds: vec![0_u16],
        keys: vec![key],
        queries: vec![query()],
    };
    let trace = Trace {
        question: text(),
        status: text(),
        security: Some(text()),
        answer: vec![text()],
        summary: text(),
        weakest_link: Some(text()),
        error: Some(text()),
        time_ms: 0_f64,
        zones: vec![zone],
        side_queries: vec![query()],
    };
    is_shareable(&trace);
    let read: Trace = serde_json::from_value(serde_json::to_value(trace).unwrap()).unwrap();
    assert_eq!(read.zones[0].standing, Standing::Classical);
}

#[test]
fn the_process_and_its_configuration() {
    let _: fn() = raise_file_limit;
    let error = pqdns_server::Config::load(Some(Path::new("absent"))).unwrap_err();
    is_shareable(&error);
    let (path, line): (PathBuf, usize) = match error {
        ConfigError::Unreadable { path, source } => (path, source.raw_os_error().map_or(1, |_| 0)),
        ConfigError::Invalid { path, source } => (path, source.line),
    };
    assert_eq!((path, line), ("absent".into(), 0));
}
