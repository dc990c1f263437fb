//! Lossless coding of integer columns.
//!
//! It relies on three things that hold for real counters. They are *sparse*, so a bitmap marks
//! the rows in which a column moves. They are *smooth*, so a step is predicted from the one
//! before. And they *follow the clock and each other*, so that prediction is scaled by how
//! another column's step changed. What the prediction misses is split into planes of bytes,
//! which zstd codes well.

mod decode;
mod encode;

pub(crate) use decode::Decoder;
pub(crate) use encode::Encoder;

/// The most values in one table, which bounds what decoding it allocates.
pub(crate) const MAX_VALUES: usize = 4 << 20;
const FRACTION_BITS: u32 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Predictor {
    None,
    Previous,
    Scaled { reference: usize },
}

/// A column's value in row 0, and the wrapping difference of each later row from the one before.
#[derive(Clone, Debug, Default)]
pub(crate) struct Steps {
    pub first: u64,
    pub steps: Vec<u64>,
}

impl Steps {
    pub fn of(values: impl IntoIterator<Item = u64>) -> Self {
        let mut values = values.into_iter();
        let first = values.next().unwrap_or(0);
        let mut previous = first;
        let steps = values.map(|value| value.wrapping_sub(std::mem::replace(&mut previous, value)));
        Self { first, steps: steps.collect() }
    }

    pub fn values(&self) -> impl Iterator<Item = u64> {
        let later = self.steps.iter().scan(self.first, |value, &step| {
            *value = value.wrapping_add(step);
            Some(*value)
        });
        std::iter::once(self.first).chain(later)
    }
}

/// `previous`, scaled by `now / then` in fixed point. The division does not depend on
/// `previous`, so it stays off the chain that limits decoding speed.
#[inline(always)]
fn scaled(previous: u64, now: u64, then: u64) -> u64 {
    const LOW: u64 = (1 << 38) - 1;
    let (now, then) = (now & LOW, then & LOW);
    let factor = if now == 0 || then == 0 { 1 << FRACTION_BITS } else { ratio(now, then) };
    previous.wrapping_mul(factor).wrapping_add(1 << (FRACTION_BITS - 1)) >> FRACTION_BITS
}

#[inline(always)]
fn ratio(now: u64, then: u64) -> u64 {
    ((now << FRACTION_BITS) as i64 as f64 / then as i64 as f64) as i64 as u64
}

/// Maps small differences of either sign, in a column of `bits` bits, to small numbers.
#[inline(always)]
fn zigzag(difference: u64, bits: u32) -> u64 {
    let signed = (difference << (64 - bits)) as i64 >> (64 - bits);
    (signed << 1 ^ signed >> 63) as u64
}

#[inline(always)]
fn unzigzag(code: u64) -> u64 {
    code >> 1 ^ (code & 1).wrapping_neg()
}
