//! What the fit leaves unexplained in the samples that were kept.

use rayon::prelude::*;

use super::observe::{Rows, add_scaled};
use super::schedule::Schedule;

/// Numbers of samples, each with sums of squares by counter.
pub struct Residuals {
    /// By class: in the shared samples that it touches, and the squared rate of those with other work.
    pub near: Vec<(f64, Vec<f64>, Vec<f64>)>,
    pub shared: (f64, Vec<f64>),
    pub background: (f64, Vec<f64>),
}

impl Residuals {
    pub fn measure(schedule: &Schedule, rates: &[Vec<f64>], kept: &[Rows]) -> Self {
        // Each part has sums for every class. The number of threads must not change the sums.
        let count = (8192 / schedule.unknowns()).clamp(1, 32);
        let parts = kept.par_chunks(kept.len().div_ceil(count).max(1));
        let parts: Vec<Self> = parts.map(|part| Self::of_part(schedule, rates, part)).collect();
        let mut all = Self::of_part(schedule, rates, &[]);
        for part in parts {
            for (all, part) in all.near.iter_mut().zip(&part.near) {
                all.0 += part.0;
                add_scaled(&mut all.1, &part.1, 1.0);
                add_scaled(&mut all.2, &part.2, 1.0);
            }
            for (all, part) in
                [(&mut all.shared, part.shared), (&mut all.background, part.background)]
            {
                all.0 += part.0;
                add_scaled(&mut all.1, &part.1, 1.0);
            }
        }
        all
    }

    fn of_part(schedule: &Schedule, rates: &[Vec<f64>], kept: &[Rows]) -> Self {
        let zero = vec![0.0; rates[0].len()];
        let mut out = Self {
            near: vec![(0.0, zero.clone(), zero.clone()); schedule.pool() as usize],
            shared: (0.0, zero.clone()),
            background: (0.0, zero.clone()),
        };
        let (mut squares, mut levels) = (zero.clone(), zero);
        for row in kept.iter().flat_map(Rows::iter) {
            squares.iter_mut().zip(row.counts).for_each(|(square, &count)| *square = count.into());
            row.shares.iter().for_each(|&(unknown, share)| {
                add_scaled(&mut squares, &rates[unknown as usize], -f64::from(share) * row.weight)
            });
            squares.iter_mut().for_each(|residual| *residual *= *residual / row.weight);
            let work = || row.shares.iter().filter(|(unknown, _)| *unknown <= schedule.pool());
            let crowded = work().count() > 1;
            let (count, sums) = match (row.pure, work().next()) {
                (false, _) => &mut out.shared,
                (true, None) => &mut out.background,
                (true, Some(_)) => continue,
            };
            *count += 1.0;
            add_scaled(sums, &squares, 1.0);
            levels.iter_mut().zip(row.counts).for_each(|(level, count)| {
                *level = if crowded { f64::from(*count).powi(2) / row.weight } else { 0.0 }
            });
            for &(class, _) in work() {
                if let Some((count, sums, crowd)) = out.near.get_mut(class as usize) {
                    *count += 1.0;
                    add_scaled(sums, &squares, 1.0);
                    add_scaled(crowd, &levels, 1.0);
                }
            }
        }
        out
    }
}
