//! Summaries of many lengths of time.

/// The distribution of some durations, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Times {
    pub count: u64,
    pub total_ns: u64,
    pub mean_ns: u64,
    pub min_ns: u64,
    pub median_ns: u64,
    /// By nearest rank.
    pub p99_ns: u64,
    pub max_ns: u64,
    /// The sample standard deviation.
    pub deviation_ns: f64,
    /// From the first quartile to the third.
    pub spread_ns: u64,
}

impl Times {
    /// Summarises durations, in any order.
    pub fn of(durations: impl IntoIterator<Item = u64>) -> Self {
        let mut sorted: Vec<u64> = durations.into_iter().collect();
        sorted.sort_unstable();
        let (Some(&min_ns), Some(&max_ns), count) = (sorted.first(), sorted.last(), sorted.len())
        else {
            return Self::default();
        };
        let total_ns = sorted.iter().fold(0u64, |sum, &ns| sum.saturating_add(ns));
        let mean = total_ns as f64 / count as f64;
        let rank = |percent: usize| sorted[(count * percent).div_ceil(100) - 1];
        let squares: f64 = sorted.iter().map(|&ns| (ns as f64 - mean).powi(2)).sum();
        Self {
            count: count as u64,
            total_ns,
            mean_ns: mean.round() as u64,
            min_ns,
            median_ns: sorted[(count - 1) / 2].midpoint(sorted[count / 2]),
            p99_ns: rank(99),
            max_ns,
            deviation_ns: (squares / (count - 1).max(1) as f64).sqrt(),
            spread_ns: rank(75) - rank(25),
        }
    }
}

/// `part` as a percentage of `whole`, unless that is nothing.
pub(crate) fn percent(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| 100.0 * part as f64 / whole as f64)
}
