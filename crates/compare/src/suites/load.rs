//! Many clients of one resolver, which has their answer cached.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use pqdns_crypto::Class;
use pqdns_metrics::cpu_time_of;
use pqdns_transport::{Remote, Transport};
use rustix::process::{Resource, getrlimit};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::{USUAL, named_pairs};
use crate::Result;
use crate::Suite::Load;
use crate::ends::Named;
use crate::report::{Topic, Value};
use crate::rig::{Dialler, ENCRYPTED, PATIENCE, PLAIN, Rig, Zones, runtime};
use crate::session::Session;
use crate::stats::{Times, timed};

const CROWDS: Topic = Topic {
    suite: Load,
    title: "Crowds",
    about: "The clients arrive within one second. Each connects, asks once and waits up to 5 s. They share one thread, which is the limit if client_busy nears 100. The resolver has one worker, and a background thread of lower priority for crowds.",
    charts: &["median", "answers"],
};
const RAMP: Topic = Topic {
    title: "Ciphers over time",
    about: "DoT clients, already connected, start and stop asking. Each asks 100 times a second unless its last answer is late, and waits up to 1 s.",
    charts: &["clients", "answers", "timeouts"],
    ..CROWDS
};
const RAMP_TOTALS: Topic =
    Topic { title: "Ciphers", about: "The whole of that run.", charts: &["server_cpu"], ..CROWDS };

const CROWD_SIZES: [u32; 3] = [100, 1_000, 10_000];
const ARRIVAL: Duration = Duration::from_secs(1);
const PAIRS: [(&str, &str); 3] = [("X25519", "ecdsa-p256"), USUAL, ("MLKEM768", "ml-dsa-44")];

const CIPHERS: [&str; 3] =
    ["TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"];
const RAMP_CLIENTS: [usize; 9] = [100, 300, 500, 700, 900, 700, 500, 300, 100];
const RAMP_INTERVAL: Duration = Duration::from_millis(10);
const RAMP_PATIENCE: Duration = Duration::from_secs(1);

/// Beside one for each client.
const SPARE_FILES: u64 = 100;

/// When a query ended, how long it took, and how.
type Outcome = (Instant, Duration, io::Result<()>);

pub(super) fn run(session: &mut Session) -> Result<()> {
    let signing = session.plan.dnssec.first().cloned().map_or_else(|| "ml-dsa-44".parse(), Ok)?;
    let zones = Zones::start(&signing)?;
    let quick = session.plan.quick;
    let usual = if quick { &[USUAL][..] } else { &PAIRS }.iter().copied().map(Named::parse);
    let pairs = named_pairs(session)?.unwrap_or(usual.collect::<Result<_>>()?);
    let encrypted = ENCRYPTED[..if quick { 1 } else { ENCRYPTED.len() }].iter();
    let ways = [(PLAIN, pairs[0])]
        .into_iter()
        .chain(encrypted.flat_map(|&way| pairs.iter().map(move |&named| (way, named))));
    let crowds: Vec<_> =
        CROWD_SIZES.into_iter().flat_map(|size| ways.clone().map(move |way| (way, size))).collect();
    let subject = |(way @ (_, name), named): ((Transport, &str), Named)| match way == PLAIN {
        true => (name.to_owned(), Class::Classical),
        false => (format!("{name} {}", named.label()), named.class()),
    };
    session.each(
        Load,
        &crowds,
        |&(way, size)| format!("{size} clients, {}", subject(way).0),
        |session, &(way @ ((transport, _), named), size)| {
            let (label, class) = subject(way);
            if has_files_for(session, size as usize) {
                let (_, values) = measure(
                    Rig::start(session, &zones, named)?,
                    transport,
                    (size as usize, false),
                    crowd,
                )?;
                session.report.add(&CROWDS, &format!("{size} clients"), (&label, class), values);
            }
            Ok(())
        },
    );

    let step = Duration::from_millis(if quick { 150 } else { 1000 });
    let most = RAMP_CLIENTS.into_iter().max().unwrap_or_default();
    let ciphers = if has_files_for(session, most) { &CIPHERS[..] } else { &[] };
    session.each(
        Load,
        ciphers,
        |&cipher| cipher.into(),
        |session, &cipher| {
            let named = Named { cipher: Some(cipher.parse()?), ..pairs[0] };
            let mut start = Instant::now();
            let launch = |dialler: Arc<Dialler>, clients: Vec<Remote>, tasks: &mut Tasks| {
                start = Instant::now();
                for (number, client) in clients.into_iter().enumerate() {
                    tasks.spawn(keep_asking(dialler.clone(), client, number, start, step));
                }
            };
            let (outcomes, totals) =
                measure(Rig::start(session, &zones, named)?, Transport::Dot, (most, true), launch)?;
            let subject = (cipher, named.class());
            for (number, clients) in (1..).zip(RAMP_CLIENTS) {
                let end = start + step * number;
                let [answers, timeouts, _] =
                    tally(outcomes.iter().filter(|(at, ..)| (end - step..end).contains(at)));
                let rate = |metric, count: usize| {
                    Value::new(metric, count as f64 / step.as_secs_f64(), "1/s")
                };
                let values = vec![
                    Value::count("clients", clients),
                    rate("answers", answers),
                    rate("timeouts", timeouts),
                ];
                session.report.add_at(&RAMP, "ramp", subject, Some(step * number), values);
            }
            session.report.add(&RAMP_TOTALS, "ramp", subject, totals);
            Ok(())
        },
    );
    Ok(())
}

