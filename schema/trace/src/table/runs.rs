//! The rows in which a column moves.

use multiversion::multiversion;

use super::bits::words;

/// The first step of each run of moves, and the step after it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Runs {
    edges: Vec<usize>,
    steps: usize,
}

impl Runs {
    /// An empty bitmap stands for a move in every step. No bit may be set past `steps`.
    pub fn of(bitmap: &[u8], steps: usize) -> Self {
        let (mut edges, mut carry) = (Vec::from_iter(bitmap.is_empty().then_some(0)), 0);
        for (word, base) in words(bitmap).zip((0..).step_by(64)) {
            let mut changes = word ^ (word << 1 | std::mem::replace(&mut carry, word >> 63));
            while changes != 0 {
                edges.push(base + changes.trailing_zeros() as usize);
                changes &= changes - 1;
            }
        }
        if edges.len() % 2 == 1 {
            edges.push(steps);
        }
        Self { edges, steps }
    }

    pub fn iter(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.edges.as_chunks().0.iter().map(|&[from, to]| from..to)
    }

    pub fn moves(&self) -> usize {
        self.iter().map(|run| run.len()).sum()
    }

    /// The steps that lie in the runs.
    pub fn gather(&self, steps: &[u64]) -> Vec<u64> {
        let mut moves = Vec::with_capacity(self.moves());
        self.iter().for_each(|run| moves.extend_from_slice(&steps[run]));
        moves
    }

    /// Every step: the moves in the runs, and 0 between them.
    pub fn scatter(&self, mut moves: &[u64]) -> Vec<u64> {
        let mut steps = vec![0; self.steps];
        for run in self.iter() {
            let (here, later) = moves.split_at(run.len());
            steps[run].copy_from_slice(here);
            moves = later;
        }
        steps
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub(super) fn bitmap_of(steps: &[u64]) -> Vec<u8> {
    let (mut marks, mut bitmap) = ([0; 64], Vec::with_capacity(steps.len() / 8 + 8));
    for steps in steps.chunks(64) {
        marks.iter_mut().zip(steps).for_each(|(mark, &step)| *mark = u8::from(step != 0));
        marks[steps.len()..].fill(0);
        // The product collects the lowest bit of each byte in its highest byte.
        let pack =
            |&eight| (u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
        bitmap.extend(marks.as_chunks().0.iter().map(pack));
    }
    bitmap.truncate(steps.len().div_ceil(8));
    bitmap
}
