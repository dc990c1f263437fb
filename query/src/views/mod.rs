//! The tables behind `query --by`. Their keys are a promise to scripts.

mod counters;
mod host;
mod work;

pub use counters::{contexts, frames, totals};
pub use host::{calls, ranges};
pub use work::{LAUNCH_KEYS, kernels, launches, transfers};

use crate::{Cell, Times};

/// The cells for `total_ns`, `mean_ns`, `min_ns`, `median_ns`, `p99_ns` and `max_ns`.
fn time_cells(times: &Times) -> [Cell; 6] {
    let each = [times.mean_ns, times.min_ns, times.median_ns, times.p99_ns, times.max_ns];
    let [mean, min, median, p99, max] =
        each.map(|ns| Cell::maybe((times.count > 0).then_some(ns), Cell::Duration));
    [Cell::Duration(times.total_ns), mean, min, median, p99, max]
}

/// Sorts groups by falling total time.
fn by_total<K, V>(groups: impl IntoIterator<Item = (K, Vec<u64>, V)>) -> Vec<(K, Times, V)> {
    let mut groups: Vec<_> = groups
        .into_iter()
        .map(|(key, durations, extra)| (key, Times::of(durations), extra))
        .collect();
    groups.sort_by_key(|(_, times, _)| std::cmp::Reverse(times.total_ns));
    groups
}
