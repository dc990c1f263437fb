//! Counts a plan's launches into reports.

use gputrace_hardware::{Layout, Sampling, canonical_name};
use gputrace_trace::TimeRange;

use crate::plan::{Launch, normal};
use crate::{START_NS, Simulation};

pub const HIGHEST_HZ: u64 = 1_300_000_000;

/// What a counter follows: clocks, then busy, active and stalled clocks, and bytes.
type Levels = [f64; 5];

/// A column, and how much it advances for each of the levels.
struct Role(usize, Levels);

pub struct Counters<'a> {
    simulation: &'a Simulation,
    layout: &'a Layout,
    launches: &'a [Launch],
    roles: Vec<Role>,
    values: Vec<f64>,
    report: Vec<u8>,
    now_ns: u64,
    hz: f64,
    background: f64,
    /// For each kernel: its clocks, and its active ones.
    truth: Vec<(f64, f64)>,
}

/// Gives each counter that a metric reads the rate at which that metric comes out right.
fn roles(sampling: &Sampling, random: &mut fastrand::Rng) -> Vec<Role> {
    let (program, mut roles) = (sampling.compile().expect("a valid set"), Vec::<Role>::new());
    for (index, output) in program.outputs().iter().enumerate() {
        let (metric, eus) = (program.select(&[index]), sampling.device.topology.eus() as f64);
        let columns: Vec<_> = metric
            .inputs()
            .into_iter()
            .filter(|&column| column != Layout::TIME && roles.iter().all(|role| role.0 != column))
            .collect();
        let name = canonical_name(&output.metric.symbol);
        let levels: Levels = match name.as_str() {
            "gpucoreclocks" => [1.0, 0.0, 0.0, 0.0, 0.0],
            "gpubusy" => [0.0, 100.0, 0.0, 0.0, 0.0],
            "euactive" => [0.0, 0.0, 100.0, 0.0, 0.0],
            "eustall" => [0.0, 0.0, 0.0, 100.0, 0.0],
            "euthreadoccupancy" => [0.0, 0.0, 98.0, 98.0, 0.0],
            "memorybytesread" => [0.0, 0.0, 0.0, 0.0, 0.7],
            "memorybyteswritten" => [0.0, 0.0, 0.0, 0.0, 0.3],
            "fp32active" | "fpuactive" => [0.0, 0.0, 60.0, 0.0, 0.0],
            "fp32slots" => [0.0, 0.0, 0.6 * eus, 0.0, 0.0],
            "csthreads" | "threadgroups" | "shaderbarriers" => [0.0, 0.0, 0.03, 0.0, 0.0],
            _ if name.starts_with("slm")
                || name.starts_with("l3")
                || name == "shadermemoryaccesses" =>
            {
                [
                    0.0,
                    0.0,
                    0.0,
                    0.0,
                    (0.01 + 0.02 * random.f64())
                        * if output.metric.units == "bytes" { 64.0 } else { 1.0 },
                ]
            }
            _ => continue,
        };
        // The metric's value when every counter advances by one per clock.
        let gain = metric.estimate(&vec![1.0; sampling.layout.fields().len()])[0].unwrap_or(1.0);
        roles.extend(
            columns.into_iter().map(|column| Role(column, levels.map(|level| level / gain))),
        );
    }
    roles
}

impl<'a> Counters<'a> {
    pub fn new(simulation: &'a Simulation, sampling: &'a Sampling, launches: &'a [Launch]) -> Self {
        let roles = roles(sampling, &mut fastrand::Rng::with_seed(simulation.seed));
        let (layout, truth) = (&sampling.layout, vec![(0.0, 0.0); simulation.kernels.len()]);
        let (values, report) = (vec![0.0; roles.len()], vec![0; layout.size()]);
        Self {
            simulation,
            layout,
            launches,
            roles,
            values,
            report,
            now_ns: START_NS,
            hz: HIGHEST_HZ as f64,
            background: simulation.background,
            truth,
        }
    }

    fn levels(&mut self, time: TimeRange, random: &mut fastrand::Rng) -> Levels {
        // The frequency, and the other program's load, change every hundred samples or so.
        if random.u8(..100) == 0 {
            self.hz = (HIGHEST_HZ - 50_000_000 * random.u64(..6)) as f64;
            self.background = self.simulation.background * 2.0 * random.f64();
        }
        let (per_ns, mut levels, mut busy_until) = (self.hz / 1e9, [0.0; 5], time.start);
        self.launches = &self.launches
            [self.launches.iter().take_while(|launch| launch.time.end <= time.start).count()..];
        for launch in self.launches.iter().take_while(|launch| launch.time.start < time.end) {
            let (part, kernel) =
                (launch.time.within(time), &self.simulation.kernels[launch.kernel]);
            let clocks = part.ns() as f64 * per_ns;
            levels[1] +=
                TimeRange { start: part.start.max(busy_until), ..part }.ns() as f64 * per_ns;
            busy_until = busy_until.max(part.end);
            let active = clocks * (kernel.active * launch.rate).min(100.0) / 100.0;
            levels[2] += active;
            levels[3] += clocks * kernel.stall / 100.0;
            levels[4] += clocks * kernel.bytes_per_clock * launch.rate;
            self.truth[launch.kernel] =
                (self.truth[launch.kernel].0 + clocks, self.truth[launch.kernel].1 + active);
        }
        levels[0] = time.ns() as f64 * per_ns;
        let others = (levels[0] - levels[1]) * self.background / 100.0;
        [levels[0], levels[1] + others, levels[2] + others, levels[3], levels[4] + 10.0 * others]
    }

    pub fn report(
        &mut self,
        ticks: u64,
        ns: u64,
        context: Option<u32>,
        is_switch: bool,
        random: &mut fastrand::Rng,
    ) -> &[u8] {
        let time = TimeRange { start: std::mem::replace(&mut self.now_ns, ns), end: ns };
        let (mut levels, noise, fields) =
            (self.levels(time, random), self.simulation.sample_noise, self.layout.fields());
        levels[2..].iter_mut().for_each(|level| *level *= 1.0 + noise * normal(random));
        for (Role(column, weights), value) in self.roles.iter().zip(&mut self.values) {
            // Memory counters vary on their own far more than those of the execution units.
            let own = if weights[4] > 0.0 {
                2.0
            } else if weights[0] + weights[1] > 0.0 {
                0.0
            } else {
                0.15
            };
            *value += weights.iter().zip(levels).map(|(weight, level)| weight * level).sum::<f64>()
                * (1.0 + own * noise * normal(random));
            fields[*column].write(&mut self.report, *value as u64);
        }
        let valid = context
            .filter(|_| is_switch || self.layout.context_rule().switch_mask == 0)
            .map_or(0, |_| self.layout.context_rule().valid_mask);
        fields[Layout::ID]
            .write(&mut self.report, u64::from(if is_switch { 1 << 22 } else { 1 << 19 } | valid));
        fields[Layout::TIME].write(&mut self.report, ticks);
        self.layout
            .column("CONTEXT")
            .into_iter()
            .for_each(|column| fields[column].write(&mut self.report, context.unwrap_or(0).into()));
        &self.report
    }

    pub fn truth(&self) -> Vec<f64> {
        self.truth.iter().map(|(clocks, active)| 100.0 * active / clocks).collect()
    }
}
