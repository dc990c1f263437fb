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
    counts: Vec<f64>,
}

pub struct Row<'a> {
    pub shares: &'a [(u32, f32)],
    pub weight: f64,
    pub pure: bool,
    pub counts: &'a [f64],
}

impl Rows {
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

    pub fn sample(&self, intervals: &Intervals, from: usize, to: usize) -> TimeRange {
        let [start, end] =
            [from, to].map(|row| intervals.times[row].saturating_add_signed(self.offset_ns));
        TimeRange { start, end }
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
    let (mut runs, mut design, mut edges) = (Vec::new(), Rows::default(), Vec::new());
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
            while end < intervals.len().min(next_pure)
                && lens.sample(intervals, end, end + 1).end <= features.same_until
            {
                end += 1;
            }
        }
        let weight = sum(&intervals.advances(lens.clock)[row..end]);
        design.push(&Row { shares: &features.shares, weight, pure, counts: &[] });
        let from = edges.len();
        edges.extend_from_slice(&features.edges);
        runs.push(Run { rows: row..end, keep: keep && weight > 0.0, edges: from..edges.len() });
        row = end;
    }
    (runs, design, edges)
}

fn sum(steps: &[u64]) -> f64 {
    steps.iter().fold(0u64, |sum, &step| sum.wrapping_add(step)) as i64 as f64
}

/// Every counter's advance in each run, run after run. Running totals spare each counter a loop
/// of unpredictable length for each run.
#[inline(always)]
fn counts(lens: &Lens, intervals: &Intervals, runs: &[Run]) -> Vec<f64> {
    let width = lens.counters.len();
    let (mut counts, mut totals) = (vec![0.0; runs.len() * width], vec![0u64; intervals.len() + 1]);
    for (counter, &column) in lens.counters.iter().enumerate() {
        if intervals.moves(column) {
            let mut total = 0u64;
            for (place, &step) in totals[1..].iter_mut().zip(intervals.advances(column)) {
                total = total.wrapping_add(step);
                *place = total;
            }
            for (counts, run) in counts.chunks_exact_mut(width).zip(runs) {
                counts[counter] =
                    totals[run.rows.end].wrapping_sub(totals[run.rows.start]) as i64 as f64;
            }
        }
    }
    counts
}

/// `keep_every` says which part of the shared samples is kept.
#[multiversion(targets("x86_64+avx2"))]
pub fn observe(
    schedule: &Schedule,
    lens: &Lens,
    intervals: &Intervals,
    keep_every: usize,
) -> Observation {
    let (runs, design, edges) = runs(schedule, lens, intervals, keep_every);
    let (counts, width) = (counts(lens, intervals, &runs), lens.counters.len());
    let (mut tallies, mut kept) = (Vec::new(), Rows::default());
    let mut places = vec![None; schedule.unknowns()];
    for (index, (run, row)) in runs.iter().zip(design.iter()).enumerate() {
        let counts = &counts[index * width..][..width];
        let exposure = Exposure {
            clocks: row.weight,
            ticks: sum(&intervals.advances(Layout::TIME)[run.rows.clone()]),
            ns: lens.sample(intervals, run.rows.start, run.rows.end).ns() as f64,
        };
        for &(unknown, share) in row.shares {
            let place = *places[unknown as usize].get_or_insert_with(|| {
                tallies.push((unknown, Tally::zero(width)));
                tallies.len() - 1
            });
            let tally = &mut tallies[place].1;
            tally.all.add(exposure, share.into());
            add_scaled(&mut tally.weighted, counts, share.into());
            if unknown < schedule.pool() && row.pure {
                tally.pure.add(exposure, 1.0);
                add_scaled(&mut tally.in_pure, counts, 1.0);
            } else if unknown <= schedule.pool() {
                tally.shared_samples += 1.0;
                tally.edges +=
                    edges[run.edges.clone()].iter().filter(|&&class| class == unknown).count()
                        as f64;
                add_scaled(&mut tally.in_shared, counts, 1.0);
            }
        }
        if run.keep {
            kept.push(&Row { counts, ..row });
        }
    }
    Observation { tallies, design, kept }
}
