//! Compares the kernels of two runs.

use crate::{Kernel, Times};

/// What happened to a kernel's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// More than launch-to-launch noise explains.
    Slower,
    /// Less than it explains.
    Faster,
    /// Within the noise.
    Same,
    /// Only the second run has it.
    New,
    /// Only the first run has it.
    Missing,
}

impl Change {
    /// Its name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::Same => "same",
            Self::New => "new",
            Self::Missing => "missing",
        }
    }
}

/// One kernel in both runs.
#[derive(Clone, Debug)]
pub struct DiffRow<'a> {
    /// In the first run.
    pub before: Option<&'a Kernel>,
    /// In the second.
    pub after: Option<&'a Kernel>,
    /// The conclusion.
    pub change: Change,
    /// The time of a launch in each run, by the statistic that decided.
    pub launch_ns: [Option<u64>; 2],
    /// By how much that changed.
    pub percent: Option<f64>,
    /// How much of a change noise could explain; unknown with a single launch on each side.
    pub noise_percent: Option<f64>,
}

/// Every kernel of either run, largest change in total time first.
#[derive(Clone, Debug)]
pub struct Diff<'a>(pub Vec<DiffRow<'a>>);

/// The change and the 99 % margin of a statistic, from each side's value and deviation.
fn test(a: &Times, b: &Times, statistic: fn(&Times) -> (u64, f64)) -> ([u64; 2], Option<f64>) {
    let ((before, s), (after, t)) = (statistic(a), statistic(b));
    // A side with one launch is taken to be as noisy as the other.
    let (s, t) = (if a.count > 1 { s } else { t }, if b.count > 1 { t } else { s });
    let freedom = (a.count + b.count - 2) as f64;
    let student = 2.576 + 4.9 / freedom + 9.0 / freedom.powi(2) + 30.0 / freedom.powi(4);
    (
        [before, after],
        (freedom > 0.0).then(|| student * (s * s / a.count as f64 + t * t / b.count as f64).sqrt()),
    )
}

fn compare<'a>(before: &'a Kernel, after: &'a Kernel) -> DiffRow<'a> {
    let (a, b) = (&before.times, &after.times);
    let stands_out = |&([before, after], margin): &([u64; 2], Option<f64>)| {
        before.abs_diff(after) as f64 > margin.unwrap_or(0.0)
    };
    let mean = test(a, b, |times| (times.mean_ns, times.deviation_ns));
    // One slow warm-up launch can drown a real change in the mean, but not in the median.
    let median = test(a, b, |times| (times.median_ns, 0.93 * times.spread_ns as f64));
    let decided = if !stands_out(&mean) && a.count.min(b.count) >= 5 && stands_out(&median) {
        median
    } else {
        mean
    };
    let ([from, to], margin) = decided;
    let percent_of = |ns: f64| (from > 0).then(|| 100.0 * ns / from as f64);
    DiffRow {
        before: Some(before),
        after: Some(after),
        change: if !stands_out(&decided) {
            Change::Same
        } else if to > from {
            Change::Slower
        } else {
            Change::Faster
        },
        launch_ns: [Some(from), Some(to)],
        percent: percent_of(to as f64 - from as f64),
        noise_percent: margin.and_then(percent_of),
    }
}

impl<'a> Diff<'a> {
    /// Pairs kernels by name, and by device where a name is on several.
    pub fn new(before: &'a [Kernel], after: &'a [Kernel]) -> Self {
        let timed = |kernels: &'a [Kernel]| kernels.iter().filter(|kernel| kernel.times.count > 0);
        let alone = |before: Option<&'a Kernel>, after: Option<&'a Kernel>, change| {
            let launch_ns = [before, after].map(|kernel| kernel.map(|kernel| kernel.times.mean_ns));
            DiffRow { before, after, change, launch_ns, percent: None, noise_percent: None }
        };
        let (mut unpaired, mut rows): (Vec<_>, Vec<_>) = (timed(after).collect(), Vec::new());
        for kernel in timed(before) {
            let named = |other: &&Kernel| other.full_name == kernel.full_name;
            let partner =
                unpaired.iter().position(|other| named(other) && other.device == kernel.device);
            rows.push(match partner.or_else(|| unpaired.iter().position(named)) {
                Some(index) => compare(kernel, unpaired.remove(index)),
                None => alone(Some(kernel), None, Change::Missing),
            });
        }
        rows.extend(unpaired.into_iter().map(|kernel| alone(None, Some(kernel), Change::New)));
        let total = |kernel: Option<&Kernel>| kernel.map_or(0, |kernel| kernel.times.total_ns);
        rows.sort_by_key(|row| std::cmp::Reverse(total(row.before).abs_diff(total(row.after))));
        Self(rows)
    }

    /// The kernels that are slower beyond the noise, and by more than `percent`.
    pub fn regressions(&self, percent: f64) -> impl Iterator<Item = &DiffRow<'a>> {
        self.0.iter().filter(move |row| {
            row.change == Change::Slower && row.percent.is_none_or(|change| change > percent)
        })
    }
}

impl DiffRow<'_> {
    /// The kernel's name.
    pub fn name(&self) -> &str {
        self.after.or(self.before).map_or("", |kernel| &kernel.name)
    }
}
