//! How a move is guessed, and how the miss becomes a symbol and extra bits.

use multiversion::multiversion;

use super::runs::Runs;

/// Bits below the point in a tracked ratio.
pub(super) const FRACTION_BITS: u32 = 42;
pub(super) const MAX_SIZE: u64 = 1 << 40;
/// Stands in for the reference's step in a column that has none.
const UNIT_SIZE: u64 = 1 << 34;
/// A miss with this symbol or a higher one is taken as a change of phase, and not as noise.
const SURPRISE: u8 = 12;

/// What a column's moves are guessed from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Predictor {
    /// Every guess is 0.
    None,
    /// Its own recent moves.
    Level,
    /// Its recent ratio to an earlier column.
    Ratio { reference: usize },
}

impl Predictor {
    /// The width at which a column's misses should wrap. A ratio that was right only modulo the
    /// column's width would be wrong at every other size, and would never be corrected.
    pub fn miss_bits(self, column_bits: u32) -> u32 {
        if matches!(self, Self::Ratio { .. }) { 64 } else { column_bits }
    }
}

/// The size of the reference's step at each of a column's moves, ready for multiplying and
/// dividing by. Columns that move in the same rows and have the same predictor can share it.
pub(super) struct Scales {
    pub factors: Vec<i64>,
    pub inverses: Vec<i64>,
    /// Logarithms, rounded down.
    pub logs: Vec<u8>,
}

impl Scales {
    /// `reference` gives an earlier column's steps, or none if all are 0.
    pub fn new<'a>(
        predictor: Predictor,
        runs: &Runs,
        reference: impl FnOnce(usize) -> &'a [u64],
    ) -> Self {
        let every = |size| {
            let one = scales_of(&[size]);
            let inverse = if predictor == Predictor::None { 0 } else { one.inverses[0] };
            Self {
                factors: one.factors.repeat(runs.moves()),
                inverses: vec![inverse; runs.moves()],
                logs: one.logs.repeat(runs.moves()),
            }
        };
        match predictor {
            Predictor::None | Predictor::Level => every(UNIT_SIZE),
            Predictor::Ratio { reference: column } => match reference(column) {
                [] => every(0),
                steps => scales_of(&runs.gather(steps)),
            },
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn scales_of(steps: &[u64]) -> Scales {
    // The low bits of a double in this range are an integer, which lets SIMD convert both ways.
    const WHOLE: f64 = (1u64 << 52) as f64;
    let (mut factors, mut inverses, mut logs) =
        (vec![0; steps.len()], vec![0; steps.len()], vec![0; steps.len()]);
    for (((step, factor), inverse), log) in
        steps.iter().zip(&mut factors).zip(&mut inverses).zip(&mut logs)
    {
        let size = (*step).clamp(1, MAX_SIZE);
        let real = f64::from_bits(WHOLE.to_bits() | size) - WHOLE;
        *factor = (size << (64 - FRACTION_BITS)) as i64;
        *inverse =
            (((1u64 << FRACTION_BITS) as f64 / real + WHOLE).to_bits() - WHOLE.to_bits()) as i64;
        *log = ((real.to_bits() >> 52) - 1023) as u8;
    }
    Scales { factors, inverses, logs }
}

/// How many low bits of a miss are taken to be noise. Noise grows with the count.
#[inline(always)]
pub(super) fn noise_bits(log: u8, shift: i8) -> u8 {
    (log as i8).saturating_add(shift).clamp(0, 61) as u8
}

/// The move that a column's ratio to its reference leads one to expect.
#[inline(always)]
pub(super) fn guess(ratio: i64, factor: i64) -> u64 {
    ((i128::from(ratio) * i128::from(factor)) >> 64) as u64
}

/// What a miss adds to the ratio: all that it implies after a surprise, and otherwise half. It
/// depends on no guess, so a decoder never waits for one move before it starts on the next.
#[inline(always)]
pub(super) fn lesson(miss: i64, inverse: i64, surprise: bool) -> i64 {
    miss.wrapping_mul(inverse) >> u32::from(!surprise)
}

/// A miss's magnitude and its three leading bits, once the noise is shifted out.
#[derive(Clone, Copy)]
pub(super) struct Symbol(pub u8);

impl Symbol {
    #[inline(always)]
    pub fn of(high: u64) -> Self {
        let dropped = (high | 4).ilog2() - 2;
        Self((4 * dropped + (high >> dropped) as u32) as u8)
    }

    /// Whether `Self::of(high)` is a surprise.
    #[inline(always)]
    pub fn would_surprise(high: u64) -> bool {
        let least = Self(SURPRISE);
        high >= least.leading() << least.dropped_bits()
    }

    #[inline(always)]
    pub fn is_surprise(self) -> bool {
        self.0 >= SURPRISE
    }

    #[inline(always)]
    pub fn dropped_bits(self) -> u8 {
        (self.0 >> 2).saturating_sub(1)
    }

    #[inline(always)]
    pub fn leading(self) -> u64 {
        u64::from(self.0 - 4 * self.dropped_bits())
    }
}

/// The difference nearest to 0 that leads from `guess` to `step` in a column of `bits` bits.
#[inline(always)]
pub(super) fn miss(step: u64, guess: u64, bits: u32) -> i64 {
    (step.wrapping_sub(guess) << (64 - bits)) as i64 >> (64 - bits)
}

/// Maps small numbers of either sign to small numbers.
#[inline(always)]
pub(super) fn zigzag(miss: i64) -> u64 {
    (miss << 1 ^ miss >> 63) as u64
}

#[inline(always)]
pub(super) fn unzigzag(code: u64) -> i64 {
    (code >> 1 ^ (code & 1).wrapping_neg()) as i64
}

/// The scales that a table has used so far.
#[derive(Default)]
pub(super) struct KnownScales(Vec<(Predictor, Runs, Scales)>);

impl KnownScales {
    /// As [`Scales::new`].
    pub fn get<'a>(
        &mut self,
        predictor: Predictor,
        runs: &Runs,
        reference: impl FnOnce(usize) -> &'a [u64],
    ) -> &Scales {
        /// Few enough to stay in the processor's cache.
        const KEPT: usize = 4;
        let known = self.0.iter().position(|known| known.0 == predictor && known.1 == *runs);
        let latest = known.map_or_else(
            || (predictor, runs.clone(), Scales::new(predictor, runs, reference)),
            |index| self.0.remove(index),
        );
        self.0.truncate(KEPT - 1);
        self.0.insert(0, latest);
        &self.0[0].2
    }
}
