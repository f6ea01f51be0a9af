//! Block lists and allow lists: reads their dialects, and matches names against them.
//!
//! ```
//! use pqdns_lists::{Effect, List, Subject};
//!
//! let list = List::read("||ads.example^\n@@||ok.ads.example^".as_bytes(), Effect::Block)?;
//! let effect_on = |name: &str| list.effect_on(&Subject::new(&name.parse().unwrap()));
//! assert_eq!(effect_on("www.ads.example"), Some(Effect::Block));
//! assert_eq!(effect_on("ok.ads.example"), Some(Effect::Allow));
//! assert_eq!(effect_on("example"), None);
//! # Ok::<(), std::io::Error>(())
//! ```

mod list;
mod syntax;

pub use list::{List, Skipped, Subject};
pub use syntax::is_boilerplate;

/// What a rule does to the names that it matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Effect {
    /// They are withheld.
    Block,
    /// No list withholds them.
    Allow,
}
