//! Gathers, from one chunk, what the fit needs.

use std::collections::HashMap;

use gputrace_hardware::Layout;
use gputrace_trace::{Intervals, TimeRange};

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

/// `keep_every` says which part of the shared samples is kept.
pub fn observe(
    schedule: &Schedule,
    lens: &Lens,
    intervals: &Intervals,
    keep_every: usize,
) -> Observation {
    const PURE_KEPT_EVERY: usize = 64;
    let (mut out, mut places) = (Observation::default(), HashMap::new());
    let moving: Vec<_> = lens
        .counters
        .iter()
        .enumerate()
        .filter(|(_, column)| intervals.moves(**column))
        .map(|(index, &column)| (index, intervals.advances(column)))
        .collect();
    let sum =
        |steps: &[u64]| steps.iter().fold(0u64, |sum, &step| sum.wrapping_add(step)) as i64 as f64;
    let (mut features, mut cursor, mut counts) =
        (Features::default(), 0, vec![0.0; lens.counters.len()]);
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
        moving.iter().for_each(|&(index, steps)| counts[index] = sum(&steps[row..end]));
        let [clocks, ticks] =
            [lens.clock, Layout::TIME].map(|column| sum(&intervals.advances(column)[row..end]));
        let exposure = Exposure { clocks, ticks, ns: lens.sample(intervals, row, end).ns() as f64 };
        for &(unknown, share) in &features.shares {
            let place = *places.entry(unknown).or_insert_with(|| {
                out.tallies.push((unknown, Tally::zero(counts.len())));
                out.tallies.len() - 1
            });
            let tally = &mut out.tallies[place].1;
            tally.all.add(exposure, share.into());
            add_scaled(&mut tally.weighted, &counts, share.into());
            if unknown < schedule.pool() && pure {
                tally.pure.add(exposure, 1.0);
                add_scaled(&mut tally.in_pure, &counts, 1.0);
            } else if unknown <= schedule.pool() {
                tally.shared_samples += 1.0;
                tally.edges +=
                    features.edges.iter().filter(|&&class| class == unknown).count() as f64;
                add_scaled(&mut tally.in_shared, &counts, 1.0);
            }
        }
        let observed = Row { shares: &features.shares, weight: clocks, pure, counts: &counts };
        if keep && clocks > 0.0 {
            out.kept.push(&observed);
        }
        out.design.push(&Row { counts: &[], ..observed });
        row = end;
    }
    out
}
