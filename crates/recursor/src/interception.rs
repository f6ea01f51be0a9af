//! Notices a provider that sends all queries for port 53 to its own resolver, and resolves through
//! it.
//!
//! A root server answers for the root with authority. A resolver at its address does not, and
//! offers recursion. While that holds, questions are forwarded to it, and validated here as ever.

use std::fmt;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, Shared, join_all};
use futures_util::{FutureExt, TryFutureExt};
use pqdns_wire::{Edns, Flags, Message, Name, Question, Rcode, RrType};
use tokio::time::{Instant, timeout};

use crate::forward::{Family, Route};
use crate::{Budget, Network, Protocol, Recursor, Settings, Upstream};

/// The replies that show interception. One could be forged.
const WITNESSES: usize = 2;

const CHECK_PATIENCE: Duration = Duration::from_secs(2);

/// The least time between checks, and the most while queries are intercepted.
const MIN_CHECK_INTERVAL: Duration = Duration::from_secs(10);
const MAX_CHECK_INTERVAL: Duration = Duration::from_secs(60);

/// For the interceptor's own recursion.
const PATIENCE: Duration = Duration::from_secs(3);

/// The latest check.
pub(crate) struct Check {
    began: Instant,
    end: Shared<BoxFuture<'static, Result<(), ()>>>,
}

impl Recursor {
    /// Whether questions go through a resolver that has put itself in the name servers' place.
    pub fn is_intercepted(&self) -> bool {
        self.routes.is_intercepted()
    }

    /// Starts a check, unless there was one just now.
    pub(crate) fn suspect_interception(self: &Arc<Self>) {
        // The check asks the root in the clear, and no name could take the way that it finds.
        if self.demanded_zone(&Name::root()).is_none() {
            self.check_interception_after(MIN_CHECK_INTERVAL);
        }
    }

    pub(crate) fn check_interception_when_due(self: &Arc<Self>) {
        if self.is_intercepted() {
            self.check_interception_after(MAX_CHECK_INTERVAL);
        }
    }

    /// Waits for a check that is running.
    pub(crate) async fn is_intercepted_once_checked(&self, budget: &Budget) -> bool {
        let end = self.interception_check.lock().as_ref().map(|check| check.end.clone());
        if let Some(end) = end {
            let _ = budget.wait(end).await;
        }
        self.is_intercepted()
    }

    fn check_interception_after(self: &Arc<Self>, interval: Duration) {
        let mut latest = self.interception_check.lock();
        if latest.as_ref().is_none_or(|check| check.began.elapsed() >= interval) {
            let task = tokio::spawn(self.clone().check_interception());
            *latest =
                Some(Check { began: Instant::now(), end: task.map_err(drop).boxed().shared() });
        }
    }

    /// Without enough replies, nothing changes. Often only IPv4 is intercepted, and many zones have
    /// no other, so the interceptor is used unless it strips signatures and there is a way past it.
    async fn check_interception(self: Arc<Self>) {
        let families = [Family::Ipv4, Family::Ipv6];
        let replies = join_all(families.map(|family| self.ask_witnesses(family))).await;
        let reaches_root = replies.iter().flatten().any(|reply| reply.flags.has(Flags::AA));
        let is_usable_witness = |reply: &&Message| {
            let is_signed = reply.answer.iter().any(|record| record.rtype == RrType::RRSIG);
            is_from_resolver(reply) && (is_signed || !reaches_root)
        };
        let intercepted = replies
            .iter()
            .position(|replies| replies.iter().filter(is_usable_witness).count() == WITNESSES);
        let was_intercepted = self.is_intercepted();
        if intercepted.is_some() || reaches_root {
            self.routes.set_intercepted(intercepted.map(|place| families[place]));
        }
        if self.is_intercepted() != was_intercepted {
            self.observer.interception_changed(!was_intercepted);
        }
    }

    async fn ask_witnesses(&self, family: Family) -> Vec<Message> {
        let question = Question::new(Name::root(), RrType::SOA);
        let query = Message::query(question, Flags::RD, Some(Edns::new(true))).to_bytes();
        let ask = async |server| {
            let reply = self.network.exchange(server, Protocol::Udp, query.clone());
            Message::parse_reply(&timeout(CHECK_PATIENCE, reply).await.ok()?.ok()?).ok()
        };
        let roots = roots(&self.settings, family);
        let replies = join_all(roots.into_iter().cycle().take(WITNESSES).map(ask)).await;
        replies.into_iter().flatten().collect()
    }
}

/// Whether a reply about the root itself comes from a resolver, and not from a root server.
pub(crate) fn is_from_resolver(reply: &Message) -> bool {
    reply.rcode == Rcode::NOERROR && reply.flags.has(Flags::RA) && !reply.flags.has(Flags::AA)
}

/// A few root servers of `family`, or none if that is turned off.
pub(crate) fn roots(settings: &Settings, family: Family) -> Vec<IpAddr> {
    let is_wanted =
        |server: &IpAddr| server.is_ipv6() == (family == Family::Ipv6) && settings.allows(*server);
    settings.hints.addresses().filter(is_wanted).take(WITNESSES).collect()
}

/// For each family, the way to an interceptor.
pub(crate) fn routes(settings: &Settings, network: &Arc<dyn Network>) -> [Arc<Route>; 2] {
    [Family::Ipv4, Family::Ipv6].map(|family| {
        let interceptor = |server| {
            Arc::new(Interceptor { network: network.clone(), server }) as Arc<dyn Upstream>
        };
        let upstreams: Vec<_> = roots(settings, family).into_iter().map(interceptor).collect();
        Route::for_any_name(&upstreams, true)
    })
}

/// Whoever answers at a root server's address.
struct Interceptor {
    network: Arc<dyn Network>,
    server: IpAddr,
}

impl Upstream for Interceptor {
    fn host_name(&self) -> Option<&Name> {
        None
    }

    fn transport(&self) -> &'static str {
        "udp"
    }

    fn is_encrypted(&self) -> bool {
        false
    }

    fn is_lossy(&self) -> bool {
        true
    }

    fn exchange<'a>(
        &'a self,
        _: &'a [IpAddr],
        query: Vec<u8>,
        _: usize,
    ) -> BoxFuture<'a, io::Result<Vec<u8>>> {
        Box::pin(async move {
            let over = |protocol| {
                timeout(PATIENCE, self.network.exchange(self.server, protocol, query.clone()))
            };
            match over(Protocol::Udp).await? {
                Ok(reply) if Flags::of(&reply).has(Flags::TC) => over(Protocol::Tcp).await?,
                result => result,
            }
        })
    }
}

impl fmt::Display for Interceptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "intercepted://{}", SocketAddr::from((self.server, 53)))
    }
}
