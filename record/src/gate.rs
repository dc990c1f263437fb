//! Leaves out what happened while recording was paused.
//!
//! Requests and data both arrive late, so the cut is made by their times and not on arrival.

use std::collections::VecDeque;

use gputrace_hardware::Layout;
use gputrace_trace::{Loss, LossKind, ReportChunk, TimeRange};

/// Pauses that are remembered for launches that are reported long after they were enqueued.
const REMEMBERED: usize = 1 << 14;

#[derive(Default)]
pub(crate) struct Gate {
    /// In order. The last one ends at `u64::MAX` while it lasts.
    pauses: VecDeque<TimeRange>,
    /// For each stream: where its last kept report lies, and whether any was left out since.
    kept: Vec<(Option<u64>, bool)>,
}

impl Gate {
    pub fn is_paused(&self) -> bool {
        self.pauses.back().is_some_and(|pause| pause.end == u64::MAX)
    }

    pub fn pause(&mut self, ns: u64) {
        if !self.is_paused() {
            let start = self.pauses.back().map_or(ns, |last| last.end.max(ns));
            self.pauses.push_back(TimeRange { start, end: u64::MAX });
            self.pauses.drain(..self.pauses.len().saturating_sub(REMEMBERED));
        }
    }

    /// Gives the pause that this ends.
    pub fn resume(&mut self, ns: u64) -> Option<Loss> {
        let pause = self.pauses.back_mut().filter(|pause| pause.end == u64::MAX)?;
        pause.end = ns.clamp(pause.start, u64::MAX - 1);
        Some(Loss::general(LossKind::Paused, *pause, None))
    }

    fn after(&self, ns: u64) -> impl Iterator<Item = &TimeRange> {
        self.pauses.range(self.pauses.partition_point(|pause| pause.end <= ns)..)
    }

    pub fn admits(&self, ns: u64) -> bool {
        self.after(ns).next().is_none_or(|pause| ns < pause.start)
    }

    /// The parts of a chunk that lie outside every pause.
    pub fn cut(&mut self, chunk: ReportChunk, layout: &Layout) -> Vec<ReportChunk> {
        let stream = chunk.info.stream as usize;
        let ends = |chunk: &ReportChunk| match chunk.times(layout)[..] {
            [start, .., end] | [start @ end] => TimeRange { start, end },
            [] => TimeRange::default(),
        };
        let time = ends(&chunk);
        let pauses: Vec<_> =
            self.after(time.start).take_while(|pause| pause.start < time.end).copied().collect();
        self.kept.resize(self.kept.len().max(stream + 1), (None, false));
        let (last_kept, skipped) = &mut self.kept[stream];
        let mut keep = |part: Option<ReportChunk>, cut_after: bool| {
            let part = part.map(|mut part| {
                if *skipped {
                    (part.info.continues, part.info.gap_from) = (false, *last_kept);
                }
                *last_kept = Some(if pauses.is_empty() { time.end } else { ends(&part).end });
                part
            });
            *skipped = cut_after;
            part
        };
        if pauses.is_empty() {
            return keep(Some(chunk), false).into_iter().collect();
        }
        let (mut parts, mut start) = (Vec::new(), 0);
        for pause in &pauses {
            parts.extend(keep(chunk.clip(layout, TimeRange { start, end: pause.start }), true));
            start = pause.end;
        }
        let rest = chunk.clip(layout, TimeRange { start, end: u64::MAX });
        let ends_paused = rest.is_none();
        parts.extend(keep(rest, ends_paused));
        parts
    }
}
