use multiversion::multiversion;

use super::bits::{low_bits, unpack, words};
use super::model::{KnownScales, Predictor, Scales, Symbol, guess, lesson, noise_bits, unzigzag};
use super::runs::Runs;
use super::{MAX_VALUES, Steps};
use crate::Malformed;
use crate::trace_capnp::table;

struct Stored<'a> {
    first: u64,
    predictor: Predictor,
    shift: i8,
    /// Empty if the column moves in every row or in none.
    bitmap: &'a [u8],
    /// One for each move.
    symbols: &'a [u8],
    extra: &'a [u8],
}

/// A table whose sizes have been checked against its data.
pub(crate) struct Decoder<'a> {
    rows: usize,
    columns: Vec<Stored<'a>>,
}

fn take<'a>(data: &mut &'a [u8], bytes: usize) -> Result<&'a [u8], Malformed> {
    data.split_off(..bytes).ok_or("a table has less data than its columns declare".into())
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
        let (mut bitmaps, mut codes) = (table.get_bitmaps()?, table.get_codes()?);
        let mut columns = Vec::with_capacity(width);
        for (index, column) in stored.iter().enumerate() {
            let (moves, reference) =
                (column.get_moves() as usize, usize::from(column.get_reference()));
            let predictor = match column.get_predictor() {
                0 => Predictor::None,
                1 => Predictor::Level,
                2 if reference < index => Predictor::Ratio { reference },
                _ => return Err("a column has an invalid predictor".into()),
            };
            let partial = 0 < moves && moves < steps;
            let bitmap = take(&mut bitmaps, if partial { steps.div_ceil(8) } else { 0 })?;
            let marked: usize = words(bitmap).map(|word| word.count_ones() as usize).sum();
            let overhangs = bitmap.get(steps / 8).is_some_and(|last| last >> (steps % 8) != 0);
            if moves > steps || overhangs || (partial && marked != moves) {
                return Err("a column disagrees with its bitmap".into());
            }
            let (first, shift, symbols) =
                (column.get_first(), column.get_shift(), take(&mut codes, moves)?);
            columns.push(Stored { first, predictor, shift, bitmap, symbols, extra: &[] });
        }
        for (column, stored) in columns.iter_mut().zip(stored) {
            column.extra = take(&mut codes, stored.get_extra_bytes() as usize)?;
        }
        columns.truncate(count);
        Ok(Self { rows, columns })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The rows of a table that was opened with `N` columns of 64 bits.
    pub fn each_row<const N: usize>(&self) -> impl Iterator<Item = [u64; N]> {
        let columns = self.decode(&Vec::from_iter(0..N), |_| 64);
        let mut next = std::array::from_fn(|column| columns[column].first);
        (0..self.rows).map(move |index| {
            let row = next;
            for (value, column) in next.iter_mut().zip(&columns) {
                *value = value.wrapping_add(column.steps.get(index).copied().unwrap_or(0));
            }
            row
        })
    }

    /// Decodes the wanted columns and those that they refer to. The others have no steps, and
    /// nor have columns that never move.
    pub fn decode(&self, wanted: &[usize], bits: impl Fn(usize) -> u32) -> Vec<Steps> {
        let mut needed: Vec<bool> =
            (0..self.columns.len()).map(|index| wanted.contains(&index)).collect();
        for (index, column) in self.columns.iter().enumerate().rev() {
            if let (true, Predictor::Ratio { reference }) = (needed[index], column.predictor) {
                needed[reference] = true;
            }
        }
        let (mut decoded, mut known) = (Vec::<Steps>::new(), KnownScales::default());
        let (count, mut moves) = (self.rows.saturating_sub(1), Vec::new());
        let (mut bitmap, mut runs) = (&[][..], Runs::of(&[], count));
        for (index, column) in self.columns.iter().enumerate() {
            let steps = if needed[index] && !column.symbols.is_empty() {
                if column.bitmap != bitmap {
                    (bitmap, runs) = (column.bitmap, Runs::of(column.bitmap, count));
                }
                let scales = known.get(column.predictor, &runs, |column| &decoded[column].steps);
                moves.resize(column.symbols.len(), 0);
                restore(column, scales, u64::MAX >> (64 - bits(index)), &mut moves);
                runs.scatter(&moves)
            } else {
                Vec::new()
            };
            decoded.push(Steps { first: column.first, steps });
        }
        decoded
    }
}

/// Works a step at a time on blocks of moves, so that all but two short loops are SIMD.
#[multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512dq+avx512vl+bmi1+bmi2",
    "x86_64+avx2+bmi1+bmi2"
))]
fn restore(column: &Stored<'_>, scales: &Scales, mask: u64, moves: &mut [u64]) {
    const BLOCK: usize = 256;
    let (mut widths, mut lessons, mut ratio, mut at) = ([0; BLOCK], [0; BLOCK], 0i64, 0);
    for (moves, from) in moves.chunks_mut(BLOCK).zip((0..).step_by(BLOCK)) {
        let count = moves.len();
        let (widths, lessons) = (&mut widths[..count], &mut lessons[..count]);
        let (symbols, logs) = (&column.symbols[from..][..count], &scales.logs[from..][..count]);
        let (factors, inverses) =
            (&scales.factors[from..][..count], &scales.inverses[from..][..count]);
        for i in 0..count {
            widths[i] =
                (noise_bits(logs[i], column.shift) + Symbol(symbols[i]).dropped_bits()) % 64;
        }
        at = unpack(column.extra, at, widths, moves);
        for i in 0..count {
            let symbol = Symbol(symbols[i]);
            let miss = unzigzag(symbol.leading() << widths[i] | low_bits(moves[i], widths[i]));
            (moves[i], lessons[i]) = (miss as u64, lesson(miss, inverses[i], symbol.is_surprise()));
        }
        for i in 0..count {
            moves[i] = guess(ratio, factors[i]).wrapping_add(moves[i]) & mask;
            ratio = ratio.wrapping_add(lessons[i]);
        }
    }
}
