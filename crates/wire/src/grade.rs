//! How well an answer is protected. The validator decides it, and caches, metrics and logs carry
//! it.

/// From worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    /// It should be signed, and the signatures fail.
    Bogus,
    /// No chain of signatures leads to it.
    Insecure,
    /// It is secure, but its own zone accepts a classical signature.
    Classical,
    /// Its zone is post-quantum, under a classical one.
    PostQuantumZone,
    /// Every zone from the trust anchor down is post-quantum.
    PostQuantumChain,
}

impl Grade {
    /// Each, in order.
    pub const ALL: [Self; 5] = [
        Self::Bogus,
        Self::Insecure,
        Self::Classical,
        Self::PostQuantumZone,
        Self::PostQuantumChain,
    ];

    /// Its name in metrics and logs.
    pub fn label(self) -> &'static str {
        ["bogus", "insecure", "classical", "post_quantum_zone", "post_quantum_chain"][self as usize]
    }
}
