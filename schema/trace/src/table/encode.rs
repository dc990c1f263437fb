use multiversion::multiversion;

use super::{Predictor, Steps, scaled, zigzag};
use crate::trace_capnp::table;

/// Predictors are compared on this many of a column's moves.
const TRIAL_MOVES: usize = 48;

struct Coded {
    first: u64,
    moves: usize,
    predictor: Predictor,
    planes: usize,
}

/// Takes the columns of one table in order.
pub(crate) struct Encoder {
    rows: usize,
    columns: Vec<Coded>,
    /// The columns that move, which later ones may refer to.
    moving: Vec<(usize, Vec<u64>)>,
    bitmaps: Vec<u8>,
    planes: [Vec<u8>; 8],
    moved: Vec<u32>,
    misses: Vec<u64>,
}

impl Encoder {
    pub fn new(rows: usize) -> Self {
        let (columns, moving, bitmaps, planes, moved, misses) = Default::default();
        Self { rows, columns, moving, bitmaps, planes, moved, misses }
    }

    /// Adds a column whose steps are already reduced to `bits` bits.
    pub fn push(&mut self, Steps { first, steps }: Steps, bits: u32) {
        if steps.iter().fold(0, |seen, step| seen | step) == 0 {
            self.columns.push(Coded { first, moves: 0, predictor: Predictor::None, planes: 0 });
            return;
        }
        self.moved.resize(steps.len(), 0);
        let mut moves = 0;
        for (&step, row) in steps.iter().zip(0..) {
            self.moved[moves] = row;
            moves += usize::from(step != 0);
        }
        self.moved.truncate(moves);
        if moves < steps.len() {
            append_bitmap(&steps, &mut self.bitmaps);
        }
        let (predictor, reference) = self.choose(&steps, bits);
        let reference = reference.map_or(&steps, |at| &self.moving[at].1);
        let (mut previous, mut then) = (0, 0);
        self.misses.clear();
        self.misses.extend(self.moved.iter().map(|&row| {
            let (step, now) = (steps[row as usize], reference[row as usize]);
            let miss = step.wrapping_sub(predict(predictor, previous, now, then));
            (previous, then) = (step, now);
            zigzag(miss, bits)
        }));
        let planes = append_planes(&self.misses, &mut self.planes);
        self.moving.push((self.columns.len(), steps));
        self.columns.push(Coded { first, moves, predictor, planes });
    }

    /// The predictor that misses by the fewest bits, and its reference's place in `moving`.
    fn choose(&self, steps: &[u64], bits: u32) -> (Predictor, Option<usize>) {
        let trial = self.moved.windows(2).step_by((self.moved.len() / TRIAL_MOVES).max(1));
        let cost = |&(predictor, at): &(Predictor, Option<usize>)| -> u32 {
            let reference = at.map_or(steps, |at| &self.moving[at].1);
            let miss = |rows: &[u32]| {
                let (before, row) = (rows[0] as usize, rows[1] as usize);
                let guess = predict(predictor, steps[before], reference[row], reference[before]);
                64 - zigzag(steps[row].wrapping_sub(guess), bits).leading_zeros()
            };
            trial.clone().map(miss).sum()
        };
        let references = self.moving.iter().enumerate();
        let scaled =
            references.map(|(at, &(reference, _))| (Predictor::Scaled { reference }, Some(at)));
        let plain = [(Predictor::None, None), (Predictor::Previous, None)];
        plain.into_iter().chain(scaled).min_by_key(cost).unwrap_or(plain[0])
    }

    pub fn finish(self, mut out: table::Builder<'_>) {
        out.set_rows(self.rows as u32);
        let mut columns = out.reborrow().init_columns(self.columns.len() as u32);
        for (column, index) in self.columns.iter().zip(0..) {
            let mut out = columns.reborrow().get(index);
            out.set_first(column.first);
            out.set_moves(column.moves as u32);
            out.set_planes(column.planes as u8);
            match column.predictor {
                Predictor::None => out.set_predictor(0),
                Predictor::Previous => out.set_predictor(1),
                Predictor::Scaled { reference } => {
                    out.set_predictor(2);
                    out.set_reference(reference as u16);
                }
            }
        }
        let parts = || std::iter::once(&self.bitmaps).chain(&self.planes);
        let mut blob = out.init_blob(parts().map(Vec::len).sum::<usize>() as u32);
        for part in parts() {
            let (here, rest) = blob.split_at_mut(part.len());
            here.copy_from_slice(part);
            blob = rest;
        }
    }
}

#[inline(always)]
fn predict(predictor: Predictor, previous: u64, now: u64, then: u64) -> u64 {
    match predictor {
        Predictor::None => 0,
        Predictor::Previous => previous,
        Predictor::Scaled { .. } => scaled(previous, now, then),
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn append_bitmap(steps: &[u64], out: &mut Vec<u8>) {
    let byte = |eight: &[u64]| {
        eight.iter().zip(0..).fold(0, |byte, (&step, bit)| byte | u8::from(step != 0) << bit)
    };
    out.extend(steps.chunks(8).map(byte));
}

/// Returns how many planes the misses need.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn append_planes(misses: &[u64], planes: &mut [Vec<u8>; 8]) -> usize {
    let count = (64 - misses.iter().fold(0, |seen, miss| seen | miss).leading_zeros()).div_ceil(8);
    for (plane, index) in planes.iter_mut().zip(0..count) {
        plane.extend(misses.iter().map(|miss| (miss >> (8 * index)) as u8));
    }
    count as usize
}
