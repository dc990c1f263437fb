//! Counter sums over stretches of time.

use gputrace_hardware::Sums;
use gputrace_trace::{Entry, TimeRange, ordered};

use crate::{Error, Estimate, Session};

/// One stream's counters over a window.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Total {
    /// From its first sample to its last, gaps included.
    pub time: TimeRange,
    /// The part of that time which has no counters.
    pub lost_ns: u64,
    /// Each counter's advance in the rest.
    pub sums: Sums,
}

/// Adds up the samples that end in `window`. Cached sums stand for whole chunks, and for a whole trace.
pub fn total(session: &Session, stream: usize, window: TimeRange) -> Result<Total, Error> {
    let this = &session.streams()[stream];
    let (trace, layout) = (&session.traces()[this.trace], &this.sampling.layout);
    let mut entries = session.report_entries(stream, TimeRange::ALL);
    let whole = entries.iter().map(|(_, time)| *time).reduce(TimeRange::hull).unwrap_or_default();
    let mut sums = Sums::zero(layout);
    if window == TimeRange::ALL {
        trace
            .summary()?
            .streams
            .get(this.index as usize)
            .into_iter()
            .for_each(|totals| sums.add(&totals.sums));
        let damage = trace.damage();
        entries.retain(|(entry, _)| damage.iter().all(|damage| damage.offset != entry.offset));
        let covered = entries.iter().fold(0u64, |sum, (_, time)| sum.saturating_add(time.ns()));
        return Ok(Total { time: whole, lost_ns: whole.ns().saturating_sub(covered), sums });
    }
    entries.retain(|(_, time)| time.touches(window));
    let columns: Vec<usize> = (0..layout.fields().len())
        .filter(|&column| layout.fields()[column].counter_bits > 0)
        .collect();
    let part = |(entry, time): &(Entry, TimeRange)| -> Result<_, Error> {
        if window.covers(*time) {
            return Ok(trace.sums(entry)?.map(|sums| (sums, *time)));
        }
        Ok(session.intervals(stream, entry, &columns)?.map(|intervals| {
            let (rows, mut sums) = (intervals.ending_in(window), Sums::zero(layout));
            intervals.add_to(&mut sums, &columns, rows.clone());
            (sums, TimeRange { start: intervals.times[rows.start], end: intervals.times[rows.end] })
        }))
    };
    let (mut covered, mut seen) = (0u64, 0u64);
    ordered(
        &entries,
        |entry| Ok::<_, Error>(part(entry)?.map(|part| (part, entry.1))),
        |part| {
            if let Some(((more, time), chunk)) = part {
                sums.add(&more);
                (covered, seen) = (
                    covered.saturating_add(time.ns()),
                    seen.saturating_add(chunk.within(window).ns()),
                );
            }
            Ok(())
        },
    )?;
    let time = whole.within(window);
    let lost_ns = time.ns().saturating_sub(seen);
    Ok(Total {
        time: TimeRange { end: time.start.saturating_add(covered).saturating_add(lost_ns), ..time },
        lost_ns,
        sums,
    })
}

/// The whole GPU's counters in each window. A sample that straddles an edge is shared by time,
/// and the bound is what that could get wrong.
pub(crate) fn prorate(
    session: &Session,
    stream: usize,
    windows: &[TimeRange],
) -> Result<Vec<Option<Estimate>>, Error> {
    let columns = session.streams()[stream].program.inputs();
    let empty = Estimate::empty(session, stream);
    let entries = session.report_entries(
        stream,
        windows.iter().copied().reduce(TimeRange::hull).unwrap_or_default(),
    );
    let parts = |(entry, time): &(Entry, TimeRange)| -> Result<Vec<_>, Error> {
        let Some(intervals) = session.intervals(stream, entry, &columns)? else {
            return Ok(Vec::new());
        };
        let part = |(index, window): (usize, &TimeRange)| {
            let mut estimate = empty.clone();
            for (row, share) in crate::attribution::touched(&intervals.times, *window) {
                estimate.add_share(&intervals, row, share, &columns);
            }
            (index, estimate)
        };
        Ok(windows
            .iter()
            .enumerate()
            .filter(|(_, window)| window.within(*time).ns() > 0)
            .map(part)
            .collect())
    };
    let mut estimates = vec![None; windows.len()];
    ordered(&entries, parts, |parts| {
        parts
            .into_iter()
            .for_each(|(index, part)| Estimate::accumulate(&mut estimates[index], Some(&part)));
        Ok(())
    })?;
    Ok(estimates)
}
