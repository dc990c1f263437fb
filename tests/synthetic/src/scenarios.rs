//! The mixes on which attribution is measured.

use crate::Simulation;

/// A name, and a way to make the run for a seed.
pub type Scenario = (&'static str, fn(u64) -> Simulation);

fn short(seed: u64) -> Simulation {
    Simulation::four_kernels(10_000, 8_000, seed)
}

/// Kernels in random order, with nothing else in the way.
pub const PLAIN: [Scenario; 3] = [
    ("1 ms", |seed| Simulation::four_kernels(1_000_000, 100, seed)),
    ("100 us", |seed| Simulation::four_kernels(100_000, 1_000, seed)),
    ("10 us", short),
];

/// Kernels of 10 us unless the name says otherwise, with something in the way.
pub const HARD: [Scenario; 11] = [
    ("fixed order", |seed| Simulation { fixed_order: true, ..short(seed) }),
    ("clocks 2 us apart", |seed| Simulation { offset_ns: 2_000, ..short(seed) }),
    ("fixed order, clocks 2 us apart", |seed| Simulation {
        fixed_order: true,
        offset_ns: -2_000,
        ..short(seed)
    }),
    ("two overlapping queues", |seed| Simulation { queues: 2, gap: 1.0, ..short(seed) }),
    ("another program's load", |seed| Simulation { background: 20.0, ..short(seed) }),
    ("rates vary by 20 %", |seed| Simulation { rate_variation: 0.2, ..short(seed) }),
    ("fixed order, fixed work", |seed| Simulation {
        fixed_order: true,
        fixed_work: true,
        ..short(seed)
    }),
    ("start times off by 1 us", |seed| Simulation { jitter_ns: 1_000.0, ..short(seed) }),
    ("only 200 launches, rates vary", |seed| Simulation {
        launches: 200,
        rate_variation: 0.1,
        ..short(seed)
    }),
    ("1 ms, 20 launches, rates vary", |seed| Simulation {
        rate_variation: 0.2,
        sample_noise: 0.02,
        ..Simulation::four_kernels(1_000_000, 20, seed)
    }),
    ("all at once", |seed| Simulation {
        fixed_order: true,
        offset_ns: 2_000,
        queues: 3,
        gap: 2.0,
        background: 10.0,
        rate_variation: 0.1,
        ..short(seed)
    }),
];
