//! The network's own names, and what is withheld from it.

use std::collections::HashMap;
use std::path::PathBuf;

use ipnet::IpNet;
use pqdns_policy::BlockAnswer;
use pqdns_transport::WebProxy;
use pqdns_wire::Name;

use crate::conflict::{Conflict, Fault};
use crate::table::table;
use crate::values::{LocalDomain, Seconds, Size, Text};

table! {
    /// The network's own names. [A home or office network](lan.md) explains these.
    pub struct Local {
        /// The domain of local names, or `""` for none.
        domain: Text<LocalDomain> = "lan",

        /// Records as in a zone file.
        records: Vec<String>,

        /// Hosts files.
        hosts: Vec<PathBuf>,

        /// DHCP lease files.
        leases: Vec<PathBuf>,
    }
}

table! {
    /// What is withheld. [A home or office network](lan.md) explains these.
    pub struct Block {
        /// Files and URLs of block lists.
        lists: Vec<String>,

        /// Rules, files and URLs that block.
        deny: Vec<String>,

        /// Rules, files and URLs that allow.
        allow: Vec<String>,

        /// `[[block.group]]`
        #[table(Group)]
        group: Vec<Group>,

        /// What a blocked name gets. `"null"` is the unspecified address.
        answer: Text<BlockAnswer> = "nxdomain",

        /// How often a URL is fetched, up to a year.
        refresh: Seconds<1, { 365 * 86_400 }> = "1d",

        /// The largest size of a download, packed or unpacked.
        max_download: Text<Size> = "256MiB",

        /// The [proxy for downloads](lan.md#downloads), or `""` for none.
        #[unset = "`$https_proxy`, `$http_proxy`"]
        proxy: Option<Text<WebProxy>>,

        /// Blocks the name by which Firefox asks whether it may turn on its own DoH.
        firefox_canary: bool = false,

        /// Blocks the names of iCloud Private Relay, which tells Apple's devices not to use it.
        private_relay: bool = false,

        /// Removes private addresses from the answers for public names.
        rebinding: bool = false,

        /// The zones that are exempt from that.
        rebinding_allow: Vec<Text<Name>>,
    }
}

table! {
    /// One table for each group of clients that has lists of its own.
    pub struct Group {
        /// For logs and for `pqdns ctl why`.
        #[unset = "`group 1`, `group 2` and so on"]
        name: String,

        /// Its addresses and networks.
        #[unset = "required"]
        clients: Vec<Text<IpNet>>,

        /// Whether the lists and rules of `[block]` apply too.
        inherit: bool = true,

        /// As in `[block]`.
        lists: Vec<String>,

        /// As in `[block]`.
        deny: Vec<String>,

        /// As in `[block]`.
        allow: Vec<String>,
    }
}

table! {
    /// For a network with NAT64. [A home or office network](lan.md) explains it.
    pub struct Dns64 {
        /// The NAT64 prefix, of 32, 40, 48, 56, 64 or 96 bits.
        prefix: Option<Text<pqdns_policy::Dns64>>,
    }
}

impl Block {
    /// Each group, with its own name or else its number.
    pub fn named_groups(&self) -> impl Iterator<Item = (String, &Group)> {
        (1..).zip(&self.group).map(|(number, group)| match group.name.as_str() {
            "" => (format!("group {number}"), group),
            name => (name.into(), group),
        })
    }

    pub(crate) fn check(&self) -> Result<(), Fault> {
        let mut owners = HashMap::<IpNet, String>::new();
        for (index, (name, group)) in self.named_groups().enumerate() {
            let key = format!("block.group.{index}");
            if group.clients.is_empty() {
                return Conflict::NoClients.at(key);
            }
            if let Some(other) = group.clients.iter().find_map(|network| owners.get(&**network)) {
                return Conflict::NetworkTwice(other.clone()).at(key);
            }
            owners.extend(group.clients.iter().map(|network| (network.get(), name.clone())));
        }
        Ok(())
    }
}
