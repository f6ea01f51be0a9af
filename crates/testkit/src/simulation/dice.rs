//! The source of every choice.

use std::collections::VecDeque;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// Choices, read from bytes. When those run out, every choice is the first, which is the harmless
/// one.
pub struct Dice(VecDeque<u8>);

impl Dice {
    /// For a fuzzer.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.iter().copied().collect())
    }

    /// Enough for a whole run.
    pub fn from_seed(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed).random_iter().take(8192).collect())
    }

    /// A number below `bound`, or 0.
    pub fn below(&mut self, bound: usize) -> usize {
        let bytes = if bound > 256 { 2 } else { 1 };
        let mut next = || usize::from(self.0.pop_front().unwrap_or(0));
        (0..bytes).fold(0, |number, _| number << 8 | next()) % bound.max(1)
    }

    /// True once in `times`.
    pub fn once_in(&mut self, times: usize) -> bool {
        self.below(times) == times - 1
    }

    /// One of `choices`, which must not be empty.
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Whether no choices are left.
    pub fn is_spent(&self) -> bool {
        self.0.is_empty()
    }
}
