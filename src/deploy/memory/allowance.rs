//! A size to advise, with the sum that explains it.

use std::fmt;

use crate::deploy::Bytes;

/// One term of a sum.
#[derive(Clone, Debug, PartialEq)]
pub struct Demand {
    pub size: Bytes,
    /// The words after the size, such as "for swap space".
    pub purpose: String,
}

impl Demand {
    pub fn new(size: Bytes, purpose: impl Into<String>) -> Self {
        Self { size, purpose: purpose.into() }
    }

    pub fn total(demands: &[Self]) -> Bytes {
        demands.iter().map(|demand| demand.size).sum()
    }

    /// `8 GiB for this + 0.5 GiB for that`.
    pub fn listed(demands: &[Self]) -> String {
        let terms = demands.iter().map(|demand| format!("{} GiB {}", shown(demand.size), demand.purpose));
        terms.collect::<Vec<_>>().join(" + ")
    }
}

/// GiB to a tenth, and never less than that.
fn shown(size: Bytes) -> f64 {
    (size.gib() * 10.0).round().max(1.0) / 10.0
}

pub(super) fn rounded_up(size: Bytes, step_gib: f64) -> Bytes {
    Bytes::GIB * ((size.gib() / step_gib - 1e-9).ceil().max(1.0) * step_gib)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Allowance {
    /// In whole GiB.
    pub size: Bytes,
    /// What is known to need it. The rest is margin.
    pub demands: Vec<Demand>,
}

/// The terms as shown add up to the size.
impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let margin = self.size.gib() - self.demands.iter().map(|demand| shown(demand.size)).sum::<f64>();
        let margin = (margin >= 0.05).then(|| Demand::new(Bytes::GIB * margin, "of margin"));
        let terms: Vec<_> = self.demands.iter().cloned().chain(margin).collect();
        write!(f, "{} = {} GiB", Demand::listed(&terms), self.size.gib())
    }
}
