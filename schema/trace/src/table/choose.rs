//! Picks how to code a column, from a sample of its moves. The format does not depend on this.

use super::model::{FRACTION_BITS, MAX_SIZE, Predictor, Scales, miss, noise_bits, zigzag};
use super::runs::Runs;

const TRIAL_MOVES: usize = 64;
const MAX_RATIO: f64 = (i64::MAX >> FRACTION_BITS) as f64;

/// Some rows in which a column moves, each with the row of the move before.
pub(super) struct Trial<'a> {
    steps: &'a [u64],
    bits: u32,
    pairs: Vec<[usize; 2]>,
    /// From one pair to the next, in moves.
    stride: usize,
}

impl<'a> Trial<'a> {
    pub fn new(steps: &'a [u64], bits: u32, runs: &Runs) -> Self {
        let (stride, mut pairs) = ((runs.moves() / TRIAL_MOVES).max(1), Vec::new());
        let mut rows = runs.iter().flatten().peekable();
        let mut before = rows.next();
        while let Some(pair) = before.zip(rows.peek().copied()) {
            pairs.push(pair.into());
            before = rows.nth(stride - 1);
        }
        Self { steps, bits, pairs, stride }
    }

    /// The bit length of each miss.
    fn misses(&self, predictor: Predictor, earlier: &[Vec<u64>]) -> impl Iterator<Item = i32> {
        self.pairs.iter().map(move |&[before, row]| {
            let guess = match predictor {
                Predictor::None => 0,
                Predictor::Level => self.steps[before],
                Predictor::Ratio { reference } => {
                    let size =
                        |row: usize| earlier[reference][row].clamp(1, MAX_SIZE) as i64 as f64;
                    let ratio = self.steps[before] as i64 as f64 / size(before);
                    (ratio.clamp(-MAX_RATIO, MAX_RATIO) * size(row)) as i64 as u64
                }
            };
            let miss = miss(self.steps[row], guess, predictor.miss_bits(self.bits));
            64 - zigzag(miss).leading_zeros() as i32
        })
    }

    /// The predictor that misses by the fewest bits. Columns that never move have no steps.
    pub fn predictor(&self, earlier: &[Vec<u64>]) -> Predictor {
        let references = (0..earlier.len()).filter(|&column| !earlier[column].is_empty());
        [Predictor::None, Predictor::Level]
            .into_iter()
            .chain(references.map(|reference| Predictor::Ratio { reference }))
            .min_by_key(|&predictor| self.misses(predictor, earlier).sum::<i32>())
            .unwrap_or(Predictor::None)
    }

    /// The shift that leaves a typical miss three bits above its noise. All columns then have
    /// like symbols, and can share the compressor's one table.
    pub fn shift(&self, predictor: Predictor, earlier: &[Vec<u64>], scales: &Scales) -> i8 {
        let logs = scales.logs.iter().copied().skip(1).step_by(self.stride);
        let trials: Vec<_> = self.misses(predictor, earlier).zip(logs).collect();
        let mut shifts: Vec<i8> =
            trials.iter().map(|&(length, log)| (length - 3 - i32::from(log)) as i8).collect();
        shifts.sort_unstable();
        let cost = |&shift: &i8| -> i32 {
            let bits = trials.iter().map(|&(length, log)| {
                let usual = i32::from(noise_bits(log, shift)) + 3;
                // A rare symbol has a longer code.
                usual.max(length) + (length - usual - 1).clamp(0, 4)
            });
            bits.sum()
        };
        // A column that is often guessed exactly does better with less than its median.
        let candidates = [2, 8].map(|part| shifts.get(shifts.len() / part).copied());
        candidates.into_iter().flatten().min_by_key(cost).unwrap_or(i8::MIN)
    }
}
