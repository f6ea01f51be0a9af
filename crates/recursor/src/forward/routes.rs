//! Which names go to which other resolvers.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use pqdns_wire::Name;

use super::upstream::{Peer, Upstream};

/// A zone whose questions go to other resolvers.
#[derive(Clone)]
pub struct ForwardRule {
    /// The names at and below this one, unless a rule for a longer name has them.
    pub zone: Name,
    /// Where they go.
    pub upstreams: Vec<Arc<dyn Upstream>>,
    /// Who looks up the upstreams' own names while none of them can be reached. With none, the
    /// root servers do.
    pub bootstrap: Vec<Arc<dyn Upstream>>,
    /// Whether to set CD, as a resolver that validates for itself should (RFC 6840 section 5.9).
    pub checking_disabled: bool,
}

impl fmt::Debug for ForwardRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ForwardRule({})", self.zone)
    }
}

pub(crate) struct Route {
    pub(crate) zone: Name,
    pub(crate) peers: Vec<Arc<Peer>>,
    /// A route for any name, to the bootstrap servers.
    pub(crate) bootstrap: Option<Arc<Route>>,
    pub(super) checking_disabled: bool,
}

impl Route {
    fn new(rule: &ForwardRule) -> Arc<Self> {
        let has_bootstrap = !rule.bootstrap.is_empty();
        Arc::new(Self {
            zone: rule.zone.clone(),
            peers: rule.upstreams.iter().map(Peer::new).collect(),
            bootstrap: has_bootstrap.then(|| Self::for_any_name(&rule.bootstrap, false)),
            checking_disabled: rule.checking_disabled,
        })
    }

    pub(crate) fn for_any_name(
        upstreams: &[Arc<dyn Upstream>],
        checking_disabled: bool,
    ) -> Arc<Self> {
        Arc::new(Self {
            zone: Name::root(),
            peers: upstreams.iter().map(Peer::new).collect(),
            bootstrap: None,
            checking_disabled,
        })
    }
}

/// An address family, as a place in [`Routes::through_interceptor`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Ipv4,
    Ipv6,
}

const NOT_INTERCEPTED: u8 = u8::MAX;

pub(crate) struct Routes {
    rules: HashMap<Name, Arc<Route>>,
    /// For each family, to whoever answers at the root servers' addresses.
    through_interceptor: [Arc<Route>; 2],
    intercepted_family: AtomicU8,
}

impl Routes {
    pub(crate) fn new(rules: &[ForwardRule], through_interceptor: [Arc<Route>; 2]) -> Self {
        Self {
            rules: rules.iter().map(|rule| (rule.zone.clone(), Route::new(rule))).collect(),
            through_interceptor,
            intercepted_family: NOT_INTERCEPTED.into(),
        }
    }

    pub(crate) fn rules(&self) -> impl Iterator<Item = &Arc<Route>> {
        self.rules.values()
    }

    /// The rule with the longest zone that holds `name`.
    pub(crate) fn rule(&self, name: &Name) -> Option<&Arc<Route>> {
        if self.rules.is_empty() {
            return None;
        }
        name.ancestry().find_map(|zone| self.rules.get(&zone))
    }

    /// The same, or else the way through an interceptor.
    pub(crate) fn find(&self, name: &Name) -> Option<&Arc<Route>> {
        self.rule(name).or_else(|| self.interceptor())
    }

    pub(crate) fn interceptor(&self) -> Option<&Arc<Route>> {
        self.through_interceptor.get(usize::from(self.intercepted_family.load(Relaxed)))
    }

    pub(crate) fn is_intercepted(&self) -> bool {
        self.interceptor().is_some()
    }

    pub(crate) fn set_intercepted(&self, family: Option<Family>) {
        let place = family.map_or(NOT_INTERCEPTED, |family| family as u8);
        self.intercepted_family.store(place, Relaxed);
    }
}
