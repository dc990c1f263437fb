//! Gathers, from one chunk, what the fit needs.

use std::ops::Range;

use gputrace_hardware::Layout;
use gputrace_trace::{Intervals, TimeRange};
use multiversion::multiversion;

use super::schedule::{Features, Schedule};

/// Samples with their features. Weights are in clocks.
#[derive(Debug, Default)]
pub struct Rows {
    shares: Vec<(u32, f32)>,
    rows: Vec<(usize, f64, bool)>,
    counts: Vec<f32>,
}

pub struct Row<'a> {
    pub shares: &'a [(u32, f32)],
    pub weight: f64,
    pub pure: bool,
    pub counts: &'a [f32],
}

impl Rows {
    fn with_capacity(rows: usize, width: usize) -> Self {
        Self {
            shares: Vec::with_capacity(4 * rows),
            rows: Vec::with_capacity(rows),
            counts: Vec::with_capacity(rows * width),
        }
    }

    #[inline]
    pub fn push(&mut self, row: &Row<'_>) {
        self.shares.extend_from_slice(row.shares);
        self.counts.extend_from_slice(row.counts);
        self.rows.push((self.shares.len(), row.weight, row.pure));
    }

    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        let (mut from, width) = (0, self.counts.len().checked_div(self.rows.len()).unwrap_or(0));
        self.rows.iter().enumerate().map(move |(index, &(to, weight, pure))| Row {
            shares: &self.shares[std::mem::replace(&mut from, to)..to],
            weight,
            pure,
            counts: &self.counts[index * width..][..width],
        })
    }
}

/// Time on three clocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Exposure {
    pub clocks: f64,
    pub ticks: f64,
    pub ns: f64,
}

impl Exposure {
    fn add(&mut self, other: Self, share: f64) {
        *self = Self {
            clocks: self.clocks + other.clocks * share,
            ticks: self.ticks + other.ticks * share,
            ns: self.ns + other.ns * share,
        };
    }
}

/// Sums over the samples that one unknown has a share in.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub all: Exposure,
    pub pure: Exposure,
    /// Shared samples that it has a part in, and how many of their edges it runs across.
    pub shared_samples: f64,
    pub edges: f64,
    /// For each counter: its advance weighted by share, in pure samples, and whole in shared ones.
    pub weighted: Vec<f64>,
    pub in_pure: Vec<f64>,
    pub in_shared: Vec<f64>,
}

impl Tally {
    pub fn zero(width: usize) -> Self {
        Self {
            weighted: vec![0.0; width],
            in_pure: vec![0.0; width],
            in_shared: vec![0.0; width],
            ..Self::default()
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.all.add(other.all, 1.0);
        self.pure.add(other.pure, 1.0);
        self.shared_samples += other.shared_samples;
        self.edges += other.edges;
        for (sums, more) in [
            (&mut self.weighted, &other.weighted),
            (&mut self.in_pure, &other.in_pure),
            (&mut self.in_shared, &other.in_shared),
        ] {
            add_scaled(sums, more, 1.0);
        }
    }
}

#[inline]
pub fn add_scaled(sums: &mut [f64], more: &[f64], scale: f64) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more * scale);
}

/// How samples are read.
#[derive(Debug)]
pub struct Lens {
    /// The columns that are fitted.
    pub counters: Vec<usize>,
    pub clock: usize,
    /// Added to a sample's time to give the launches' time.
    pub offset_ns: i64,
}

impl Lens {
    pub fn columns(&self) -> Vec<usize> {
        [&self.counters[..], &[self.clock]].concat()
    }

    #[inline]
    fn shifted(&self, ns: u64) -> u64 {
        ns.saturating_add_signed(self.offset_ns)
    }

    #[inline]
    pub fn sample(&self, intervals: &Intervals, from: usize, to: usize) -> TimeRange {
        TimeRange {
            start: self.shifted(intervals.times[from]),
            end: self.shifted(intervals.times[to]),
        }
    }
}

#[derive(Default)]
pub struct Observation {
    pub tallies: Vec<(u32, Tally)>,
    /// Every sample's features without its counts; runs of pure ones are merged.
    pub design: Rows,
    /// Some single samples, kept for judging the fit.
    pub kept: Rows,
}

/// Samples that are taken as one: a shared one, or pure ones of the same work.
struct Run {
    rows: Range<usize>,
    exposure: Exposure,
    keep: bool,
    /// Its part of the list of classes that run across edges.
    edges: Range<usize>,
}

