//! The two methods, and the ways in which a requester can use each.

use std::str::FromStr;

/// How an answer is cut up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// QNAME-based fragmentation (Rawat and Jhanwar).
    Qbf,
    /// Request-based fragmentation of records (Goertzen and Stebila).
    Arrf,
}

/// When a requester asks for the fragments after the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Each when the one before it has come.
    Sequential,
    /// All when the first has come: QBF's 2-RTT mode, and parallel ARRF.
    Parallel,
    /// Along with the first, by a guess at their number: QBF's 1-RTT mode.
    Eager,
}

impl Method {
    /// Its name in the configuration and in metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Qbf => "qbf",
            Self::Arrf => "arrf",
        }
    }

    /// Its modes with their names, the fastest first.
    pub fn modes(self) -> &'static [(&'static str, Mode)] {
        match self {
            Self::Qbf => &[
                ("1-rtt", Mode::Eager),
                ("2-rtt", Mode::Parallel),
                ("sequential", Mode::Sequential),
            ],
            Self::Arrf => &[("parallel", Mode::Parallel), ("sequential", Mode::Sequential)],
        }
    }

    /// The mode that is used unless another is named.
    pub fn fastest_mode(self) -> Mode {
        self.modes()[0].1
    }

    /// Its mode of this name.
    pub fn mode(self, name: &str) -> Result<Mode, String> {
        let found = self.modes().iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|&(_, mode)| mode).ok_or_else(|| {
            let names: Vec<_> = self.modes().iter().map(|&(name, _)| name).collect();
            format!("{name:?} is not a mode of {}: use {}", self.name(), names.join(" or "))
        })
    }
}

impl FromStr for Method {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = [Self::Qbf, Self::Arrf]
            .into_iter()
            .find(|method| method.name().eq_ignore_ascii_case(text));
        found.ok_or_else(|| format!("{text:?} is not a method: use qbf or arrf"))
    }
}
