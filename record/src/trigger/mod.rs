//! Decides which stretches of a recording to save.

mod condition;
mod level;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use gputrace_hardware::{Layout, Sampling};
use gputrace_trace::{ReportChunk, Site, Span, SpanKind, TimeRange};

pub use condition::Condition;
use condition::Test;
use level::{CpuLevel, Level, MetricLevel};

use crate::{Error, Output};

/// Launches are reported when the program waits for them, so data is kept this much longer.
const LATE_NS: u64 = 2_000_000_000;
const MAX_MARKERS_PER_WINDOW: u32 = 100;

/// Says whether a kernel's raw name (second) is the one that the user means (first).
pub type NameMatcher = fn(&str, &str) -> bool;

/// What to keep, and when to save it.
pub struct Capture {
    /// Time saved before a trigger, a request or the end.
    pub before: Duration,
    /// Time saved after a trigger.
    pub after: Duration,
    /// Whether the end is saved even if something was saved before.
    pub always_save_end: bool,
    /// The triggers.
    pub conditions: Vec<Condition>,
    /// Triggers save no more windows than this.
    pub max_windows: u32,
    /// How kernel names are matched.
    pub matches: NameMatcher,
}

/// What one trigger saw.
#[derive(Clone, Debug)]
pub struct TriggerOutcome {
    /// As it was typed.
    pub condition: String,
    /// How often it fired.
    pub fired: u64,
    /// How many of those came after the last window that was allowed.
    pub unsaved: u64,
    /// How near it came, in words.
    pub nearest: String,
}

struct Trigger {
    condition: Condition,
    metrics: Vec<MetricLevel>,
    cpu: Option<CpuLevel>,
    names: HashMap<Arc<str>, bool>,
    /// The longest time or highest number among the spans that it looked at.
    most: Option<u64>,
    fired: u64,
    unsaved: u64,
}

pub(crate) struct Watcher {
    capture: Capture,
    triggers: Vec<Trigger>,
    /// Windows whose end has not come, with their reasons.
    open: Vec<(TimeRange, String)>,
    /// The last window that a trigger opened, and its number of markers.
    latest: Option<(TimeRange, u32)>,
    windows: u32,
    saved: bool,
    markers: Vec<(String, u64)>,
    end_ns: u64,
    expired_ns: u64,
}

impl Trigger {
    fn new(condition: Condition, streams: &[Sampling]) -> Result<Self, Error> {
        let (mut metrics, mut cpu) = (Vec::new(), None);
        match &condition.test {
            Test::Cpu(threshold) => {
                cpu = Some(CpuLevel { level: Level::new(*threshold), last: None })
            }
            Test::Metric(name, threshold) => {
                let mut known = Vec::new();
                for (sampling, stream) in streams.iter().zip(0..) {
                    let all = sampling.compile()?;
                    known.extend(all.outputs().iter().map(|output| output.metric.symbol.clone()));
                    let level = |output| MetricLevel {
                        stream,
                        program: all.select(&[output]),
                        level: Level::new(*threshold),
                        group: None,
                    };
                    metrics.extend(all.find(name).map(level));
                }
                if metrics.is_empty() {
                    return Err(Error::UnknownMetric { name: name.clone(), known });
                }
            }
            _ => {}
        }
        Ok(Self {
            condition,
            metrics,
            cpu,
            names: HashMap::new(),
            most: None,
            fired: 0,
            unsaved: 0,
        })
    }

    fn is_fired_by(&mut self, site: &Site, span: &Span, matches: NameMatcher) -> bool {
        let (value, fires) = match (&self.condition.test, site.kind) {
            (Test::FrameNumber(number), SpanKind::Frame) => (span.value, span.value == *number),
            (Test::SlowFrame { longer_than_ns }, SpanKind::Frame) => {
                (span.duration_ns, span.duration_ns > *longer_than_ns)
            }
            (Test::Kernel { name, longer_than_ns }, SpanKind::Kernel) if !span.invalid => {
                let wanted = || name.as_ref().is_none_or(|name| matches(name, &site.name));
                if !*self.names.entry(site.name.clone()).or_insert_with(wanted) {
                    return false;
                }
                (span.duration_ns, longer_than_ns.is_none_or(|limit| span.duration_ns > limit))
            }
            _ => return false,
        };
        self.most = self.most.max(Some(value));
        fires
    }

    fn nearest(&self) -> String {
        let time = |ns| format!("{:.2?}", Duration::from_nanos(ns));
        let levels = self
            .metrics
            .iter()
            .map(|metric| &metric.level)
            .chain(self.cpu.as_ref().map(|cpu| &cpu.level));
        let seen = levels.filter_map(|level| {
            let extreme = format!(
                "the {} value was {:.1}",
                if level.threshold.above { "highest" } else { "lowest" },
                level.nearest?
            );
            Some(if level.longest_ns > 0 {
                format!("{extreme}, and it held for {} at most", time(level.longest_ns))
            } else {
                extreme
            })
        });
        match (&self.condition.test, self.most) {
            (Test::Metric(..) | Test::Cpu(_), _) => {
                seen.reduce(|a, b| format!("{a}; {b}")).unwrap_or("no value was seen".into())
            }
            (Test::Key, _) => "no key was pressed".into(),
            (Test::FrameNumber(_), Some(number)) => format!("the last frame was number {number}"),
            (_, Some(ns)) => format!("the longest took {}", time(ns)),
            (Test::Kernel { .. }, None) => {
                let mut names: Vec<&str> = self.names.keys().map(|name| &**name).collect();
                names.sort_unstable();
                names.truncate(5);
                if names.is_empty() {
                    "no kernel ran".into()
                } else {
                    format!("no such kernel ran, only {}", names.join(", "))
                }
            }
            (_, None) => "no frame was drawn".into(),
        }
    }
}

