//! Watches a value for staying beyond a threshold.

use gputrace_hardware::{Layout, Program, Sums};
use gputrace_trace::{ReportChunk, TimeRange};

use super::condition::Threshold;

/// With a hold time, samples are judged in groups this long, so that one dip does not restart it.
const GROUP_NS: u64 = 1_000_000;
const CPU_PERIOD_NS: u64 = 100_000_000;

pub(super) struct Level {
    pub threshold: Threshold,
    /// Since when the value has been beyond the threshold, and whether that has fired.
    run: Option<(u64, bool)>,
    pub nearest: Option<f64>,
    pub longest_ns: u64,
}

impl Level {
    pub fn new(threshold: Threshold) -> Self {
        Self { threshold, run: None, nearest: None, longest_ns: 0 }
    }

    /// Gives the time over which the value has held, once for each run.
    fn see(&mut self, time: TimeRange, value: f64) -> Option<TimeRange> {
        let beyond = |a: f64, b: f64| if self.threshold.above { a > b } else { a < b };
        self.nearest = self.nearest.filter(|&nearest| beyond(nearest, value)).or(Some(value));
        if !beyond(value, self.threshold.value) {
            self.run = None;
            return None;
        }
        let (start, fired) = self.run.get_or_insert((time.start, false));
        let held = TimeRange { start: *start, end: time.end };
        self.longest_ns = self.longest_ns.max(held.ns());
        (held.ns() >= self.threshold.hold_ns && !std::mem::replace(fired, true)).then_some(held)
    }
}

pub(super) struct MetricLevel {
    pub stream: u32,
    /// Has the one metric as its output.
    pub program: Program,
    pub level: Level,
    pub group: Option<(u64, Sums)>,
}

impl MetricLevel {
    pub fn see(&mut self, chunk: &ReportChunk, layout: &Layout) -> Vec<TimeRange> {
        if !chunk.info.continues {
            (self.group, self.level.run) = (None, None);
        }
        let is_ratio = self.program.outputs()[0].metric.is_ratio();
        let group_ns =
            if is_ratio { GROUP_NS.min(self.level.threshold.hold_ns / 10) } else { 0 }.max(1);
        let mut fired = Vec::new();
        for (sample, from, to) in chunk.samples(layout) {
            let (start, sums) =
                self.group.get_or_insert_with(|| (sample.start, Sums::zero(layout)));
            sums.add_interval(layout, from, to);
            let time = TimeRange { start: *start, end: sample.end };
            if time.ns() >= group_ns {
                fired.extend(
                    self.program.evaluate(sums)[0]
                        .and_then(|value| self.level.see(time, value.as_f64())),
                );
                self.group = None;
            }
        }
        fired
    }
}

pub(super) struct CpuLevel {
    pub level: Level,
    /// When it was last read, and the idle and total time then.
    pub last: Option<(u64, u64, u64)>,
}

impl CpuLevel {
    pub fn see(&mut self, now_ns: u64) -> Option<TimeRange> {
        if self.last.is_some_and(|(ns, ..)| now_ns - ns < CPU_PERIOD_NS) {
            return None;
        }
        let text = crate::host::read_text("/proc/stat")?;
        let times: Vec<u64> = text
            .lines()
            .next()?
            .split_whitespace()
            .filter_map(|word| word.parse().ok())
            .take(8)
            .collect();
        let (idle, total) = (times.get(3)? + times.get(4)?, times.iter().sum::<u64>());
        let (start, idle_before, total_before) = self.last.replace((now_ns, idle, total))?;
        let elapsed = total.checked_sub(total_before).filter(|&elapsed| elapsed > 0)?;
        let load = 100.0 - 100.0 * idle.saturating_sub(idle_before) as f64 / elapsed as f64;
        self.level.see(TimeRange { start, end: now_ns }, load)
    }
}
