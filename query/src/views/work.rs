//! Work that ran on a device.

use std::collections::BTreeMap;

use gputrace_trace::{Span, SpanKind, ordered};

use super::{by_total, time_cells};
use crate::attribution::Attribution;
use crate::roofline::Assumptions;
use crate::verdict::Assessor;
use crate::{Cell, Error, Kernel, Metrics, Row, Session, Table, Timeline};

/// A row per kernel, with its verdict and its place on the roofline.
pub fn kernels(
    session: &Session,
    kernels: &[Kernel],
    metrics: &Metrics,
    assumptions: &Assumptions,
) -> Table {
    #[rustfmt::skip]
    const KEYS: &[&str] = &[
        "kernel", "launches", "total_ns", "mean_ns", "min_ns", "median_ns", "p99_ns", "max_ns", "share_percent",
        "device", "invalid_launches", "lost_ns", "verdict", "because", "advice",
        "gflops", "flops_source", "memory_gb_s", "flops_per_byte",
    ];
    let assessor = Assessor::new(session, assumptions);
    let row = |kernel: &Kernel| {
        let assessment = assessor.assess(kernel);
        let (verdict, point) = (assessment.verdict, assessment.point);
        let mut cells = vec![Cell::Text(kernel.name.clone()), Cell::Count(kernel.times.count)];
        cells.extend(time_cells(&kernel.times));
        cells.extend([
            Cell::maybe(kernel.share, Cell::Percent),
            Cell::text(&kernel.device),
            Cell::Count(kernel.invalid),
            Cell::maybe(kernel.lost_ns, Cell::Duration),
            Cell::text(verdict.limit.name()),
            Cell::text(verdict.because),
            Cell::text(verdict.advice),
            Cell::maybe(point.and_then(|point| point.gflops()), Cell::Number),
            Cell::maybe(point.and_then(|point| point.flops), |(_, source)| {
                Cell::text(source.name())
            }),
            Cell::maybe(point.and_then(|point| point.gb_s()), Cell::Number),
            Cell::maybe(point.and_then(|point| point.intensity()), Cell::Number),
        ]);
        Row { cells, figures: kernel.figures(metrics) }
    };
    Table { keys: KEYS, attributed: true, rows: kernels.iter().map(row).collect() }
}

/// The keys of the tables that [`launches`] gives.
#[rustfmt::skip]
pub const LAUNCH_KEYS: &[&str] = &[
    "kernel", "start_ns", "end_ns", "duration_ns", "enqueued_ns", "device", "host", "rank", "pid", "tid", "queue",
    "global_size", "local_size", "invalid",
];

/// A row per launch, in order of start. `map` runs in parallel on parts of the table, and
/// `consume` on its results in order.
pub fn launches<T: Send, E: From<Error> + Send>(
    timeline: &Timeline<'_>,
    metrics: &Metrics,
    map: impl Fn(Table) -> Result<T, E> + Sync,
    consume: impl FnMut(T) -> Result<(), E> + Send,
) -> Result<(), E> {
    let attribution = Attribution::fit(timeline)?;
    let size =
        |[x, y, z]: [u64; 3]| if x == 0 { Cell::Null } else { Cell::Text(format!("{x}x{y}x{z}")) };
    let part = |spans: &&[&Span]| {
        let row = |(span, estimate): (&&Span, Option<_>)| {
            let place = timeline.place(span);
            let (site, header) = (&place.site, timeline.session.traces()[place.trace].header());
            let timed = |ns: u64| (!span.invalid).then_some(ns);
            let cells = vec![
                Cell::Text(timeline.selection.name(site).into()),
                Cell::maybe(timed(span.start_ns), Cell::Time),
                Cell::maybe(timed(span.time().end), Cell::Time),
                Cell::maybe(timed(span.duration_ns), Cell::Duration),
                Cell::maybe(span.call, |call| Cell::Time(call.start)),
                Cell::maybe(site.device.as_ref(), |device| Cell::text(&device.name)),
                Cell::text(&header.host),
                Cell::maybe(header.rank.map(u64::from), Cell::Count),
                Cell::Count(site.pid.into()),
                Cell::Count(site.tid.into()),
                Cell::Count(site.queue.into()),
                size(site.global_size),
                size(site.local_size),
                Cell::Flag(span.invalid),
            ];
            Row { cells, figures: metrics.of_estimate(estimate.as_ref()) }
        };
        let rows = spans.iter().zip(attribution.of_launches(spans)?).map(row).collect();
        map(Table { keys: LAUNCH_KEYS, attributed: true, rows })
    };
    let spans: Vec<&Span> = timeline.spans(SpanKind::Kernel).map(|(_, span)| span).collect();
    ordered(&Vec::from_iter(spans.chunks(1024)), part, consume)
}

/// A row per kind and direction of transfer.
pub fn transfers(timeline: &Timeline<'_>) -> Table {
    const KEYS: &[&str] = &[
        "name",
        "direction",
        "transfers",
        "bytes",
        "gb_s",
        "total_ns",
        "mean_ns",
        "min_ns",
        "median_ns",
        "p99_ns",
        "max_ns",
    ];
    let mut groups: BTreeMap<_, (Vec<u64>, u64)> = BTreeMap::new();
    for (place, span) in timeline.valid_spans(SpanKind::Transfer) {
        let (durations, bytes) =
            groups.entry((&*place.site.name, &*place.site.detail)).or_default();
        durations.push(span.duration_ns);
        *bytes = bytes.saturating_add(span.value);
    }
    let groups =
        by_total(groups.into_iter().map(|(key, (durations, bytes))| (key, durations, bytes)));
    let rows = groups.into_iter().map(|((name, direction), times, bytes)| {
        // Mapping memory need not move it.
        let moves = bytes > 0 && times.total_ns > 0 && !name.starts_with("map");
        let mut cells = vec![Cell::text(name), Cell::text(direction), Cell::Count(times.count)];
        cells.push(Cell::maybe((bytes > 0).then_some(bytes), Cell::Bytes));
        cells.push(Cell::maybe(moves.then(|| bytes as f64 / times.total_ns as f64), Cell::Number));
        cells.extend(time_cells(&times));
        Row { cells, figures: Default::default() }
    });
    Table { keys: KEYS, attributed: false, rows: rows.collect() }
}
