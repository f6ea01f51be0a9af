//! Fetches the lists that have a URL, each when it is due.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use pqdns_cache::Status;
use pqdns_resolver::Resolver;
use pqdns_wire::{Name, Question, RrType};
use tokio::time::{Instant, sleep};

use super::{Keeper, POLL_INTERVAL, Sources};

impl Keeper {
    pub(super) async fn download_lists(self: &Arc<Self>) {
        loop {
            // The lock is busy only while lists are read, and the next turn will do.
            let due = self.sources.try_lock().and_then(|sources| {
                Some((
                    sources.lists.next_due(sources.config.block.refresh)?,
                    sources.config.block.max_download,
                ))
            });
            let Some(((spec, url), limit)) = due else {
                sleep(POLL_INTERVAL).await;
                continue;
            };
            let body = pqdns_transport::download(&url, limit, |name| {
                addresses(self.shared.resolver(), name)
            })
            .await;
            let accept = move |sources: &mut Sources, _: &Resolver| {
                sources.lists.downloaded(&spec, &url, body);
                true
            };
            self.blocking(|keeper| keeper.update(accept)).await;
        }
    }
}

/// From our own resolver, since the system's may be us and not yet set up. No list applies.
async fn addresses(resolver: Arc<Resolver>, name: Name) -> io::Result<Vec<IpAddr>> {
    let (mut addresses, mut reason) = (Vec::new(), None);
    for question in [RrType::A, RrType::AAAA].map(|rtype| Question::new(name.clone(), rtype)) {
        let answer = resolver.resolve(question.clone()).await;
        let sections = answer
            .sections(&question, Instant::now())
            .filter(|_| answer.status() <= Status::Insecure);
        addresses.extend(
            sections
                .iter()
                .flat_map(|sections| &sections.answer)
                .flat_map(|set| set.addresses().take(2)),
        );
        reason = reason.or(answer.reason().map(|reason| reason.text.clone()));
    }
    reason
        .filter(|_| addresses.is_empty())
        .map_or(Ok(addresses), |reason| Err(io::Error::other(reason)))
}
