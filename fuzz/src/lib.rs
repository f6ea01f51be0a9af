//! What several targets share.

pub mod fragments;

use pqdns_testkit::simulation::Dice;

/// Makes up to `most` edits. Starting from valid bytes reaches what lies behind a magic number or a
/// signature, with no corpus to keep.
pub fn edit(bytes: &mut Vec<u8>, dice: &mut Dice, most: usize) {
    for _ in 0..dice.below(most + 1) {
        // Headers and lengths lie near the start.
        let reach = bytes.len().min(dice.pick(&[64, 256, usize::MAX]));
        let at = dice.below(reach);
        let end = bytes.len().min(at + 1 + dice.below(32));
        match dice.below(8) {
            0 => bytes.truncate(at),
            1 => drop(bytes.drain(at..end)),
            2 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
            3 => bytes.insert(at, dice.below(256) as u8),
            _ => bytes[at..end].iter_mut().take(1).for_each(|byte| *byte = dice.below(256) as u8),
        }
    }
}
