//! Lookups that the daemon makes for itself. No block list applies.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use pqdns_cache::{Answer, Capacities, Status};
use pqdns_wire::{Name, Question, RrSet, RrType};
use tokio::time::Instant;

use crate::job::Job;
use crate::trace::Recorder;
use crate::{Resolver, TWIN_CACHE_SIZE};

/// Of each family.
const MAX_ADDRESSES: usize = 2;

impl Resolver {
    /// A few addresses of a host. The system's resolver may be us, and not yet set up.
    pub async fn addresses(self: Arc<Self>, name: Name) -> io::Result<Vec<IpAddr>> {
        let mut addresses = Vec::new();
        let mut reason = None;
        for question in [RrType::A, RrType::AAAA].map(|rtype| Question::new(name.clone(), rtype)) {
            let answer = self.resolve(question.clone()).await;
            let sets = usable_sets(&answer, &question);
            addresses.extend(sets.iter().flat_map(|set| set.addresses().take(MAX_ADDRESSES)));
            reason = reason.or(answer.reason().map(|reason| reason.text.clone()));
        }
        match reason {
            Some(reason) if addresses.is_empty() => Err(io::Error::other(reason)),
            _ => Ok(addresses),
        }
    }

    /// The aliases and records that others would find now: without the cache and the local names.
    pub async fn look_from_outside(&self, question: &Question) -> Vec<RrSet> {
        let recursor =
            self.recursor.twin(Arc::<Recorder>::default(), Capacities::of(TWIN_CACHE_SIZE));
        let twin = Self { local: Arc::new(self.local.without_names()), ..self.twin(recursor) };
        let answer = Job::start(&Arc::new(twin)).follow(question).await.finish(question);
        usable_sets(&answer, question)
    }
}

fn usable_sets(answer: &Answer, question: &Question) -> Vec<RrSet> {
    let sections = answer.sections(question, Instant::now());
    sections.filter(|_| answer.status() <= Status::Insecure).unwrap_or_default().answer
}
