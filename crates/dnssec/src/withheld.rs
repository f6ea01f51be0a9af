//! Whether a zone is unsigned, when a filtering upstream withholds its DS along with all its names.
//!
//! The parent's denial of a neighbouring name is not withheld, and may show the same.

use pqdns_wire::{Content, Name, Question, RrType, Step};

use crate::denial::Finding;
use crate::{Source, Validator};

impl Validator {
    /// For a `name` whose chain of trust breaks off: whether signatures prove that it ends there.
    /// NSEC3 hides which names are neighbours, so in a large zone with that, this finds no proof.
    pub async fn is_unsigned_by_neighbour(&self, name: &Name, source: &impl Source) -> bool {
        let finding = self.finding_from_neighbour(name, source).await;
        matches!(finding, Some(Finding::UnsignedDelegation | Finding::OptOut))
    }

    async fn finding_from_neighbour(&self, name: &Name, source: &impl Source) -> Option<Finding> {
        let cut = self.first_without_trust(name, source).await?;
        // It sorts just after the cut and all below it, so the cut's own NSEC record denies it.
        let label = [cut.labels().next()?, b"\0"].concat();
        let neighbour = Question::new(cut.parent()?.child(&label).ok()?, RrType::DS);
        let denial = source.fetch(&neighbour, &[]).await.ok()?;
        let question = Question::new(cut, RrType::DS);
        let borrowed = Step { question, content: Content::NoData, ..denial };
        Some(self.judge(&borrowed, source).await.ok()?.finding)
    }

    /// The highest name, from below its anchor down to `name`, whose trust cannot be established.
    async fn first_without_trust(&self, name: &Name, source: &impl Source) -> Option<Name> {
        let (anchor, _) = self.governing(name)?;
        source.trust(anchor).await.ok()?;
        for labels in anchor.label_count() + 1..=name.label_count() {
            if source.trust(&name.suffix(labels)).await.is_err() {
                return Some(name.suffix(labels));
            }
        }
        None
    }
}
