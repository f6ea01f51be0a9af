//! Released functions that have been superseded.

use pqdns_wire::Name;

use crate::Resolver;

impl Resolver {
    /// Copies the cache of the resolver that it replaces, except for the zones whose anchors or
    /// upstreams differ. Returns those.
    #[deprecated = "`successor` shares the cache, and copies nothing"]
    pub fn adopt(&self, earlier: &Self) -> Vec<Name> {
        self.caches.answers.adopt(&earlier.caches.answers);
        self.caches.trusts.adopt(&earlier.caches.trusts);
        self.caches.boxes.adopt(&earlier.caches.boxes);
        self.recursor.adopt(&earlier.recursor);
        self.forget_what_differs_from(earlier)
    }
}
