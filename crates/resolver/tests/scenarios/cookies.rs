use pqdns_recursor::Protocol;
use pqdns_testkit::*;
use pqdns_wire::{Message, Rcode};

use crate::INSECURE;

const SERVER_COOKIE: [u8; 16] = [9; 16];

fn cookie(message: &Message) -> &[u8] {
    &message.edns.as_ref().unwrap().cookie
}

/// Its server gives cookies, and with `insists`, answers only a query that has one.
fn world(insists: bool) -> World {
    let world = World::new([unsigned("a.tld", 3, "* A 10.0.0.1")]);
    world.intercept(move |sent, reply| {
        let (Some(reply), Some(own)) =
            (reply.as_mut().filter(|_| sent.to(3)), cookie(&sent.query).get(..8))
        else {
            return;
        };
        if insists && !cookie(&sent.query).ends_with(&SERVER_COOKIE) {
            *reply = sent.query.reply(Rcode::BADCOOKIE);
        }
        reply.edns.as_mut().unwrap().cookie = [own, &SERVER_COOKIE].concat();
    });
    world
}

#[tokio::test(start_paused = true)]
async fn each_server_gets_its_own_cookie_and_then_the_one_that_it_gave() {
    let world = world(true);
    assert_eq!([world.ask("x.a.tld").await, world.ask("y.a.tld").await], [INSECURE; 2]);
    let (ours, others): (Vec<_>, Vec<_>) = world
        .take_sent()
        .into_iter()
        .filter(|sent| sent.protocol == Protocol::Udp)
        .partition(|sent| sent.to(3));
    assert_eq!(ours.iter().map(|sent| cookie(&sent.query).len()).collect::<Vec<_>>(), [8, 24, 24]);
    assert!(others.iter().all(
        |sent| cookie(&sent.query).len() == 8 && cookie(&sent.query) != cookie(&ours[0].query)
    ));
}

#[tokio::test(start_paused = true)]
async fn a_reply_with_a_wrong_or_missing_cookie_is_not_used() {
    for forged in [vec![], vec![1; 24]] {
        let world = world(false);
        world.ask("x.a.tld").await;
        world.alter(
            |sent| sent.to(3) && sent.protocol == Protocol::Udp,
            move |reply| {
                reply.edns.as_mut().unwrap().cookie = forged.clone();
                reply.answer = records("y.a.tld. A 10.6.6.6");
            },
        );
        assert_eq!(world.ask("y.a.tld").await, INSECURE);
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_refuses_the_option_is_asked_without_it() {
    let world = World::new([unsigned("a.tld", 3, "")]);
    world.intercept(|sent, reply| {
        reply
            .iter_mut()
            .filter(|_| !cookie(&sent.query).is_empty())
            .for_each(|reply| *reply = sent.query.reply(Rcode::FORMERR))
    });
    assert_eq!(world.ask("www.a.tld").await, INSECURE);
}
