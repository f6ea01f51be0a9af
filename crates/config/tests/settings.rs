//! Settings as data: described, compared and written.

use std::{env, fs};

use pqdns_config::{Document, Settings, reference};

const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/configuration.md");
const START: &str = "<!-- From here to the next comment, `UPDATE_MANUAL=1 cargo test -p pqdns-config` writes the text. -->\n\n";
const END: &str = "\n<!-- End of the generated text. -->";

const EVERY_KEY: &str = include_str!("../../server/tests/released/0.1.0/every-key.toml");

fn settings(text: &str) -> Settings {
    Document::new("test.toml".into(), text.into()).settings().unwrap()
}

#[test]
fn the_manual_has_the_current_reference() {
    let manual = fs::read_to_string(MANUAL).unwrap();
    let (before, rest) = manual.split_once(START).unwrap();
    let (shown, after) = rest.split_once(END).unwrap();
    if env::var_os("UPDATE_MANUAL").is_some() {
        fs::write(MANUAL, [before, START, &reference(), END, after].concat()).unwrap();
    } else {
        assert!(shown == reference(), "run `UPDATE_MANUAL=1 cargo test -p pqdns-config`");
    }
}

#[test]
fn settings_read_back_as_they_were_written() {
    for text in [
        "",
        EVERY_KEY,
        "listen.dns = ['127.0.0.1:5335']",
        "local.domain = ''\nserver.allow = []\ncache.serve_stale = false\n[shared_cache]",
        "[[forward]]\nupstreams = ['::1']\n[[block.group]]\nclients = ['::1']\ninherit = false",
    ] {
        assert_eq!(settings(&settings(text).to_toml()), settings(text), "{text}");
    }
    assert_eq!(settings("cache.max_ttl = '24h'\n[tls]").to_toml(), "");
}

#[test]
fn a_change_is_named_by_its_key_and_only_three_need_a_restart() {
    let changes = |text: &str| settings(text).changes_from(&Settings::default());
    let keys = |text| changes(text).into_iter().map(|change| change.key).collect::<Vec<_>>();
    assert_eq!(keys("# nothing\n[CACHE]\nMax_TTL = 86400"), [""; 0]);
    assert_eq!(
        keys("block.deny = ['a.example']\ntls.names = ['b']\n[[forward]]\nupstreams = ['::1']"),
        ["tls.names", "forward", "block.deny"]
    );
    let all = changes("server = { threads = 1, state_dir = 's', user = 'u', allow = [] }");
    let fixed = all.iter().filter(|change| change.needs_restart).map(|change| &change.key);
    assert_eq!(fixed.collect::<Vec<_>>(), ["server.threads", "server.state_dir", "server.user"]);
    assert_eq!(reference().matches("needs a restart").count(), 3);
}

#[test]
fn an_error_about_a_key_names_its_line_or_else_that_of_its_table() {
    let text = "[[forward]]\n[[Forward2]]\n[[forward]]\nUpstreams = [\n'::1',\n'::2']";
    let document = Document::new("f".into(), text.into());
    for (key, line) in [("forward.1.upstreams.1", 6), ("forward.1.ca", 3), ("tls.key", 1)] {
        assert_eq!(document.invalid(key, "why").to_string(), format!("f, line {line}: why"));
    }
}
