//! Whether a zone is unsigned, when a filtering upstream withholds its DS along with all its names.
//!
//! The parent's denial of a neighbouring name is not withheld, and may show the same.

use pqdns_wire::{Content, Name, Question, RrType, Step};

use crate::denial::Finding;
use crate::{Source, Validator};

/// How sure it is that a zone has no DS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unsigned {
    /// Its parent's signatures prove it.
    Proven,
    /// Its parent is a registry that uses opt-out, where no other proof can be had. Nothing that an
    /// attacker could use may be accepted on this.
    Likely,
}

impl Validator {
    /// For a `name` whose chain of trust breaks off. `None` if it is, or may well be, signed.
    pub async fn probe_withheld_ds(&self, name: &Name, source: &impl Source) -> Option<Unsigned> {
        let cut = self.first_without_trust(name, source).await?;
        let question = Question::new(cut.clone(), RrType::DS);
        if !source.fetch(&question, &[]).await.ok()?.sets().is_empty() {
            return None;
        }
        // It sorts just after the cut and all below it, so the cut's own NSEC record denies it.
        let label = [cut.labels().next()?, b"\0"].concat();
        let neighbour = Question::new(cut.parent()?.child(&label).ok()?, RrType::DS);
        let denial = source.fetch(&neighbour, &[]).await.ok()?;
        let borrowed = Step { question, content: Content::NoData, ..denial.clone() };
        match self.judge(&borrowed, source).await.map(|verified| verified.finding) {
            Ok(Finding::UnsignedDelegation | Finding::OptOut) => Some(Unsigned::Proven),
            Ok(_) => None,
            Err(_) => {
                let finding = self.judge(&denial, source).await.ok()?.finding;
                (finding == Finding::OptOut).then_some(Unsigned::Likely)
            }
        }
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
