//! What a listener on one hop can learn.

/// From the most exposed to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    /// It can be read now.
    Clear,
    /// It can be recorded now, and read once there is a quantum computer.
    Classical,
    /// Its key exchange is post-quantum.
    PostQuantum,
}

impl Exposure {
    /// Each, in order.
    pub const ALL: [Self; 3] = [Self::Clear, Self::Classical, Self::PostQuantum];

    /// That of an encrypted hop.
    pub fn encrypted(is_post_quantum: bool) -> Self {
        if is_post_quantum { Self::PostQuantum } else { Self::Classical }
    }

    /// That of two parts of a path together. `None` is a part without a hop.
    pub fn weakest(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        first.into_iter().chain(second).min()
    }

    /// Its name in metrics and logs.
    pub fn label(self) -> &'static str {
        ["clear", "classical", "post_quantum"][self as usize]
    }

    /// That of a client's hop over the transport with this label.
    pub fn of_client(transport: &str, is_post_quantum: bool) -> Self {
        match transport {
            "udp" | "tcp" => Self::Clear,
            _ => Self::encrypted(is_post_quantum),
        }
    }
}
