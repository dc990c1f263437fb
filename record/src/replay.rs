//! Feeds a stored trace to the recorder as if it were happening.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gputrace_trace::{Entry, FrameKind, LossKind, ReportChunk, Trace};

use crate::source::{Batch, Feed, Flow, Input};
use crate::{Error, Source};

/// A trace to replay.
pub struct Replay {
    trace: Arc<Trace>,
    /// The frames that are left, last first.
    entries: Vec<Entry>,
    /// When it began, and the trace's time then. `None` replays at once.
    pace: Option<(Instant, u64)>,
    /// Where each stream's last chunk ended.
    ends: Vec<Option<u64>>,
}

impl Replay {
    /// Replays at the trace's own pace if `realtime` is set, and otherwise at once.
    pub fn new(trace: Arc<Trace>, realtime: bool) -> Self {
        // Events go in where their time begins, and each stream's reports keep their order.
        let mut reached = vec![0; trace.header().streams.len()];
        let due = |entry: &Entry| match reached
            .get_mut(entry.stream as usize)
            .filter(|_| entry.kind == FrameKind::REPORTS)
        {
            Some(reached) => {
                *reached = entry.time.start.max(*reached);
                (*reached, *entry)
            }
            None => (entry.time.start, *entry),
        };
        let mut entries: Vec<_> = trace.entries().iter().map(due).collect();
        entries.sort_by_key(|&(due, _)| due);
        let pace = trace.time().filter(|_| realtime).map(|time| (Instant::now(), time.start));
        let ends = vec![None; reached.len()];
        Self {
            entries: entries.into_iter().rev().map(|(_, entry)| entry).collect(),
            trace,
            pace,
            ends,
        }
    }

    fn add_chunk(&mut self, chunk: ReportChunk, entry: &Entry, batch: &mut Batch) {
        let ReportChunk { info, mut reports } = chunk;
        batch.stream = info.stream as usize;
        let size = self.trace.header().streams[batch.stream].layout.size();
        let continues = self.ends[batch.stream].replace(entry.time.end) == Some(entry.time.start)
            && info.continues;
        let (at_start, later): (Vec<_>, Vec<_>) =
            info.losses.iter().partition(|loss| loss.row == 0);
        let inputs = &mut batch.inputs;
        inputs.extend(at_start.iter().map(|loss| Input::Loss(loss.kind)));
        inputs.extend((!continues).then_some(Input::Interrupt));
        inputs.extend(info.clock.pairs().iter().map(|&pair| Input::Pair(pair)));
        inputs.push(Input::Near(info.first_ticks));
        let mut done = usize::from(continues);
        for loss in later.iter().filter(|loss| loss.kind != LossKind::Suspended) {
            let row = (loss.row as usize).max(done);
            inputs.extend([
                Input::Reports(reports[done * size..row * size].to_vec()),
                Input::Loss(loss.kind),
            ]);
            done = row;
        }
        reports.drain(..done * size);
        inputs.extend([Input::Reports(reports), Input::Settle]);
    }
}

impl Feed for Replay {
    fn read(&mut self, batch: &mut Batch, last: bool) -> Result<Flow, Error> {
        let Some(&entry) = self.entries.last().filter(|_| !last) else { return Ok(Flow::Done) };
        let due = if entry.kind == FrameKind::REPORTS { entry.time.end } else { entry.time.start };
        let wait = self.pace.and_then(|(began, from)| {
            Duration::from_nanos(due.saturating_sub(from)).checked_sub(began.elapsed())
        });
        if let Some(wait) = wait {
            std::thread::sleep(wait.min(Duration::from_millis(20)));
            return Ok(Flow::More);
        }
        self.entries.pop();
        if entry.kind == FrameKind::EVENTS {
            batch.inputs.extend(self.trace.events(&entry)?.map(Input::Events));
        } else if entry.kind == FrameKind::REPORTS
            && let Some(chunk) = self.trace.reports(&entry)?
        {
            self.add_chunk(chunk, &entry, batch);
        }
        Ok(Flow::More)
    }

    fn is_live(&self) -> bool {
        false
    }
}

impl From<Replay> for Source {
    fn from(replay: Replay) -> Self {
        Self(Box::new(replay))
    }
}
