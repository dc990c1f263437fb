//! Finds a constant offset between the launches' clock and the samples'.
//!
//! Two microseconds are enough to put a 10 us kernel five points out. A small version of the
//! fit is tried at many offsets, and the one that leaves the least unexplained is taken.

use gputrace_trace::{Intervals, TimeRange};
use rayon::prelude::*;

use super::observe::{Lens, add_scaled};
use super::schedule::{Features, Schedule};
use super::solve::Triangle;

const RANGE_NS: i64 = 24_000;
const STEP_NS: i64 = 2_000;
/// The longest classes stand alone, and the others are pooled.
const CLASSES: u32 = 48;
const COUNTERS: usize = 6;
const SAMPLES_PER_CHUNK: usize = 600;

struct Sample {
    time: TimeRange,
    weight: f64,
    counts: Vec<f64>,
}

/// The mean, over the counters, of the logarithm of what the fit leaves unexplained.
fn misfit(schedule: &Schedule, samples: &[Sample], offset_ns: i64) -> f64 {
    let (background, width) = (CLASSES.min(schedule.pool()) + 1, samples[0].counts.len());
    let mut normal = Triangle::zero(background as usize + 1);
    let (mut sums, mut squares) =
        (vec![vec![0.0; width]; background as usize + 1], vec![0.0; width]);
    let (mut features, mut cursor, mut shares) = (Features::default(), 0, Vec::<(u32, f32)>::new());
    for Sample { time, weight, counts } in samples {
        let [start, end] = [time.start, time.end].map(|ns| ns.saturating_add_signed(offset_ns));
        schedule.features(TimeRange { start, end }, &mut cursor, &mut features);
        shares.clear();
        for &(unknown, share) in
            features.shares.iter().filter(|(unknown, _)| *unknown <= schedule.background())
        {
            let unknown = if unknown == schedule.background() {
                background
            } else {
                unknown.min(background - 1)
            };
            add_scaled(&mut sums[unknown as usize], counts, share.into());
            match shares.iter_mut().find(|(known, _)| *known == unknown) {
                Some((_, sum)) => *sum += share,
                None => shares.push((unknown, share)),
            }
        }
        normal.add_outer(&shares, *weight);
        squares
            .iter_mut()
            .zip(counts)
            .for_each(|(square, count)| *square += count * count / weight);
    }
    let factored = normal.factor();
    let unexplained = |counter: usize| {
        let mut rates: Vec<f64> = sums.iter().map(|sums| sums[counter]).collect();
        factored.solve(&mut rates);
        let explained: f64 = rates.iter().zip(&sums).map(|(rate, sums)| rate * sums[counter]).sum();
        ((squares[counter] - explained).max(0.0) + squares[counter] * 1e-7 + 1e-30).ln()
    };
    (0..width).map(unexplained).sum::<f64>() / width as f64
}

/// What to add to a sample's time; 0 unless the data clearly says otherwise.
pub fn find(schedule: &Schedule, lens: &Lens, chunks: &[Intervals]) -> i64 {
    let moving =
        lens.counters.iter().filter(|&&column| chunks.iter().any(|chunk| chunk.moves(column)));
    let moving: Vec<usize> = moving.copied().collect();
    let counters: Vec<usize> =
        moving.iter().copied().step_by(moving.len().div_ceil(COUNTERS).max(1)).collect();
    let samples_of = |chunk: &Intervals| {
        let near_an_edge = |&row: &usize| {
            let time = lens.sample(chunk, row, row + 1);
            let reach = 2 * schedule.period_ns();
            let near = TimeRange {
                start: time.start.saturating_sub(reach),
                end: time.end.saturating_add(reach),
            };
            time.ns() > 0 && chunk.advances(lens.clock)[row] > 0 && schedule.activity(near) > 0
        };
        let sample = |row| Sample {
            time: lens.sample(chunk, row, row + 1),
            weight: chunk.advances(lens.clock)[row] as f64,
            counts: counters.iter().map(|&column| chunk.advances(column)[row] as f64).collect(),
        };
        Vec::from_iter((0..chunk.len()).filter(near_an_edge).take(SAMPLES_PER_CHUNK).map(sample))
    };
    let samples: Vec<Sample> = chunks.par_iter().flat_map_iter(samples_of).collect();
    if counters.is_empty() || samples.len() < 20 + 4 * CLASSES.min(schedule.pool()) as usize {
        return 0;
    }
    let best_of = |offsets: Vec<i64>| {
        let tried: Vec<_> = offsets
            .into_par_iter()
            .map(|offset| (misfit(schedule, &samples, offset), offset))
            .collect();
        tried
            .into_iter()
            .min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.abs().cmp(&b.1.abs())))
            .unwrap_or((0.0, 0))
    };
    let mut best = best_of((-RANGE_NS..=RANGE_NS).step_by(STEP_NS as usize).collect());
    for step in [STEP_NS / 4, STEP_NS / 16, STEP_NS / 64] {
        best = best_of((-3..=3).map(|steps| best.1 + steps * step).collect());
    }
    // Chance alone gains about one part in the number of samples.
    let gain = (misfit(schedule, &samples, 0) - best.0) * samples.len() as f64;
    if gain > 8.0 { best.1 } else { 0 }
}
