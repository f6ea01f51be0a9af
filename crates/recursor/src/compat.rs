//! What released versions promised, and the types no longer have by themselves.

use std::panic::UnwindSafe;

use crate::Budget;

/// Its account is only counts, which a panic cannot leave in a harmful state.
impl UnwindSafe for Budget {}