fn has_files_for(session: &mut Session, clients: usize) -> bool {
    let has = getrlimit(Resource::Nofile)
        .current
        .is_none_or(|limit| limit >= clients as u64 + SPARE_FILES);
    if !has {
        session.report.skip(
            &format!("{clients} clients"),
            "More than the limit on open files; raise `ulimit -Hn`".into(),
        );
    }
    has
}

type Tasks = JoinSet<Result<Vec<Outcome>>>;

/// Makes `count` clients, lets `launch` start them, and sums them up.
fn measure(
    mut rig: Rig,
    transport: Transport,
    (count, are_connected): (usize, bool),
    launch: impl FnOnce(Arc<Dialler>, Vec<Remote>, &mut Tasks),
) -> Result<(Vec<Outcome>, Vec<Value>)> {
    let mut dialler = rig.dialler(transport)?;
    let runtime = runtime()?;
    dialler.may_resume = true;
    runtime.block_on(dialler.ask(&dialler.client()?, PATIENCE))??;
    let clients = (0..count).map(|_| dialler.client()).collect::<Result<Vec<_>>>()?;
    for client in clients.iter().filter(|_| are_connected) {
        runtime.block_on(dialler.ask(client, PATIENCE))??;
    }
    let before = rig.usage()?;
    let mut outcomes = Vec::new();
    let all = async {
        let mut tasks = Tasks::new();
        launch(dialler.into(), clients, &mut tasks);
        tasks.join_all().await
    };
    let ((results, client_cpu), time) = timed(|| cpu_time_of(|| runtime.block_on(all)));
    let after = rig.usage()?;
    for result in results {
        outcomes.extend(result?);
    }
    let counts @ [answers, ..] = tally(outcomes.iter());
    let mut values: Vec<_> = ["answers", "timeouts", "errors"]
        .into_iter()
        .zip(counts)
        .map(|(metric, count)| Value::count(metric, count))
        .collect();
    values.extend(
        outcomes
            .iter()
            .filter(|(.., result)| result.is_ok())
            .map(|&(_, time, _)| time)
            .collect::<Times>()
            .brief(),
    );
    values.extend(
        after
            .cpu
            .saturating_sub(before.cpu)
            .checked_div(answers as u32)
            .map(|cpu| Value::micros("server_cpu", cpu)),
    );
    values.extend(after.peak_bytes.map(Value::server_memory));
    values.push(Value::new("client_busy", 100.0 * client_cpu.div_duration_f64(time), "%"));
    Ok((outcomes, values))
}

/// Answers, timeouts and other errors.
fn tally<'a>(outcomes: impl Iterator<Item = &'a Outcome>) -> [usize; 3] {
    let mut counts = [0; 3];
    for (.., result) in outcomes {
        counts[match result.as_ref().map_err(io::Error::kind) {
            Ok(()) => 0,
            Err(ErrorKind::TimedOut | ErrorKind::ResourceBusy) => 1,
            Err(_) => 2,
        }] += 1;
    }
    counts
}

/// Each client's time counts from when it was due, so that a late start does not hide a wait.
fn crowd(dialler: Arc<Dialler>, clients: Vec<Remote>, tasks: &mut Tasks) {
    let start = Instant::now();
    let gap = ARRIVAL / clients.len() as u32;
    for (number, client) in (0..).zip(clients) {
        let dialler = dialler.clone();
        let due = start + gap * number;
        tasks.spawn(async move {
            sleep_until(due).await;
            // A timer is up to a millisecond late, which is no wait of the client's.
            let due = Instant::now().min(due + Duration::from_millis(2));
            let result =
                Box::pin(dialler.ask(&client, PATIENCE.saturating_sub(due.elapsed()))).await?;
            Ok(vec![(Instant::now(), due.elapsed(), result)])
        });
    }
}

/// Asks during the steps of the ramp that have more clients than `number`.
async fn keep_asking(
    dialler: Arc<Dialler>,
    client: Remote,
    number: usize,
    start: Instant,
    step: Duration,
) -> Result<Vec<Outcome>> {
    let idle_steps = RAMP_CLIENTS.iter().take_while(|&&clients| clients <= number).count() as u32;
    let end = start + step * (RAMP_CLIENTS.len() as u32 - idle_steps);
    let mut due = start + step * idle_steps + RAMP_INTERVAL.mul_f64(rand::random());
    let mut outcomes = Vec::new();
    while due < end {
        sleep_until(due).await;
        let sent = Instant::now();
        let result = dialler.ask(&client, RAMP_PATIENCE).await?;
        outcomes.push((Instant::now(), sent.elapsed(), result));
        due = Instant::now().max(due + RAMP_INTERVAL);
    }
    Ok(outcomes)
}
