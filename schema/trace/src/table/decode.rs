use multiversion::multiversion;

use super::{MAX_VALUES, Predictor, Steps, scaled, unzigzag};
use crate::Malformed;
use crate::trace_capnp::table;

struct Stored<'a> {
    first: u64,
    moves: usize,
    predictor: Predictor,
    /// Empty if the column moves in every row or in none.
    bitmap: &'a [u8],
    planes: Vec<&'a [u8]>,
}

/// A table whose sizes have been checked against its blob.
pub(crate) struct Decoder<'a> {
    rows: usize,
    columns: Vec<Stored<'a>>,
}

impl<'a> Decoder<'a> {
    /// Opens the first `count` columns. A newer writer may have added more.
    pub fn new(table: table::Reader<'a>, count: usize) -> Result<Self, Malformed> {
        let (rows, stored) = (table.get_rows() as usize, table.get_columns()?);
        let width = stored.len() as usize;
        if width < count || width > 1024 || rows.saturating_mul(width) > MAX_VALUES {
            let found = format!("a table has {rows} rows of {width} columns");
            return Err(Malformed(format!(
                "{found}; expected {count} columns and at most {MAX_VALUES} values"
            )));
        }
        let steps = rows.saturating_sub(1);
        let mut blob = table.get_blob()?;
        let mut take = |bytes: usize| {
            blob.split_off(..bytes).ok_or(Malformed::from("a table's blob is too short"))
        };
        let mut columns = Vec::new();
        for (index, column) in stored.iter().enumerate() {
            let (moves, reference) =
                (column.get_moves() as usize, usize::from(column.get_reference()));
            let predictor = match column.get_predictor() {
                0 => Predictor::None,
                1 => Predictor::Previous,
                2 if reference < index => Predictor::Scaled { reference },
                _ => return Err("a column has an invalid predictor".into()),
            };
            let partial = 0 < moves && moves < steps;
            let bitmap = take(if partial { steps.div_ceil(8) } else { 0 })?;
            let marked: usize = bitmap.iter().map(|byte| byte.count_ones() as usize).sum();
            let overhangs = bitmap.get(steps / 8).is_some_and(|last| last >> (steps % 8) != 0);
            if moves > steps || column.get_planes() > 8 || overhangs || (partial && marked != moves)
            {
                return Err("a column disagrees with its bitmap".into());
            }
            columns.push(Stored {
                first: column.get_first(),
                moves,
                predictor,
                bitmap,
                planes: Vec::new(),
            });
        }
        for plane in 0..8 {
            for (column, stored) in columns.iter_mut().zip(stored) {
                if plane < stored.get_planes() {
                    column.planes.push(take(column.moves)?);
                }
            }
        }
        columns.truncate(count);
        Ok(Self { rows, columns })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Decodes every column of a table of 64-bit values.
    pub fn all(&self) -> Vec<Steps> {
        self.decode(&Vec::from_iter(0..self.columns.len()), |_| 64, true)
    }

    /// Decodes the wanted columns and those that they refer to. The others have no steps, and
    /// nor have columns that never move, unless `fill` is set.
    pub fn decode(&self, wanted: &[usize], bits: impl Fn(usize) -> u32, fill: bool) -> Vec<Steps> {
        let mut needed: Vec<bool> =
            (0..self.columns.len()).map(|index| wanted.contains(&index)).collect();
        for (index, column) in self.columns.iter().enumerate().rev() {
            if let (true, Predictor::Scaled { reference }) = (needed[index], column.predictor) {
                needed[reference] = true;
            }
        }
        let (mut decoded, mut misses) = (Vec::<Steps>::new(), Vec::new());
        for (index, column) in self.columns.iter().enumerate() {
            let mut steps = Vec::new();
            if needed[index] && (fill || column.moves > 0) {
                steps = vec![0; self.rows.saturating_sub(1)];
                merge_planes(&column.planes, column.moves, &mut misses);
                column.restore(&misses, &decoded, u64::MAX >> (64 - bits(index)), &mut steps);
            }
            decoded.push(Steps { first: column.first, steps });
        }
        decoded
    }
}

impl Stored<'_> {
    fn restore(&self, misses: &[u64], earlier: &[Steps], mask: u64, steps: &mut [u64]) {
        let (mut previous, mut then) = (0u64, 0);
        match self.predictor {
            Predictor::None => self.each_move(misses, |row, miss| steps[row] = miss & mask),
            Predictor::Scaled { reference } if !earlier[reference].steps.is_empty() => {
                let reference = &earlier[reference].steps[..steps.len()];
                self.each_move(misses, |row, miss| {
                    previous = scaled(previous, reference[row], then).wrapping_add(miss) & mask;
                    (steps[row], then) = (previous, reference[row]);
                });
            }
            predictor => self.each_move(misses, |row, miss| {
                let guess = if predictor == Predictor::Previous {
                    previous
                } else {
                    scaled(previous, 0, 0)
                };
                previous = guess.wrapping_add(miss) & mask;
                steps[row] = previous;
            }),
        }
    }

    #[inline(always)]
    fn each_move(&self, misses: &[u64], mut visit: impl FnMut(usize, u64)) {
        if self.bitmap.is_empty() {
            return misses.iter().enumerate().for_each(|(row, &miss)| visit(row, miss));
        }
        let (mut words, mut word, mut base) =
            (self.bitmap.chunks(8), 0u64, 0usize.wrapping_sub(64));
        for &miss in misses {
            while word == 0 {
                let Some(bytes) = words.next() else { return };
                word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
                base = base.wrapping_add(64);
            }
            visit(base + word.trailing_zeros() as usize, miss);
            word &= word - 1;
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn merge_planes(planes: &[&[u8]], moves: usize, misses: &mut Vec<u64>) {
    misses.clear();
    misses.resize(moves, 0);
    for (plane, index) in planes.iter().zip(0..) {
        for (miss, &byte) in misses.iter_mut().zip(*plane) {
            *miss |= u64::from(byte) << (8 * index);
        }
    }
    for miss in misses {
        *miss = unzigzag(*miss);
    }
}