impl Watcher {
    pub fn new(mut capture: Capture, streams: &[Sampling]) -> Result<Self, Error> {
        let triggers = capture
            .conditions
            .drain(..)
            .map(|condition| Trigger::new(condition, streams))
            .collect::<Result<_, _>>()?;
        let (open, markers) = Default::default();
        Ok(Self {
            capture,
            triggers,
            open,
            latest: None,
            windows: 0,
            saved: false,
            markers,
            end_ns: 0,
            expired_ns: 0,
        })
    }

    fn before(&self, ns: u64) -> u64 {
        ns.saturating_sub(self.capture.before.as_nanos() as u64)
    }

    /// `cause` is the span or run that fired it. A firing inside the last window only marks it.
    fn fire(&mut self, index: usize, cause: TimeRange) {
        let end = cause.end.saturating_add(self.capture.after.as_nanos() as u64);
        let window = TimeRange { start: self.before(cause.start), end };
        let trigger = &mut self.triggers[index];
        trigger.fired += 1;
        if self.latest.is_none_or(|(latest, _)| cause.start > latest.end) {
            if self.windows == self.capture.max_windows {
                trigger.unsaved += 1;
                return;
            }
            (self.windows, self.latest) = (self.windows + 1, Some((window, 0)));
            self.open.push((window, format!("trigger {}", trigger.condition.text)));
        }
        if let Some((_, markers)) =
            self.latest.as_mut().filter(|(_, markers)| *markers < MAX_MARKERS_PER_WINDOW)
        {
            *markers += 1;
            self.markers.push((format!("trigger {}", trigger.condition.text), cause.end));
        }
    }

    fn each(&mut self, mut causes: impl FnMut(&mut Trigger) -> Vec<TimeRange>) {
        for index in 0..self.triggers.len() {
            causes(&mut self.triggers[index]).into_iter().for_each(|cause| self.fire(index, cause));
        }
    }

    pub fn see_reports(&mut self, chunk: &ReportChunk, layout: &Layout) {
        self.each(|trigger| {
            let metric =
                trigger.metrics.iter_mut().find(|metric| metric.stream == chunk.info.stream);
            metric.map(|metric| metric.see(chunk, layout)).unwrap_or_default()
        });
    }

    pub fn see_span(&mut self, site: &Site, span: &Span) {
        let matches = self.capture.matches;
        self.each(|trigger| {
            trigger.is_fired_by(site, span, matches).then(|| span.time()).into_iter().collect()
        });
    }

    pub fn see_cpu(&mut self, now_ns: u64) {
        self.each(|trigger| {
            trigger.cpu.as_mut().and_then(|cpu| cpu.see(now_ns)).into_iter().collect()
        });
    }

    pub fn press_key(&mut self, ns: u64) {
        self.each(|trigger| {
            trigger
                .condition
                .is_key()
                .then_some(TimeRange { start: ns, end: ns })
                .into_iter()
                .collect()
        });
    }

    pub fn see_frame(&mut self, time: TimeRange) {
        self.end_ns = self.end_ns.max(time.end);
    }

    pub fn save(&mut self, ns: u64) {
        self.open.push((TimeRange { start: self.before(ns), end: ns }, "a request".into()));
    }

    pub fn take_markers(&mut self) -> Vec<(String, u64)> {
        std::mem::take(&mut self.markers)
    }

    /// The windows that are complete, given that all data up to `settled_ns` has been given out.
    pub fn take_outputs(&mut self, settled_ns: u64, last: bool) -> Vec<Output> {
        if last && (self.capture.always_save_end || (!self.saved && self.open.is_empty())) {
            self.open.push((
                TimeRange { start: self.before(self.end_ns), end: u64::MAX },
                "the end of recording".into(),
            ));
        }
        let complete = self.open.extract_if(.., |(window, _)| last || window.end <= settled_ns);
        let mut outputs: Vec<_> =
            complete.map(|(window, reason)| Output::Save { window, reason }).collect();
        self.saved |= !outputs.is_empty();
        let hold = |trigger: &Trigger| match trigger.condition.test {
            Test::Metric(_, threshold) | Test::Cpu(threshold) => threshold.hold_ns,
            Test::Kernel { longer_than_ns, .. } => longer_than_ns.unwrap_or(0),
            _ => 0,
        };
        // Counted back from the data, so that a long pause does not empty the ring.
        let slack = self.triggers.iter().map(|trigger| hold(trigger) + LATE_NS).max().unwrap_or(0);
        let oldest = self.before(settled_ns.min(self.end_ns)).saturating_sub(slack);
        let oldest = self.open.iter().map(|(window, _)| window.start).fold(oldest, u64::min);
        if oldest > self.expired_ns + 100_000_000 {
            self.expired_ns = oldest;
            outputs.push(Output::Expire(oldest));
        }
        outputs
    }

    pub fn outcomes(self) -> Vec<TriggerOutcome> {
        let outcome = |trigger: Trigger| TriggerOutcome {
            nearest: trigger.nearest(),
            condition: trigger.condition.text,
            fired: trigger.fired,
            unsaved: trigger.unsaved,
        };
        self.triggers.into_iter().map(outcome).collect()
    }
}
