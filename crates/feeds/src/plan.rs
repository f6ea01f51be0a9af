//! Which lists there are, and who has them.

use std::path::PathBuf;
use std::sync::Arc;

use ipnet::IpNet;
use pqdns_lists::Effect;
use url::Url;

/// Where a list's rules are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ListOrigin {
    /// In a file.
    File(PathBuf),
    /// On a web server.
    Url(Url),
    /// In the configuration.
    Rules(Arc<str>),
    /// Here. They are names whose absence tells a program something.
    Signal(&'static str),
}

/// One configured list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ListSpec {
    pub(crate) origin: ListOrigin,
    pub(crate) effect: Effect,
    pub(crate) label: Arc<str>,
}

impl ListSpec {
    /// Clients see the `label`, so it must hold no secret.
    pub fn new(origin: ListOrigin, effect: Effect, label: &str) -> Self {
        Self { origin, effect, label: label.into() }
    }
}

/// All configured lists.
#[derive(Clone, Debug, Default)]
pub struct ListPlan {
    pub(crate) everyone: Vec<ListSpec>,
    pub(crate) groups: Vec<GroupPlan>,
}

#[derive(Clone, Debug)]
pub(crate) struct GroupPlan {
    pub(crate) name: String,
    pub(crate) clients: Vec<IpNet>,
    pub(crate) lists: Vec<ListSpec>,
    pub(crate) inherits: bool,
}

impl ListPlan {
    /// `everyone` are the lists of clients that are in no group.
    pub fn new(everyone: Vec<ListSpec>) -> Self {
        Self { everyone, groups: Vec::new() }
    }

    /// If it `inherits`, it has everyone's lists after its own.
    pub fn add_group(
        &mut self,
        name: String,
        clients: Vec<IpNet>,
        lists: Vec<ListSpec>,
        inherits: bool,
    ) {
        self.groups.push(GroupPlan { name, clients, lists, inherits });
    }

    pub(crate) fn lists(&self) -> impl Iterator<Item = &ListSpec> {
        self.everyone.iter().chain(self.groups.iter().flat_map(|group| &group.lists))
    }
}