/// Cuts a chunk into runs, each with its row of the design.
fn runs(
    schedule: &Schedule,
    lens: &Lens,
    intervals: &Intervals,
    keep_every: usize,
) -> (Vec<Run>, Rows, Vec<u32>) {
    const PURE_KEPT_EVERY: usize = 64;
    let room = intervals.len();
    let (mut runs, mut design, mut edges) =
        (Vec::with_capacity(room), Rows::with_capacity(room, 0), Vec::with_capacity(room));
    let (mut features, mut cursor) = (Features::default(), 0);
    let (mut row, mut shared, mut next_pure) = (0, 0usize, 0);
    while row < intervals.len() {
        let sample = lens.sample(intervals, row, row + 1);
        if sample.ns() == 0 || !sample.touches(schedule.time) {
            row += 1;
            continue;
        }
        schedule.features(sample, &mut cursor, &mut features);
        let (mut end, pure) = (row + 1, features.pure);
        let keep = if pure { row >= next_pure } else { shared.is_multiple_of(keep_every) };
        if !pure {
            shared += 1;
        } else if keep {
            next_pure = row + PURE_KEPT_EVERY * keep_every;
        } else {
            let ends = intervals.times[..=intervals.len().min(next_pure)].iter().skip(end + 1);
            end += ends.take_while(|&&ns| lens.shifted(ns) <= features.same_until).count();
        }
        let weight = sum(&intervals.advances(lens.clock)[row..end]);
        design.push(&Row { shares: &features.shares, weight, pure, counts: &[] });
        let from = edges.len();
        edges.extend_from_slice(&features.edges);
        let ticks = sum(&intervals.advances(Layout::TIME)[row..end]);
        let exposure =
            Exposure { clocks: weight, ticks, ns: lens.sample(intervals, row, end).ns() as f64 };
        runs.push(Run {
            rows: row..end,
            exposure,
            keep: keep && weight > 0.0,
            edges: from..edges.len(),
        });
        row = end;
    }
    (runs, design, edges)
}

fn sum(steps: &[u64]) -> f64 {
    steps.iter().fold(0u64, |sum, &step| sum.wrapping_add(step)) as i64 as f64
}

/// The counts of so many columns are added at once.
type Lanes<T = f64> = [T; 8];

/// The columns' advances in each run, run after run. Running totals spare each column a loop of
/// unpredictable length for each run.
#[inline(always)]
fn counts(intervals: &Intervals, columns: &[usize], runs: &[Run]) -> Vec<Lanes> {
    let (width, rows) = (columns.len().div_ceil(8), intervals.len());
    let (mut counts, mut totals) = (vec![[0.0; 8]; runs.len() * width], vec![[0u64; 8]; rows + 1]);
    for (group, columns) in columns.chunks(8).enumerate() {
        let (mut steps, mut total): (Lanes<&[u64]>, Lanes<u64>) = Default::default();
        for lane in 0..8 {
            steps[lane] = &intervals.advances(columns[lane % columns.len()])[..rows];
        }
        for (row, place) in (0..rows).zip(&mut totals[1..]) {
            (0..8).for_each(|lane| total[lane] = total[lane].wrapping_add(steps[lane][row]));
            *place = total;
        }
        for (counts, run) in counts.chunks_exact_mut(width).zip(runs) {
            let (from, to, counts) =
                (totals[run.rows.start], totals[run.rows.end], &mut counts[group]);
            (0..8).for_each(|lane| counts[lane] = to[lane].wrapping_sub(from[lane]) as i64 as f64);
        }
    }
    counts
}

#[inline(always)]
fn add_lanes(sums: &mut [f64], counts: &[Lanes], scale: f64) {
    for (sums, counts) in sums.as_chunks_mut::<8>().0.iter_mut().zip(counts) {
        let mut sum = *sums;
        (0..8).for_each(|lane| sum[lane] += counts[lane] * scale);
        *sums = sum;
    }
}

/// `keep_every` says which part of the shared samples is kept.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
pub fn observe(
    schedule: &Schedule,
    lens: &Lens,
    intervals: &Intervals,
    keep_every: usize,
) -> Observation {
    // Only the counters that move are added up.
    let (moving, columns): (Vec<usize>, Vec<usize>) = lens
        .counters
        .iter()
        .copied()
        .enumerate()
        .filter(|&(_, column)| intervals.moves(column))
        .unzip();
    let (runs, design, edges) = runs(schedule, lens, intervals, keep_every);
    let (counts, width) = (counts(intervals, &columns, &runs), columns.len().div_ceil(8));
    let mut kept =
        Rows::with_capacity(runs.iter().filter(|run| run.keep).count(), lens.counters.len());
    let (mut tallies, mut kept_counts) = (Vec::new(), vec![0.0; lens.counters.len()]);
    let mut places = vec![None; schedule.unknowns()];
    for (index, (run, row)) in runs.iter().zip(design.iter()).enumerate() {
        let counts = &counts[index * width..][..width];
        for &(unknown, share) in row.shares {
            let place = *places[unknown as usize].get_or_insert_with(|| {
                tallies.push((unknown, Tally::zero(8 * width)));
                tallies.len() - 1
            });
            let tally = &mut tallies[place].1;
            tally.all.add(run.exposure, share.into());
            add_lanes(&mut tally.weighted, counts, share.into());
            if unknown < schedule.pool() && row.pure {
                tally.pure.add(run.exposure, 1.0);
                add_lanes(&mut tally.in_pure, counts, 1.0);
            } else if unknown <= schedule.pool() {
                let crossed = edges[run.edges.clone()].iter().filter(|&&class| class == unknown);
                tally.shared_samples += 1.0;
                tally.edges += crossed.count() as f64;
                add_lanes(&mut tally.in_shared, counts, 1.0);
            }
        }
        if run.keep {
            for (&counter, &count) in moving.iter().zip(counts.as_flattened()) {
                kept_counts[counter] = count as f32;
            }
            kept.push(&Row { counts: &kept_counts, ..row });
        }
    }
    for (_, tally) in &mut tallies {
        for sums in [&mut tally.weighted, &mut tally.in_pure, &mut tally.in_shared] {
            let packed = std::mem::replace(sums, vec![0.0; lens.counters.len()]);
            moving.iter().zip(packed).for_each(|(&counter, sum)| sums[counter] = sum);
        }
    }
    Observation { tallies, design, kept }
}
