//! Puts the TXT record of a DNS-01 challenge in the public zone, and takes it out again.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use pqdns_resolver::Resolver;
use pqdns_transport::client;
use pqdns_transport::primary::{self, Change, PrimaryError, TsigKey};
use pqdns_wire::{Flags, Message, Name, Question, Record, RrSet, RrType};
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use crate::error::AcmeError;
use crate::{Proof, now};

const TTL: u32 = 60;
const SERVER_PATIENCE: Duration = Duration::from_secs(15);
const COMMAND_PATIENCE: Duration = Duration::from_secs(300);

/// What is shown of a command's errors.
const MAX_OUTPUT_BYTES: u64 = 500;

/// Each look reaches one of the zone's servers, and the CA may ask any of them.
const SIGHTINGS: usize = 3;
const LOOK_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct Token {
    name: Name,
    value: String,
}

impl Token {
    /// An alias at `_acme-challenge` hands the challenge to another zone. `resolver` may have local
    /// names that hide the public ones, so it looks from outside.
    pub(crate) async fn new(host: &str, value: String, resolver: &Resolver) -> Option<Self> {
        let own: Name = format!("_acme-challenge.{host}").parse().ok()?;
        let mut alias = end_of_aliases(&own, resolver).await;
        if alias.is_some() {
            // A wildcard's alias was not made for this, and gives way to a record at the name.
            let sibling = format!("_no-challenge.{host}").parse().ok()?;
            let of_wildcard = end_of_aliases(&sibling, resolver).await;
            alias = alias.filter(|alias| Some(alias) != of_wildcard.as_ref());
        }
        Some(Self { name: alias.filter(is_plain).unwrap_or(own), value })
    }

    pub(crate) async fn apply(&self, proof: &Proof, change: Change) -> Result<(), AcmeError> {
        match proof {
            Proof::Update(server, key) => self.update(*server, key, change).await,
            Proof::Command(program) => self.run(program, change).await,
            Proof::Listener => Ok(()),
        }
    }

    /// Returns once the record has been seen in public several times in a row.
    pub(crate) async fn wait_until_public(&self, resolver: &Resolver) {
        let question = Question::new(self.name.clone(), RrType::TXT);
        let wanted = self.record().rdata;
        let mut sightings = 0;
        while sightings < SIGHTINGS {
            sleep(LOOK_INTERVAL).await;
            let found = resolver.look_from_outside(&question).await;
            let is_there = found.iter().any(|set| set.rdata.contains(&wanted));
            sightings = if is_there { sightings + 1 } else { 0 };
        }
    }

    fn record(&self) -> Record {
        let rdata = [&[self.value.len() as u8], self.value.as_bytes()].concat();
        Record { owner: self.name.clone(), rtype: RrType::TXT, ttl: TTL, rdata: rdata.into() }
    }

    async fn update(
        &self,
        server: SocketAddr,
        key: &TsigKey,
        change: Change,
    ) -> Result<(), AcmeError> {
        let failed = |source: PrimaryError| AcmeError::Update { server, source };
        let work = async {
            let zone = zone_at(server, &self.name).await.map_err(|error| failed(error.into()))?;
            let zone = zone.ok_or_else(|| AcmeError::NoZone { server, name: self.name.clone() })?;
            let time = now().cast_unsigned();
            primary::update(server, key, &zone, change, &self.record(), time).await.map_err(failed)
        };
        timeout(SERVER_PATIENCE, work).await.map_err(|late| failed(io::Error::from(late).into()))?
    }

    /// The arguments are those that lego gives its `exec` provider, so its scripts work.
    async fn run(&self, program: &Path, change: Change) -> Result<(), AcmeError> {
        let verb = if change == Change::Add { "present" } else { "cleanup" };
        let work = async {
            let mut child = Command::new(program)
                .args([verb, &self.name.to_string(), &self.value])
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::piped())
                .kill_on_drop(true)
                .spawn()?;
            let mut output = Vec::new();
            if let Some(mut errors) = child.stderr.take() {
                (&mut errors).take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await?;
                tokio::io::copy(&mut errors, &mut tokio::io::sink()).await?;
            }
            Ok((child.wait().await?, output))
        };
        let result = timeout(COMMAND_PATIENCE, work).await.unwrap_or_else(|late| Err(late.into()));
        let (status, output) = result.map_err(AcmeError::Spawn)?;
        if status.success() {
            return Ok(());
        }
        Err(AcmeError::Command { status, output: String::from_utf8_lossy(&output).trim().into() })
    }
}

async fn end_of_aliases(name: &Name, resolver: &Resolver) -> Option<Name> {
    let found = resolver.look_from_outside(&Question::new(name.clone(), RrType::TXT)).await;
    found.iter().filter(|set| set.rtype == RrType::CNAME).flat_map(RrSet::targets).last()
}

/// Whether a name from the network is safe to hand to a script.
fn is_plain(name: &Name) -> bool {
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    name.labels().all(|label| label.iter().all(is_allowed) && !label.starts_with(b"-"))
}

/// The zone in which `server` has `name`.
async fn zone_at(server: SocketAddr, name: &Name) -> io::Result<Option<Name>> {
    let query = Message::query(Question::new(name.clone(), RrType::SOA), Flags::NONE, None);
    let reply = client::over_tcp(server, query.to_bytes()).await?;
    let reply = Message::parse_reply(&reply).unwrap_or_default();
    let is_its_soa =
        |record: &&Record| record.rtype == RrType::SOA && name.is_within(&record.owner);
    Ok(reply.records().find(is_its_soa).map(|soa| soa.owner.clone()))
}
