//! When each launch really runs.

use gputrace_trace::TimeRange;

use crate::{START_NS, Simulation};

pub struct Launch {
    pub kernel: usize,
    pub queue: usize,
    pub time: TimeRange,
    /// Multiplies the kernel's rates.
    pub rate: f64,
}

/// Close to normal, with a standard deviation of 1 and no values beyond 3.
pub fn normal(random: &mut fastrand::Rng) -> f64 {
    2.0 * (random.f64() + random.f64() + random.f64()) - 3.0
}

/// In order of start.
pub fn launches(simulation: &Simulation, random: &mut fastrand::Rng) -> Vec<Launch> {
    let mut free = vec![START_NS + 500_000; simulation.queues];
    let mut launch = |number: usize| {
        let kernel = if simulation.fixed_order {
            number % simulation.kernels.len()
        } else {
            random.usize(..simulation.kernels.len())
        };
        let (queue, typical) = (number % simulation.queues, simulation.kernels[kernel].ns as f64);
        let [length, gap] =
            [(); 2].map(|()| (1.0 + simulation.length_variation * normal(random)).max(0.05));
        let time = TimeRange { start: free[queue], end: free[queue] + (typical * length) as u64 };
        free[queue] = time.end + (typical * simulation.gap * gap) as u64;
        let rate = (1.0 + simulation.rate_variation * normal(random))
            / if simulation.fixed_work { length } else { 1.0 };
        Launch { kernel, queue, time, rate }
    };
    let mut launches: Vec<_> = (0..simulation.launches).map(&mut launch).collect();
    launches.sort_by_key(|launch| launch.time.start);
    launches
}
