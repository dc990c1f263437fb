//! The list of frames and the totals that end a finished trace.

use gputrace_hardware::Sums;

use crate::message::{Message, Sections, list};
use crate::table::{Decoder, Encoder, MAX_VALUES, Steps};
use crate::trace_capnp::index;
use crate::{Entry, EventChunk, FrameKind, Loss, Malformed, SpanKind, TimeRange};

const COLUMNS: usize = 8;
/// A trace with more frames than this has no index and opens by scanning.
pub(crate) const MAX_ENTRIES: usize = MAX_VALUES / COLUMNS;
const MAX_LISTED_LOSSES: usize = 4096;

/// What one stream holds in all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StreamTotals {
    /// Number of reports.
    pub reports: u64,
    /// Each counter's advance, outside gaps.
    pub sums: Sums,
}

/// What a trace, or one frame, holds in all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// By stream. Streams at the end that have no reports are left out.
    pub streams: Vec<StreamTotals>,
    /// Kernel launches with a possible time.
    pub launches: u64,
    /// Copies and fills with a possible time.
    pub transfers: u64,
    /// Launches and transfers with an impossible time.
    pub invalid: u64,
    /// The first 4,096 losses.
    pub losses: Vec<Loss>,
    /// How many more losses there are.
    pub losses_omitted: u64,
}

impl Summary {
    pub(crate) fn of_reports(stream: u32, totals: StreamTotals, losses: &[Loss]) -> Self {
        let mut streams = vec![StreamTotals::default(); stream as usize];
        streams.push(totals);
        Self { streams, losses: losses.to_vec(), ..Self::default() }
    }

    pub(crate) fn of_events(events: &EventChunk) -> Self {
        let mut summary = Self { losses: events.losses.clone(), ..Self::default() };
        for (site, span) in events.iter() {
            match site.kind {
                _ if span.invalid => summary.invalid += 1,
                SpanKind::Kernel => summary.launches += 1,
                SpanKind::Transfer => summary.transfers += 1,
                _ => {}
            }
        }
        summary
    }

    /// Reports in all streams.
    pub fn reports(&self) -> u64 {
        self.streams.iter().fold(0, |sum, stream| sum.saturating_add(stream.reports))
    }

    /// Adds a later part of the same trace.
    pub fn add(&mut self, other: &Self) {
        self.streams.resize(self.streams.len().max(other.streams.len()), StreamTotals::default());
        for (totals, more) in self.streams.iter_mut().zip(&other.streams) {
            totals.reports += more.reports;
            totals.sums.add(&more.sums);
        }
        self.launches += other.launches;
        self.transfers += other.transfers;
        self.invalid += other.invalid;
        let listed = other.losses.len().min(MAX_LISTED_LOSSES.saturating_sub(self.losses.len()));
        self.losses.extend_from_slice(&other.losses[..listed]);
        self.losses_omitted += other.losses_omitted + (other.losses.len() - listed) as u64;
    }
}

pub(crate) fn to_message(entries: &[Entry], summary: &Summary) -> (Message, Sections) {
    let mut message = Message::new_default();
    let mut out = message.init_root::<index::Builder<'_>>();
    out.set_launches(summary.launches);
    out.set_transfers(summary.transfers);
    out.set_invalid(summary.invalid);
    out.set_losses_omitted(summary.losses_omitted);
    Loss::write_all(&summary.losses, out.reborrow().init_losses(summary.losses.len() as u32));
    let mut streams = out.reborrow().init_streams(summary.streams.len() as u32);
    for (totals, index) in summary.streams.iter().zip(0..) {
        let mut out = streams.reborrow().get(index);
        out.set_reports(totals.reports);
        let mut sums = out.init_sums(totals.sums.0.len() as u32);
        totals.sums.0.iter().zip(0..).for_each(|(&sum, index)| sums.set(index, sum));
    }
    let row = |entry: &Entry| -> [u64; COLUMNS] {
        let Entry { offset, kind, required, stream, stored_bytes, time, items } = *entry;
        [
            offset,
            kind.0.into(),
            required.into(),
            stream.into(),
            stored_bytes.into(),
            time.start,
            time.end,
            items.into(),
        ]
    };
    let mut encoder = Encoder::new(entries.len());
    (0..COLUMNS).for_each(|column| {
        encoder.push(Steps::of(entries.iter().map(|entry| row(entry)[column])), 64)
    });
    let sections = encoder.finish(out.init_table());
    (message, sections)
}

pub(crate) fn read(stored: index::Reader<'_>) -> Result<(Vec<Entry>, Summary), Malformed> {
    let table = Decoder::new(stored.get_table()?, COLUMNS)?;
    let entry = |[offset, kind, required, stream, stored_bytes, start, end, items]: [u64;
                     COLUMNS]| Entry {
        offset,
        kind: FrameKind(kind as u16),
        required: required != 0,
        stream: stream as u32,
        stored_bytes: stored_bytes as u32,
        time: TimeRange { start, end },
        items: items as u32,
    };
    let entries = table.each_row().map(entry).collect();
    let summary = Summary {
        streams: list("streams", 64, stored.get_streams(), |totals| {
            Ok(StreamTotals {
                reports: totals.get_reports(),
                sums: Sums(list("sums", 512, totals.get_sums(), Ok)?),
            })
        })?,
        launches: stored.get_launches(),
        transfers: stored.get_transfers(),
        invalid: stored.get_invalid(),
        losses: Loss::read_all(stored.get_losses())?,
        losses_omitted: stored.get_losses_omitted(),
    };
    Ok((entries, summary))
}
