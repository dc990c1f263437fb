//! Host time, and its relation to a GPU's ticks.

/// A stretch of host time, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimeRange {
    /// Its first moment.
    pub start: u64,
    /// Its last moment.
    pub end: u64,
}

impl TimeRange {
    /// All of time.
    pub const ALL: Self = Self { start: 0, end: u64::MAX };

    /// Its length; 0 if it ends before it starts.
    pub fn ns(self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    /// Whether the two share a moment.
    pub fn touches(self, other: Self) -> bool {
        self.start <= other.end && other.start <= self.end
    }

    /// Whether all of `other` lies inside.
    pub fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    /// The part that both share, which has no length if there is none.
    pub fn within(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }

    /// The shortest range that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    /// Joins the ranges that overlap, and sorts them.
    pub fn union(ranges: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut ranges = Vec::from_iter(ranges);
        ranges.sort();
        ranges.dedup_by(|later, kept| {
            let joins = later.start <= kept.end;
            kept.end = if joins { kept.end.max(later.end) } else { kept.end };
            joins
        });
        ranges
    }
}

/// The host clock and a GPU's clock, read at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClockPair {
    /// Host time.
    pub host_ns: u64,
    /// The GPU's clock, unwrapped.
    pub ticks: u64,
}

/// The value nearest to `near` whose lowest `bits` bits are those of `low`.
pub fn nearest_with_low_bits(low: u64, bits: u32, near: u64) -> u64 {
    let spare = 64 - bits.clamp(1, 64);
    let ahead = ((low.wrapping_sub(near) << spare) as i64) >> spare;
    near.checked_add_signed(ahead).unwrap_or(low & u64::MAX >> spare)
}

/// Unwraps the first reading of a clock that has `bits` bits.
///
/// It is put on the second lap, which leaves room for what was stamped before it and across a wrap.
pub fn on_second_lap(raw: u64, bits: u32) -> u64 {
    1u64.checked_shl(bits).map_or(raw, |lap| lap + raw % lap)
}

/// Maps ticks to host time by straight lines between pairs, which follows drift.
///
/// ```text
///  host ns |                 . '      beyond the ends, the nearest line goes on
///          |          __--o
///          |     o--''
///          | . '
///          +--------------------- ticks
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClockMap {
    hz: u64,
    pairs: Vec<ClockPair>,
}

/// Pairs closer than this give too noisy a slope to extend, so the nominal rate is used.
const SHORTEST_BASELINE_NS: u64 = 50_000_000;

#[derive(Clone, Copy)]
struct Line {
    through: ClockPair,
    ns_per_tick: f64,
    until_ticks: u64,
}

impl Line {
    #[inline]
    fn at(self, ticks: u64) -> u64 {
        let ahead = ticks.wrapping_sub(self.through.ticks) as i64 as f64 * self.ns_per_tick;
        self.through.host_ns.saturating_add_signed((ahead + 0.5f64.copysign(ahead)) as i64)
    }
}

impl ClockMap {
    /// A map with no pairs, for a clock of this nominal rate.
    pub fn new(hz: u64) -> Self {
        Self { hz: hz.max(1), pairs: Vec::new() }
    }

    /// Adds a pair, unless it is no later than the last one on both clocks.
    pub fn push(&mut self, pair: ClockPair) {
        if self
            .pairs
            .last()
            .is_none_or(|last| pair.ticks > last.ticks && pair.host_ns > last.host_ns)
        {
            self.pairs.push(pair);
        }
    }

    /// The pairs, in ascending order.
    pub fn pairs(&self) -> &[ClockPair] {
        &self.pairs
    }

    /// The nominal rate.
    pub fn hz(&self) -> u64 {
        self.hz
    }

    /// Index of the pair that starts the line which holds at `ticks`.
    fn segment(&self, ticks: u64) -> usize {
        let reached = self.pairs.partition_point(|pair| pair.ticks <= ticks);
        reached.saturating_sub(1).min(self.pairs.len().saturating_sub(2))
    }

    fn line(&self, ticks: u64) -> Line {
        let nominal = 1e9 / self.hz as f64;
        let (from, to) = match self.pairs[self.segment(ticks)..] {
            [from, to, ..] => (from, to),
            ref rest => {
                let through = rest.first().copied().unwrap_or(ClockPair { host_ns: 0, ticks: 0 });
                return Line { through, ns_per_tick: nominal, until_ticks: u64::MAX };
            }
        };
        let baseline = to.host_ns - from.host_ns;
        let slope = baseline as f64 / (to.ticks - from.ticks) as f64;
        let outside = if baseline < SHORTEST_BASELINE_NS { nominal } else { slope };
        if ticks < from.ticks {
            Line { through: from, ns_per_tick: outside, until_ticks: from.ticks }
        } else if ticks >= to.ticks {
            Line { through: to, ns_per_tick: outside, until_ticks: u64::MAX }
        } else {
            Line { through: from, ns_per_tick: slope, until_ticks: to.ticks }
        }
    }

    /// The host time of unwrapped ticks.
    pub fn host_ns(&self, ticks: u64) -> u64 {
        self.line(ticks).at(ticks)
    }

    /// The host times of `first` and of each further step from it.
    pub fn host_times(&self, first: u64, steps: &[u64]) -> Vec<u64> {
        let (mut ticks, mut line) = (first, self.line(first));
        let mut times = Vec::with_capacity(steps.len() + 1);
        let mut latest = line.at(ticks);
        times.push(latest);
        times.extend(steps.iter().map(|&step| {
            ticks = ticks.saturating_add(step);
            if ticks >= line.until_ticks {
                line = self.line(ticks);
            }
            latest = latest.max(line.at(ticks));
            latest
        }));
        times
    }

    /// Roughly what the clock showed at a host time: enough to tell which lap it was on.
    pub fn ticks_near(&self, host_ns: u64) -> Option<u64> {
        let reached = self.pairs.partition_point(|pair| pair.host_ns <= host_ns);
        let pair = self.pairs.get(reached.saturating_sub(1))?;
        let ahead = host_ns.wrapping_sub(pair.host_ns) as i64 as f64 * self.hz as f64 / 1e9;
        Some(pair.ticks.saturating_add_signed(ahead as i64))
    }

    /// The least map that gives the same times from `first` to `last` ticks.
    pub fn part(&self, first: u64, last: u64) -> Self {
        let end = (self.segment(last.max(first)) + 2).min(self.pairs.len());
        Self { hz: self.hz, pairs: self.pairs[self.segment(first)..end].to_vec() }
    }

    /// Bounds memory by dropping pairs that only matter before `ticks`.
    pub fn forget_before(&mut self, ticks: u64) {
        let unused = self.segment(ticks);
        if unused > self.pairs.len() / 2 {
            self.pairs.drain(..unused);
        }
    }
}
