use multiversion::multiversion;

use super::Steps;
use super::bits::Packer;
use super::choose::Trial;
use super::model::{
    KnownScales, Predictor, Scales, Symbol, guess, lesson, miss, noise_bits, zigzag,
};
use super::runs::{Runs, bitmap_of};
use crate::message::Sections;
use crate::trace_capnp::table;

struct Coded {
    first: u64,
    moves: usize,
    predictor: Predictor,
    shift: i8,
    extra_bytes: usize,
}

/// Takes the columns of one table in order.
#[derive(Default)]
pub(crate) struct Encoder {
    rows: usize,
    columns: Vec<Coded>,
    /// Each column's steps, for later ones to refer to; empty if it never moves.
    earlier: Vec<Vec<u64>>,
    scales: KnownScales,
    bitmaps: Vec<u8>,
    symbols: Vec<u8>,
    extra: Vec<u8>,
    room: Vec<u8>,
}

impl Encoder {
    pub fn new(rows: usize) -> Self {
        Self { rows, ..Self::default() }
    }

    /// Adds a column whose steps are already reduced to `bits` bits.
    pub fn push(&mut self, Steps { first, steps }: Steps, bits: u32) {
        if steps.iter().fold(0, |seen, step| seen | step) == 0 {
            let predictor = Predictor::None;
            self.columns.push(Coded { first, moves: 0, predictor, shift: 0, extra_bytes: 0 });
            self.earlier.push(Vec::new());
            return;
        }
        let bitmap = bitmap_of(&steps);
        let runs = Runs::of(&bitmap, steps.len());
        let moves = runs.gather(&steps);
        if moves.len() < steps.len() {
            self.bitmaps.extend(bitmap);
        }
        let trial = Trial::new(&steps, bits, &runs);
        let predictor = trial.predictor(&self.earlier);
        let scales = self.scales.get(predictor, &runs, |column| &self.earlier[column]);
        let shift = trial.shift(predictor, &self.earlier, scales);

        let (from, bits) = (self.symbols.len(), predictor.miss_bits(bits));
        self.symbols.resize(from + moves.len(), 0);
        self.room.resize(8 * (steps.len() + 2), 0);
        let extra_bytes =
            code(&moves, bits, scales, shift, &mut self.symbols[from..], &mut self.room);
        self.extra.extend_from_slice(&self.room[..extra_bytes]);
        self.columns.push(Coded { first, moves: moves.len(), predictor, shift, extra_bytes });
        self.earlier.push(steps);
    }

    /// The table should be the last thing that its message gets.
    pub fn finish(self, mut out: table::Builder<'_>) -> Sections {
        out.set_rows(self.rows as u32);
        let mut columns = out.reborrow().init_columns(self.columns.len() as u32);
        for (column, index) in self.columns.iter().zip(0..) {
            let mut out = columns.reborrow().get(index);
            out.set_first(column.first);
            out.set_moves(column.moves as u32);
            out.set_shift(column.shift);
            out.set_extra_bytes(column.extra_bytes as u32);
            match column.predictor {
                Predictor::None => out.set_predictor(0),
                Predictor::Level => out.set_predictor(1),
                Predictor::Ratio { reference } => {
                    out.set_predictor(2);
                    out.set_reference(reference as u16);
                }
            }
        }
        out.set_bitmaps(&self.bitmaps);
        let length = self.symbols.len() + self.extra.len();
        let (symbols, extra) = out.init_codes(length as u32).split_at_mut(self.symbols.len());
        symbols.copy_from_slice(&self.symbols);
        extra.copy_from_slice(&self.extra);
        Sections([symbols.len(), length.next_multiple_of(8) - symbols.len()])
    }
}

/// Writes each move's symbol and extra bits, and gives the bytes that those bits fill.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))]
fn code(
    moves: &[u64],
    bits: u32,
    scales: &Scales,
    shift: i8,
    symbols: &mut [u8],
    extra: &mut [u8],
) -> usize {
    let (count, mut ratio, mut out) = (moves.len(), 0i64, Packer::new(extra));
    let (factors, inverses, symbols) =
        (&scales.factors[..count], &scales.inverses[..count], &mut symbols[..count]);
    // Until a move has its symbol, that place holds its number of noise bits.
    symbols.iter_mut().zip(&scales.logs).for_each(|(place, &log)| *place = noise_bits(log, shift));
    for i in 0..count {
        let (miss, noise_bits) = (miss(moves[i], guess(ratio, factors[i]), bits), symbols[i]);
        let high = zigzag(miss) >> noise_bits;
        ratio = ratio.wrapping_add(lesson(miss, inverses[i], Symbol::would_surprise(high)));
        let symbol = Symbol::of(high);
        symbols[i] = symbol.0;
        out.write(zigzag(miss), noise_bits + symbol.dropped_bits());
    }
    out.bytes_used()
}
