//! How much of a name to show next (RFC 9156 section 2.3).

use pqdns_wire::Name;

/// More queries than this for one name would make deep names an amplifier.
const MAX_PROBES: usize = 10;

/// Zone cuts lie near the top, so the first probes add one label each.
const SINGLE_LABEL_PROBES: usize = 4;

#[derive(Default)]
pub(crate) struct Minimiser {
    probes: usize,
}

impl Minimiser {
    /// The name to try after the first `shown` labels of `name`, or `None` for the real question.
    pub(crate) fn next(&mut self, name: &Name, shown: usize) -> Option<Name> {
        let hidden = name.label_count().checked_sub(shown)?;
        let probes_left = MAX_PROBES.checked_sub(self.probes).filter(|&left| left > 0)?;
        let added =
            if self.probes < SINGLE_LABEL_PROBES { 1 } else { hidden.div_ceil(probes_left) };
        self.probes += 1;
        // Labels such as _tcp are no boundary between operators.
        let probe = name.suffix(shown + added);
        (added < hidden && !probe.labels().next()?.starts_with(b"_")).then_some(probe)
    }
}
