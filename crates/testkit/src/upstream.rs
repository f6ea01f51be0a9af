//! A resolver to forward to.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use pqdns_recursor::Upstream;
use pqdns_wire::{HEADER_LEN, Message, Name, Question, Rcode, echo_case};

use crate::{Internet, World, name};

/// How an upstream behaves.
#[derive(Clone, Copy)]
pub enum Condition {
    /// It answers after this many milliseconds.
    Answering(u64),
    /// It answers, after the function has changed the reply.
    Lying(fn(&mut Message)),
    /// It answers, with the question in lower case.
    LoweringCase,
    /// It answers only questions in lower case.
    DroppingMixedCase,
    /// It finds no name that has a capital letter.
    DenyingMixedCase,
    /// Connections are refused.
    Closed,
    /// Queries time out.
    Silent,
    /// Queries time out, while the connection shows signs of life.
    Slow,
}

/// A second resolver on the simulated Internet.
pub struct SimulatedUpstream {
    world: World,
    address: &'static str,
    host_name: Option<Name>,
    condition: Mutex<Condition>,
    asked: Mutex<Vec<Question>>,
}

impl SimulatedUpstream {
    /// `address` starts with `tls://` or `udp://`. A host with a dot is a name to look up.
    pub fn new(internet: &Arc<Internet>, address: &'static str) -> Arc<Self> {
        let host_name = address.contains('.').then(|| name(&address[6..]));
        let world = World::on(internet.clone(), |_, _| {});
        let condition = Mutex::new(Condition::Answering(5));
        Arc::new(Self { world, address, host_name, condition, asked: Mutex::default() })
    }

    /// Changes how it behaves.
    pub fn set(&self, condition: Condition) {
        *self.condition.lock() = condition;
    }

    async fn time_out(&self, kind: io::ErrorKind) -> io::Result<Vec<u8>> {
        self.world.wait(3).await;
        Err(kind.into())
    }

    /// The questions since the last call, as text.
    pub fn take_asked(&self) -> Vec<String> {
        self.asked.lock().drain(..).map(|question| question.to_string()).collect()
    }
}

impl Upstream for SimulatedUpstream {
    fn host_name(&self) -> Option<&Name> {
        self.host_name.as_ref()
    }

    fn transport(&self) -> &'static str {
        if self.is_encrypted() { "dot" } else { "udp" }
    }

    fn is_encrypted(&self) -> bool {
        self.address.starts_with("tls")
    }

    fn is_lossy(&self) -> bool {
        !self.is_encrypted()
    }

    fn exchange<'a>(
        &'a self,
        addresses: &'a [IpAddr],
        query: Vec<u8>,
        _: usize,
    ) -> BoxFuture<'a, io::Result<Vec<u8>>> {
        Box::pin(async move {
            if self.host_name.is_some() && addresses.is_empty() {
                return Err(io::Error::other("its name has no address"));
            }
            let asked = &query;
            let condition = *self.condition.lock();
            let query = Message::parse(asked).unwrap();
            let question = query.question.unwrap();
            self.asked.lock().push(question.clone());
            let is_mixed = !asked[HEADER_LEN..].starts_with(question.name.as_wire());
            let (delay, change): (_, fn(&mut Message)) = match condition {
                Condition::Answering(delay) => (delay, |_| {}),
                Condition::DroppingMixedCase if is_mixed => {
                    return self.time_out(io::ErrorKind::TimedOut).await;
                }
                Condition::DenyingMixedCase if is_mixed => {
                    (5, |reply| (reply.rcode, reply.answer) = (Rcode::NXDOMAIN, Vec::new()))
                }
                Condition::LoweringCase
                | Condition::DroppingMixedCase
                | Condition::DenyingMixedCase => (5, |_| {}),
                Condition::Lying(change) => (5, change),
                Condition::Closed => return Err(io::ErrorKind::ConnectionRefused.into()),
                Condition::Silent => return self.time_out(io::ErrorKind::TimedOut).await,
                Condition::Slow => return self.time_out(io::ErrorKind::ResourceBusy).await,
            };
            tokio::time::sleep(Duration::from_millis(delay)).await;
            let mut reply = self.world.reply(&question.to_string(), query.flags, true).await;
            change(&mut reply);
            let mut bytes = reply.to_bytes();
            if !matches!(condition, Condition::LoweringCase) {
                echo_case(asked, &mut bytes);
            }
            Ok(bytes)
        })
    }
}

impl fmt::Display for SimulatedUpstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.address)
    }
}
