//! Data that was never recorded, and why.

use crate::message::list;
use crate::trace_capnp::loss;
use crate::{Malformed, TimeRange};

/// Why data is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LossKind {
    /// A cause that a newer gputrace knows.
    Unknown = 0,
    /// The GPU skipped some reports.
    ReportsLost = 1,
    /// The driver's ring overflowed.
    BufferLost = 2,
    /// The GPU flagged a counter overflow. No report need be missing.
    CounterOverflow = 3,
    /// The GPU's trigger queue was full. No report need be missing.
    TriggerQueueFull = 4,
    /// The recorder could not write as fast as reports came.
    ReportsDropped = 5,
    /// The machine slept, or the GPU's clock jumped.
    Suspended = 6,
    /// Recording was paused on request.
    Paused = 7,
    /// The probe could not time or deliver some launches or calls.
    EventsDropped = 8,
    /// `repair` left out a damaged part.
    Damaged = 9,
}

const NAMES: [(LossKind, &str); 10] = [
    (LossKind::Unknown, "unknown"),
    (LossKind::ReportsLost, "report_lost"),
    (LossKind::BufferLost, "buffer_lost"),
    (LossKind::CounterOverflow, "counter_overflow"),
    (LossKind::TriggerQueueFull, "trigger_queue_full"),
    (LossKind::ReportsDropped, "reports_dropped"),
    (LossKind::Suspended, "suspended"),
    (LossKind::Paused, "paused"),
    (LossKind::EventsDropped, "events_dropped"),
    (LossKind::Damaged, "damaged"),
];

impl LossKind {
    /// Its name in output.
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    /// Whether counter differences across it mean nothing, however short it was.
    pub fn always_breaks(self) -> bool {
        !matches!(self, Self::ReportsLost | Self::CounterOverflow | Self::TriggerQueueFull)
    }
}

/// One stretch of missing data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    /// The cause.
    pub kind: LossKind,
    /// When it happened.
    pub time: TimeRange,
    /// Reports (estimated from the time) or events that are missing.
    pub count: Option<u64>,
    /// Whether the time has no counter values.
    pub gap: bool,
    /// The stream, if it concerns only one.
    pub stream: Option<u32>,
    /// In a chunk of reports, the first row after it.
    pub row: u32,
}

impl Loss {
    /// A loss that concerns the whole recording.
    pub fn general(kind: LossKind, time: TimeRange, count: Option<u64>) -> Self {
        Self { kind, time, count, gap: kind != LossKind::EventsDropped, stream: None, row: 0 }
    }

    pub(crate) fn write_all(
        losses: &[Self],
        mut out: capnp::struct_list::Builder<'_, loss::Owned>,
    ) {
        for (loss, index) in losses.iter().zip(0..) {
            let mut out = out.reborrow().get(index);
            out.set_kind(loss.kind as u16);
            out.set_start(loss.time.start);
            out.set_end(loss.time.end);
            out.set_count(loss.count.unwrap_or(0));
            out.set_gap(loss.gap);
            out.set_stream(loss.stream.map_or(-1, |stream| stream as i32));
            out.set_row(loss.row);
        }
    }

    pub(crate) fn read_all(
        stored: capnp::Result<capnp::struct_list::Reader<'_, loss::Owned>>,
    ) -> Result<Vec<Self>, Malformed> {
        list("losses", 1 << 16, stored, |loss| {
            Ok(Self {
                kind: NAMES
                    .get(usize::from(loss.get_kind()))
                    .map_or(LossKind::Unknown, |known| known.0),
                time: TimeRange { start: loss.get_start(), end: loss.get_end() },
                count: Some(loss.get_count()).filter(|&count| count > 0),
                gap: loss.get_gap(),
                stream: loss.get_stream().try_into().ok(),
                row: loss.get_row(),
            })
        })
    }
}
