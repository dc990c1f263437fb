//! Solves symmetric positive definite systems. Sums run in a fixed order, so results are the
//! same on every processor and for any number of threads.

use multiversion::multiversion;
use rayon::prelude::*;

/// Added to the diagonal, so that columns which cannot be told apart get a huge variance
/// instead of breaking the factorisation.
const RIDGE: f64 = 1e-9;

/// The lower triangle of a symmetric matrix, row by row.
#[derive(Clone, Debug)]
pub struct Triangle {
    size: usize,
    values: Vec<f64>,
}

/// The `L` of `L Lᵀ`.
pub struct Factored(Triangle);

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((wide_a, rest_a), (wide_b, rest_b)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut lanes = [0.0; 16];
    for (a, b) in wide_a.iter().zip(wide_b) {
        (0..16).for_each(|lane| lanes[lane] += a[lane] * b[lane]);
    }
    let rest: f64 = rest_a.iter().zip(rest_b).map(|(a, b)| a * b).sum();
    if wide_a.is_empty() { rest } else { lanes.iter().sum::<f64>() + rest }
}

fn start(row: usize) -> usize {
    row * (row + 1) / 2
}

impl Triangle {
    pub fn zero(size: usize) -> Self {
        Self { size, values: vec![0.0; start(size)] }
    }

    fn row(&self, row: usize) -> &[f64] {
        &self.values[start(row)..start(row + 1)]
    }

    pub fn diagonal(&mut self, index: usize) -> &mut f64 {
        &mut self.values[start(index) + index]
    }

    /// Adds `weight` times the outer product of a sparse vector with itself.
    #[inline]
    pub fn add_outer(&mut self, vector: &[(u32, f32)], weight: f64) {
        for (seen, &(i, a)) in vector.iter().enumerate() {
            for &(j, b) in &vector[..=seen] {
                self.values[start(i.max(j) as usize) + i.min(j) as usize] +=
                    weight * f64::from(a) * f64::from(b);
            }
        }
    }

    pub fn factor(mut self) -> Factored {
        // Rows are taken in blocks, so that each earlier row is read from memory once per block.
        const BLOCK: usize = 16;
        for first in (0..self.size).step_by(BLOCK) {
            let rows = first..self.size.min(first + BLOCK);
            for j in 0..rows.end {
                for i in rows.start.max(j)..rows.end {
                    let (entry, sum) = (self.row(i)[j], dot(&self.row(i)[..j], &self.row(j)[..j]));
                    self.values[start(i) + j] = match i == j {
                        true => ((entry - sum).max(0.0) + entry * RIDGE + f64::MIN_POSITIVE.sqrt())
                            .sqrt(),
                        false => (entry - sum) / self.row(j)[j],
                    };
                }
            }
        }
        Factored(self)
    }
}

impl Factored {
    /// Replaces `b` by the `x` for which the matrix times `x` is `b`.
    pub fn solve(&self, b: &mut [f64]) {
        for i in 0..self.0.size {
            b[i] = (b[i] - dot(&self.0.row(i)[..i], &b[..i])) / self.0.row(i)[i];
        }
        for i in (0..self.0.size).rev() {
            b[i] /= self.0.row(i)[i];
            let x = b[i];
            b[..i].iter_mut().zip(self.0.row(i)).for_each(|(b, l)| *b -= l * x);
        }
    }

    /// The first `count` entries of the inverse's diagonal.
    pub fn inverse_diagonal(&self, count: usize) -> Vec<f64> {
        const BLOCK: usize = 16;
        let block = |first: usize| {
            let mut columns =
                vec![Vec::with_capacity(self.0.size - first); BLOCK.min(count - first)];
            for i in first..self.0.size {
                let row = self.0.row(i);
                for (column, k) in columns.iter_mut().zip(first..) {
                    column
                        .push((f64::from(u8::from(i == k)) - dot(&row[first..i], column)) / row[i]);
                }
            }
            columns.iter().map(|column| dot(column, column)).collect::<Vec<_>>()
        };
        if count <= BLOCK {
            return block(0);
        }
        (0..count).into_par_iter().step_by(BLOCK).flat_map_iter(block).collect()
    }
}
