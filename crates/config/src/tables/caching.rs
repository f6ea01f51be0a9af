//! What is kept, and for how long.

use std::path::PathBuf;

use pqdns_cache::{MAX_NEGATIVE_TTL, MAX_TTL};
use pqdns_wire::Name;

use crate::table::table;
use crate::values::{Count, Seconds, Size, StoreUrls, Text};

table! {
    /// [Resolution](resolution.md#the-cache) explains these. Answers get 60% of `size`, delegations
    /// 14%, zone keys 12% and NSEC ranges 4%. Four small stores get 2.5% each: name-server
    /// addresses, server health, answer sizes, and names known not to be zone cuts. The size counts
    /// an estimate of each entry's bookkeeping, but not buffers or queries in flight.
    pub struct Cache {
        /// All stores together, E-Boxes aside.
        size: Text<Size> = "64MiB",

        /// Shorter TTLs are raised to this, which may be up to an hour.
        min_ttl: Seconds<0, 3600> = 0,

        /// Longer TTLs are lowered to this, which may be up to a day.
        max_ttl: Seconds<1, MAX_TTL> = "1d",

        /// The same for denials, up to an hour.
        max_negative_ttl: Seconds<0, MAX_NEGATIVE_TTL> = "1h",

        /// For how long an expired answer may stand in, up to a week. `false` is never.
        serve_stale: Seconds<0, { 7 * 86_400 }> = "1d",

        /// Fetches an answer again if it is asked for near its end.
        prefetch: bool = true,

        /// Denies names from the proofs of earlier denials.
        aggressive_nsec: bool = true,

        /// Keeps answers over a restart.
        persist: bool = true,

        /// The store of [E-Boxes](ebox.md#in-pqdnsd). The default holds about 1,900.
        ebox_size: Text<Size> = "16MiB",

        /// Domains whose E-Boxes are always held.
        ebox_warm: Vec<Text<Name>>,
    }
}

table! {
    /// A cache that several instances share. [Deployment](deployment.md#the-shared-cache) explains
    /// it. Without this table, no store is needed.
    pub struct SharedCache {
        /// `redis://[USER[:PASSWORD]@]HOST[:PORT][/DB]`, `rediss://` for TLS, or
        /// `unix:///PATH[?user=USER]`. `valkey://` and `valkeys://` are the same. For a cluster, it
        /// may be a list.
        #[unset = "required"]
        url: Option<StoreUrls>,

        /// A file of any 32 bytes or more, up to 64 KiB. If it is printable text, its encoding and
        /// the white space around it do not count.
        #[unset = "required"]
        secret_file: Option<PathBuf>,

        /// A file with the store's password, so that it need not stand in the URL.
        password_file: Option<PathBuf>,

        /// The store is a cluster. Its other nodes are learned from those in `url`.
        cluster: bool = false,

        /// How long a miss waits for the store, up to 2000.
        timeout_ms: Count<1, 2000> = 50,

        /// A PEM file of the only CAs to trust for the store.
        #[unset = "the system's"]
        ca: Option<PathBuf>,

        /// A client certificate, for a store that demands one. It must allow client authentication,
        /// which those of `pqdns cert make` do not. A renewed one is read at a reload.
        certificate: Option<PathBuf>,

        /// Its key.
        #[unset = "in the certificate's file"]
        key: Option<PathBuf>,
    }
}
