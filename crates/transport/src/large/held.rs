//! The answers whose fragments peers may still ask for.

use std::collections::{HashMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use pqdns_fragment::Split;
use tokio::time::Instant;

/// Longer than any requester keeps asking.
const HOLD_TIME: Duration = Duration::from_secs(10);

/// Some 4,000 ML-DSA answers: at 20,000 a second, each is still held for a round trip of 200 ms.
const CAPACITY: usize = 32 << 20;
const ENTRY_OVERHEAD: usize = 256;

/// A peer, and what the requests of one of its exchanges have in common.
pub(super) type Key = (SocketAddr, Arc<[u8]>);

/// The oldest goes first.
#[derive(Default)]
pub(super) struct Held {
    splits: HashMap<Key, Arc<Split>>,
    queue: VecDeque<(Instant, Key, Arc<Split>)>,
    weight: usize,
}

impl Held {
    pub(super) fn get(&mut self, key: &Key) -> Option<Arc<Split>> {
        self.trim();
        self.splits.get(key).cloned()
    }

    pub(super) fn insert(&mut self, key: Key, split: Arc<Split>) {
        self.weight += ENTRY_OVERHEAD + split.weight();
        self.splits.insert(key.clone(), split.clone());
        self.queue.push_back((Instant::now() + HOLD_TIME, key, split));
        self.trim();
    }

    fn trim(&mut self) {
        let now = Instant::now();
        while let Some((_, key, split)) =
            self.queue.pop_front_if(|(expires, ..)| *expires <= now || self.weight > CAPACITY)
        {
            self.weight -= ENTRY_OVERHEAD + split.weight();
            if self.splits.get(&key).is_some_and(|current| Arc::ptr_eq(current, &split)) {
                self.splits.remove(&key);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use pqdns_fragment::{Method, Request};
    use pqdns_wire::{Flags, Message, Name, Question, Rcode, Record, RrType};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn answers_are_bounded_in_bytes_and_expire() {
        let query = Message::query(Question::new(Name::root(), RrType::TXT), Flags::NONE, None);
        let record =
            Record { owner: Name::root(), rtype: RrType::TXT, ttl: 0, rdata: [0; 60_000].into() };
        let answer = Message { answer: vec![record], ..query.reply(Rcode::NOERROR) }.to_bytes();
        let split =
            Arc::new(Request::parse(Method::Arrf, &query.to_bytes()).unwrap().split(answer, 0));
        let mut held = Held::default();
        let key = |port| (([127, 0, 0, 1], port).into(), [].into());
        (0..1000).for_each(|port| held.insert(key(port), split.clone()));
        assert!((500..CAPACITY / 60_000).contains(&held.splits.len()));
        assert!(held.get(&key(0)).is_none() && held.get(&key(999)).is_some());
        tokio::time::sleep(HOLD_TIME).await;
        assert!(held.get(&key(999)).is_none() && held.weight == 0);
    }
}
