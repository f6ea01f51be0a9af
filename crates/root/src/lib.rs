//! A copy of the root zone that answers in place of the root servers (RFC 8806).
//!
//! A copy is used only once its digest and all its signatures verify, and only until its SOA says
//! that it has expired. Without one, the resolver asks the root servers as ever.

mod copy;
mod saved;
mod source;
mod upkeep;
mod verify;

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use pqdns_files::StateFolder;
use pqdns_recursor::LocalRoot;
use pqdns_wire::Message;
use tokio::sync::Notify;

use copy::Held;
pub use source::Source;

/// The most that a zone may take, as text or as records. The public one takes about 3.
pub const MAX_MEBIBYTES: usize = 64;

/// The copy of one resolver, and where new ones come from.
pub struct RootZone {
    sources: Vec<Source>,
    folder: StateFolder,
    held: ArcSwapOption<Held>,
    /// Why the last round brought nothing.
    trouble: Mutex<Option<String>>,
    hurry: Notify,
}

/// How a [`RootZone`] stands.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Status {
    /// That of the copy that is in use.
    pub serial: Option<u32>,
    /// When that copy ends unless it is confirmed, in seconds since 1970.
    pub expiry: Option<u32>,
    /// Why no source gave or confirmed one, the last time that they were asked.
    pub trouble: Option<String>,
}

impl RootZone {
    /// It has no copy yet. `sources` are tried in their order.
    pub fn new(sources: Vec<Source>, folder: StateFolder) -> Arc<Self> {
        Arc::new(Self {
            sources,
            folder,
            held: ArcSwapOption::empty(),
            trouble: Mutex::default(),
            hurry: Notify::new(),
        })
    }

    /// Has the sources asked now, and not when the SOA says.
    pub fn refresh_now(&self) {
        self.hurry.notify_one();
    }

    /// How it stands.
    pub fn status(&self) -> Status {
        let held = self.usable();
        Status {
            serial: held.as_ref().map(|held| held.copy.soa.serial),
            expiry: held.map(|held| held.expiry),
            trouble: self.trouble.lock().clone(),
        }
    }

    fn usable(&self) -> Option<Arc<Held>> {
        self.held.load_full().filter(|held| held.is_usable())
    }
}

impl LocalRoot for RootZone {
    fn answer(&self, query: &Message) -> Option<Message> {
        Some(self.usable()?.copy.zone.answer(query))
    }
}
