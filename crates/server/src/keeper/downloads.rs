//! Fetches the lists that have a URL, each when it is due.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use pqdns_cache::Status;
use pqdns_resolver::Resolver;
use pqdns_transport::Downloader;
use pqdns_wire::{Name, Question, RrType};
use tokio::time::{Instant, sleep};

use super::{Keeper, POLL_INTERVAL};
use crate::lan::DueList;

impl Keeper {
    pub(super) async fn download_lists(self: &Arc<Self>) {
        loop {
            // The lock is busy only while lists are read, and the next turn will do.
            let due = self.sources.try_lock().and_then(|sources| {
                let block = &sources.config.block;
                Some((sources.lists.next_due(block.refresh)?, block.downloader.clone()))
            });
            match due {
                Some((list, downloader)) => self.download(list, downloader).await,
                None => sleep(POLL_INTERVAL).await,
            }
        }
    }

    async fn download(self: &Arc<Self>, list: DueList, downloader: Downloader) {
        let resolve = |name| addresses(self.shared.resolver(), name);
        let begun = downloader.get(&list.url, &list.validators, resolve).await;
        self.blocking(move |keeper| {
            // Before the lock is taken, so that a slow server holds up no reload and no lease.
            let result = begun.and_then(|download| list.receive(download));
            keeper.update(|sources, _| sources.lists.downloaded(&list, result));
        })
        .await;
    }
}

/// From our own resolver, since the system's may be us and not yet set up. No list applies.
async fn addresses(resolver: Arc<Resolver>, name: Name) -> io::Result<Vec<IpAddr>> {
    let mut addresses = Vec::new();
    let mut reason = None;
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
