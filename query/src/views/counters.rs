//! The whole GPU's counters, cut by context or by frame, or not at all.

use std::collections::BTreeMap;

use gputrace_hardware::Sums;
use gputrace_trace::{Intervals, SpanKind, TimeRange};

use crate::statistics::percent;
use crate::totals::prorate;
use crate::{
    Cell, Error, Estimate, Filter, Metrics, Row, SampleChunk, Samples, Session, Table, Timeline,
    total,
};

const TOTAL_KEYS: &[&str] = &["device", "start_ns", "end_ns", "total_ns", "lost_ns"];

fn total_row(
    device: &str,
    time: TimeRange,
    total_ns: u64,
    lost_ns: Option<u64>,
    figures: crate::Figures,
) -> Row {
    let cells = vec![
        Cell::text(device),
        Cell::Time(time.start),
        Cell::Time(time.end),
        Cell::Duration(total_ns),
        Cell::maybe(lost_ns, Cell::Duration),
    ];
    Row { cells, figures }
}

/// A row per GPU, or one with no metrics if there is none. With a kernel in the filter, the
/// row holds only what is attributed to it.
pub fn totals(session: &Session, filter: &Filter, metrics: &Metrics) -> Result<Table, Error> {
    let mut rows = Vec::new();
    if filter.kernel.is_some() {
        let timeline = Timeline::load(session, filter)?;
        let time = timeline.kernel_times().into_iter().reduce(TimeRange::hull).unwrap_or_default();
        let mut devices: BTreeMap<String, (u64, Option<u64>, Option<Estimate>)> = BTreeMap::new();
        for kernel in timeline.kernels()? {
            let family =
                kernel.estimate.as_ref().map(|estimate| session.streams()[estimate.stream].family);
            let (ns, lost_ns, sum) = devices
                .entry(
                    family.map_or(kernel.device, |family| session.streams()[family].label.clone()),
                )
                .or_default();
            *ns = ns.saturating_add(kernel.times.total_ns);
            *lost_ns = kernel.lost_ns.map(|lost| lost.saturating_add(lost_ns.unwrap_or(0)));
            Estimate::accumulate(sum, kernel.estimate.as_ref());
        }
        rows.extend(devices.iter().map(|(device, (ns, lost_ns, sum))| {
            total_row(device, time, *ns, *lost_ns, metrics.of_estimate(sum.as_ref()))
        }));
        return Ok(Table { keys: TOTAL_KEYS, attributed: true, rows });
    }
    for (index, stream) in session.streams().iter().enumerate() {
        let total = total(session, index, filter.time)?;
        rows.push(total_row(
            &stream.label,
            total.time,
            total.time.ns(),
            Some(total.lost_ns),
            metrics.of_sums(index, &total.sums),
        ));
    }
    if rows.is_empty() {
        let time = session.time().within(filter.time);
        rows.push(total_row("", time, time.ns(), None, metrics.absent()));
    }
    Ok(Table { keys: TOTAL_KEYS, attributed: false, rows })
}

/// By stream and context: time and sums.
type Contexts = BTreeMap<(usize, Option<u32>), (u64, Sums)>;

/// A row per hardware context, and one for the idle GPU.
pub fn contexts(session: &Session, filter: &Filter, metrics: &Metrics) -> Result<Table, Error> {
    const KEYS: &[&str] = &["context", "device", "total_ns", "share_percent"];
    let layout = |stream: usize| &session.streams()[stream].sampling.layout;
    let split = |chunk: SampleChunk<'_>| {
        let (mut parts, layout) = (Contexts::new(), layout(chunk.stream));
        let Some(intervals) = &chunk.intervals else { return Ok::<_, Error>(parts) };
        let (contexts, columns) =
            (intervals.contexts(layout), metrics.by_stream[chunk.stream].program.inputs());
        for run in &chunk.runs {
            let mut row = run.start;
            for same in contexts[run.clone()].chunk_by(|a, b| a == b) {
                let (ns, sums) =
                    parts.entry((chunk.stream, same[0])).or_insert_with(|| (0, Sums::zero(layout)));
                *ns += intervals.times[row + same.len()] - intervals.times[row];
                intervals.add_to(sums, &columns, row..row + same.len());
                row += same.len();
            }
        }
        Ok(parts)
    };
    let mut all = Contexts::new();
    let extra =
        |stream| Intervals::context_columns(layout(stream)).map(Vec::from).unwrap_or_default();
    Samples::new(session, filter, metrics)?.for_each_with(extra, split, |parts| {
        for (key, (more_ns, more)) in parts {
            let (ns, sums) = all.entry(key).or_default();
            *ns = ns.saturating_add(more_ns);
            sums.add(&more);
        }
        Ok(())
    })?;
    let mut stream_ns = vec![0u64; session.streams().len()];
    all.iter().for_each(|((stream, _), (ns, _))| {
        stream_ns[*stream] = stream_ns[*stream].saturating_add(*ns)
    });
    let mut all: Vec<_> = all.into_iter().collect();
    all.sort_by_key(|((stream, _), (ns, _))| (*stream, std::cmp::Reverse(*ns)));
    let rows = all.iter().map(|&((stream, context), (ns, ref sums))| {
        let name = match context {
            Some(id) => format!("{id:#x}"),
            None if Intervals::context_columns(layout(stream)).is_some() => "idle".into(),
            None => "unknown".into(),
        };
        let share = Cell::maybe(percent(ns, stream_ns[stream]), Cell::Percent);
        Row {
            cells: vec![
                Cell::Text(name),
                Cell::text(&session.streams()[stream].label),
                Cell::Duration(ns),
                share,
            ],
            figures: metrics.of_sums(stream, sums),
        }
    });
    Ok(Table { keys: KEYS, attributed: false, rows: rows.collect() })
}

/// A row per frame and GPU, with that whole GPU's counters during the frame.
pub fn frames(timeline: &Timeline<'_>, metrics: &Metrics) -> Result<Table, Error> {
    const KEYS: &[&str] = &["frame", "start_ns", "end_ns", "total_ns", "source", "pid", "device"];
    let (session, mut rows) = (timeline.session, Vec::new());
    for trace in 0..session.traces().len() {
        let frames: Vec<_> =
            timeline.spans(SpanKind::Frame).filter(|(place, _)| place.trace == trace).collect();
        let windows: Vec<_> = frames.iter().map(|(_, span)| span.time()).collect();
        let mut gpus = Vec::new();
        for (index, stream) in
            session.streams().iter().enumerate().filter(|(_, stream)| stream.trace == trace)
        {
            gpus.push((stream.label.as_str(), prorate(session, index, &windows)?));
        }
        if gpus.is_empty() {
            gpus.push(("", vec![None; windows.len()]));
        }
        for (index, (place, span)) in frames.into_iter().enumerate() {
            rows.extend(gpus.iter().map(|(device, estimates)| Row {
                cells: vec![
                    Cell::Count(span.value),
                    Cell::Time(span.start_ns),
                    Cell::Time(span.time().end),
                    Cell::Duration(span.duration_ns),
                    Cell::text(&*place.site.detail),
                    Cell::Count(place.site.pid.into()),
                    Cell::text(*device),
                ],
                figures: metrics.of_estimate(estimates[index].as_ref()),
            }));
        }
    }
    Ok(Table { keys: KEYS, attributed: true, rows })
}
