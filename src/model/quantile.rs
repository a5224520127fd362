//! The quantile functions, whose states answer any level.

use crate::sql::Expr;

/// Those whose states can be compared with raw's. An exact one holds every value, which no few levels vouch for.
const ALGORITHMS: [&str; 8] =
    ["", "TDigest", "TDigestWeighted", "DD", "Timing", "TimingWeighted", "BFloat16", "BFloat16Weighted"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Quantile {
    /// What follows `quantile` in the name. The empty one samples, and promises no algorithm.
    pub algorithm: &'static str,
    /// The parameter of `quantileDD` that comes before the levels.
    pub accuracy: Option<Expr>,
    pub levels: Vec<Expr>,
    /// It returns an array.
    pub plural: bool,
}

impl Quantile {
    pub fn parse(function: &str, params: &[Expr]) -> Option<Self> {
        let (plural, algorithm) = match function.strip_prefix("quantiles") {
            Some(algorithm) => (true, algorithm),
            None => (false, function.strip_prefix("quantile").or_else(|| function.strip_prefix("median"))?),
        };
        let algorithm = ALGORITHMS.into_iter().find(|known| *known == algorithm)?;
        let mut params = params.iter().cloned();
        let accuracy = if algorithm == "DD" { params.next() } else { None };
        let levels: Vec<Expr> = params.collect();
        let levels = if levels.is_empty() { vec![Expr::literal(0.5)] } else { levels };
        Some(Self { algorithm, accuracy, levels, plural })
    }

    pub fn function(&self) -> String {
        format!("quantile{}{}", if self.plural { "s" } else { "" }, self.algorithm)
    }

    pub fn params(&self) -> Vec<Expr> {
        self.accuracy.iter().chain(&self.levels).cloned().collect()
    }

    pub fn same_sketch(&self, other: &Self) -> bool {
        self.algorithm == other.algorithm && self.accuracy == other.accuracy
    }

    /// How far in rank two sketches of the same values may lie apart.
    pub fn rank_noise(&self) -> f64 {
        match self.algorithm {
            "" => 0.04,
            "TDigest" | "TDigestWeighted" => 0.01,
            _ => 0.0,
        }
    }
}
