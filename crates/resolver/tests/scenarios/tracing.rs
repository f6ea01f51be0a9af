use pqdns_resolver::trace::Trace;
use pqdns_testkit::{ROOT, TLD, World, key, question, signed, unsigned};
use pqdns_zone::ZoneSpec;

fn zone(origin: &str, server: u8, algorithms: &[&str], records: &str) -> ZoneSpec {
    ZoneSpec {
        keys: algorithms.iter().map(|name| key(name)).collect(),
        ..signed(origin, server, records)
    }
}

fn world() -> World {
    let post_quantum =
        |origin, server| zone(origin, server, &["ml-dsa-44"], "alias CNAME www.old.tld.");
    World::new([
        post_quantum(".", ROOT),
        post_quantum("tld", TLD),
        zone("dual.tld", 3, &["ecdsa-p256", "ml-dsa-44"], ""),
        signed("old.tld", 4, ""),
        post_quantum("new.old.tld", 5),
        unsigned("plain.tld", 6, ""),
    ])
}

fn outline(trace: &Trace) -> String {
    trace
        .zones
        .iter()
        .map(|zone| format!("{} {:?}", zone.name, zone.standing))
        .skip(2)
        .collect::<Vec<_>>()
        .join(", ")
}

#[tokio::test(start_paused = true)]
async fn an_answer_has_the_grade_of_its_weakest_link_traced_or_cached() {
    let world = world();
    for (name, grade, zones, weakest) in [
        ("www.dual.tld", "post_quantum_chain", "dual.tld. PostQuantum", ""),
        ("gone.dual.tld", "post_quantum_chain", "dual.tld. PostQuantum", ""),
        (
            "www.new.old.tld",
            "post_quantum_zone",
            "old.tld. Classical, new.old.tld. PostQuantum",
            "old.tld. accepts classical signatures (ed25519)",
        ),
        ("www.old.tld", "classical", "old.tld. Classical", "old.tld. accepts"),
        ("alias.tld", "classical", "old.tld. Classical", "old.tld. accepts"),
        ("www.plain.tld", "insecure", "plain.tld. Insecure", "plain.tld. has no DS"),
    ] {
        let trace = world.resolver.trace(&question(name)).await;
        assert_eq!(
            (trace.security.as_deref(), &outline(&trace)[..]),
            (Some(grade), zones),
            "{name}"
        );
        assert!(
            trace.weakest_link.as_ref().map_or(weakest.is_empty(), |link| !weakest.is_empty()
                && link.starts_with(weakest)),
            "{trace:?}"
        );
        assert_eq!(world.resolver.resolve(question(name)).await.grade().unwrap().label(), grade);
    }
}

#[tokio::test(start_paused = true)]
async fn a_trace_shows_each_query_and_key_and_leaves_the_cache_alone() {
    let world = world();
    let trace = world.resolver.trace(&question("www.dual.tld")).await;
    // Priming runs beside the question, and may outlast it.
    let shown =
        trace.zones.iter().flat_map(|zone| &zone.queries).filter(|query| query.question != ". NS");
    assert_eq!(shown.count(), world.take_sent().iter().filter(|sent| !sent.asks(". NS")).count());
    let leaf = &trace.zones[2];
    assert_eq!(leaf.name_servers, ["ns.dual.tld."]);
    assert!(
        leaf.keys.len() == 2
            && leaf.keys.iter().all(|key| key.is_vouched_for)
            && leaf.keys.iter().any(|key| key.bytes == 1312)
    );
    assert!(
        leaf.queries
            .iter()
            .all(|query| query.transport == "tcp" && query.bytes > 2420 && query.time_ms == 10.0)
    );
    assert!(trace.zones[0].is_anchor && world.resolver.answer_bytes() == 0);
}

#[tokio::test(start_paused = true)]
async fn a_trace_says_where_and_why_a_name_fails() {
    let world = world();
    world.edit("dual.tld", "www.dual.tld", |set| set.signatures.retain(|rrsig| rrsig.len() < 1000));
    world.edit("old.tld", "old.tld DNSKEY", |set| {
        set.rdata = vec![[&[1, 1, 3, 15][..], &[7; 32]].concat().into()]
    });
    world.silence(|sent| sent.to(6));
    for (name, zones, words) in [
        ("www.dual.tld", "dual.tld. Failed", "only classical ones"),
        ("www.new.old.tld", "old.tld. Failed, new.old.tld. Unchecked", "keys were changed"),
        ("www.plain.tld", "plain.tld. Failed", "192.0.2.6 did not reply"),
    ] {
        let trace = world.resolver.trace(&question(name)).await;
        assert_eq!((&trace.status[..], &outline(&trace)[..]), ("SERVFAIL", zones));
        assert!(trace.summary.contains(words) && trace.answer.is_empty(), "{trace:?}");
    }
    world.ask("www.dual.tld").await;
    assert_eq!(world.metric("pqdns_dnssec_downgrades_refused_total"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_trace_tells_when_the_configuration_decides() {
    let world = World::with([signed("a.tld", 3, "")], |settings, anchors| {
        let mut anchors = pqdns_dnssec::TrustAnchors::parse(anchors, &Default::default()).unwrap();
        anchors.add_negative(pqdns_testkit::name("a.tld"));
        settings.validator.replace_anchors(anchors);
    });
    let trace = world.resolver.trace(&question("www.a.tld")).await;
    assert_eq!(trace.weakest_link.unwrap(), "the configuration turns validation off for a.tld.");
    assert!(trace.zones.iter().all(|zone| zone.unmatched_ds.is_empty()));
    assert!(world.resolver.trace(&question("localhost")).await.zones.is_empty());
}
