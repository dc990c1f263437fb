//! What the program's threads did.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use gputrace_trace::{Span, SpanKind, TimeRange, ordered};

use super::{by_total, time_cells};
use crate::attribution::Attribution;
use crate::{Cell, Error, Estimate, Metrics, Row, Table, Timeline, Times};

/// A row per API function.
pub fn calls(timeline: &Timeline<'_>) -> Table {
    const KEYS: &[&str] =
        &["name", "calls", "total_ns", "mean_ns", "min_ns", "median_ns", "p99_ns", "max_ns"];
    let mut groups: BTreeMap<&str, Vec<u64>> = BTreeMap::new();
    for span in timeline.spans.iter().filter(|span| timeline.wants(span) && !span.shared_call) {
        let site = &timeline.place(span).site;
        match span.call {
            Some(call) if !site.call.is_empty() => {
                groups.entry(&site.call).or_default().push(call.ns())
            }
            None if site.kind == SpanKind::Call => {
                groups.entry(&site.name).or_default().push(span.duration_ns)
            }
            _ => {}
        }
    }
    let rows = by_total(groups.into_iter().map(|(name, durations)| (name, durations, ())))
        .into_iter()
        .map(|(name, times, ())| {
            let cells = [Cell::text(name), Cell::Count(times.count)]
                .into_iter()
                .chain(time_cells(&times))
                .collect();
            Row { cells, figures: Default::default() }
        });
    Table { keys: KEYS, attributed: false, rows: rows.collect() }
}

/// A trace, a process and a thread.
type Thread = (usize, u32, u32);
type ByThread = BTreeMap<Thread, Vec<TimeRange>>;

/// A row per named range, with the kernels that its thread enqueued inside it.
pub fn ranges(timeline: &Timeline<'_>, metrics: &Metrics) -> Result<Table, Error> {
    #[rustfmt::skip]
    const KEYS: &[&str] = &[
        "name", "domain", "count", "total_ns", "mean_ns", "min_ns", "median_ns", "p99_ns", "max_ns",
        "launches", "kernel_ns", "kernels",
    ];
    let attribution = Attribution::fit(timeline)?;
    let mut enqueued: HashMap<Thread, Vec<(u64, &Span)>> = HashMap::new();
    for (place, span) in timeline.valid_spans(SpanKind::Kernel) {
        let when = span.call.map_or(span.start_ns, |call| call.start);
        enqueued
            .entry((place.trace, place.site.pid, place.site.tid))
            .or_default()
            .push((when, span));
    }
    enqueued.values_mut().for_each(|launches| launches.sort_by_key(|(when, _)| *when));
    let mut groups: BTreeMap<_, (Vec<u64>, ByThread)> = BTreeMap::new();
    for (place, span) in timeline.spans(SpanKind::Range) {
        let (durations, threads) =
            groups.entry((&*place.site.name, &*place.site.detail)).or_default();
        durations.push(span.duration_ns);
        threads.entry((place.trace, place.site.pid, place.site.tid)).or_default().push(span.time());
    }
    let mut rows = Vec::new();
    for ((name, domain), times, threads) in
        by_total(groups.into_iter().map(|(key, (durations, threads))| (key, durations, threads)))
    {
        let mut inside: Vec<&Span> = Vec::new();
        for (thread, ranges) in threads {
            let launches = enqueued.get(&thread).map_or(&[][..], Vec::as_slice);
            for range in TimeRange::union(ranges) {
                let from = &launches[launches.partition_point(|(when, _)| *when < range.start)..];
                inside.extend(
                    from.iter().take_while(|(when, _)| *when <= range.end).map(|(_, span)| *span),
                );
            }
        }
        inside.sort_by_key(|span| span.start_ns);
        let kernel_times = Times::of(inside.iter().map(|span| span.duration_ns));
        let names: BTreeSet<&str> =
            inside.iter().map(|span| timeline.selection.name(&timeline.place(span).site)).collect();
        let mut cells = vec![Cell::text(name), Cell::text(domain), Cell::Count(times.count)];
        cells.extend(time_cells(&times));
        cells.extend([
            Cell::Count(kernel_times.count),
            Cell::Duration(kernel_times.total_ns),
            Cell::text(Vec::from_iter(names).join("; ")),
        ]);
        rows.push(Row {
            cells,
            figures: metrics.of_estimate(sum_of(timeline, &attribution, &inside)?.as_ref()),
        });
    }
    Ok(Table { keys: KEYS, attributed: true, rows })
}

/// The counters of some launches together, unless they ran on GPUs that count differently.
fn sum_of(
    timeline: &Timeline<'_>,
    attribution: &Attribution<'_>,
    launches: &[&Span],
) -> Result<Option<Estimate>, Error> {
    let family = |span: &&Span| {
        timeline.place(span).stream.map(|stream| timeline.session.streams()[stream].family)
    };
    let mut sum = None;
    if launches.iter().filter_map(family).collect::<BTreeSet<_>>().len() == 1 {
        ordered(
            &Vec::from_iter(launches.chunks(4096)),
            |part| attribution.of_launches(part),
            |estimates| {
                estimates
                    .iter()
                    .for_each(|estimate| Estimate::accumulate(&mut sum, estimate.as_ref()));
                Ok(())
            },
        )?;
    }
    Ok(sum)
}
