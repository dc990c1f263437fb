//! Lossless coding of integer columns.
//!
//! It relies on three things that hold for real counters. They are *sparse*, so a bitmap marks
//! the rows in which a column moves. They *follow the clock and each other*, so a move is guessed
//! from another column's step. And they are *smooth*, so the ratio of the two is learnt as it goes.
//! What the guess misses is split in two: a byte for its size, which zstd codes well, and low bits
//! that are noise and are packed as they are.

mod bits;
mod choose;
mod decode;
mod encode;
mod model;
mod runs;
#[cfg(test)]
mod tests;

pub(crate) use decode::Decoder;
pub(crate) use encode::Encoder;

/// The most values in one table, which bounds what decoding it allocates.
pub(crate) const MAX_VALUES: usize = 4 << 20;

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
