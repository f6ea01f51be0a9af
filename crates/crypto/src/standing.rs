//! What holds for signature schemes and KEMs alike.

/// What an algorithm's security rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A problem that a quantum computer solves.
    Classical,
    /// One problem of each kind, both of which must be solved.
    Hybrid,
    /// A problem that no quantum computer is known to solve.
    PostQuantum,
}

/// How far an algorithm may be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It has a standard and a registered code point, and is on by default.
    Standard,
    /// It is off unless it is named.
    Experimental,
    /// Its implementation has known flaws.
    BenchmarksOnly,
}

/// An algorithm that this build leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{name} needs the feature `{feature}`: build with `cargo build --release --features {feature}`"
)]
pub struct MissingFeature {
    /// The algorithm.
    pub name: &'static str,
    /// The Cargo feature that brings it.
    pub feature: &'static str,
}

/// An implementation, or the feature that would bring it.
pub(crate) type Built<T> = Result<T, &'static str>;

macro_rules! with_feature {
    ($feature:literal, $backend:expr) => {{
        #[cfg(feature = $feature)]
        let built = Ok($backend);
        #[cfg(not(feature = $feature))]
        let built = Err($feature);
        built
    }};
}
pub(crate) use with_feature;
