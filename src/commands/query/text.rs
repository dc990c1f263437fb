//! Query results for people.

use std::collections::HashMap;

use anyhow::Result;
use gputrace_convert::words::{self, printable};
use gputrace_hardware::Metric;
use gputrace_query::names::abbreviate;
use gputrace_query::{
    Basis, Cell, Figures, Metrics, Overview, Row, SampleChunk, Samples, Session, Table, Timeline,
    Times, verdict, views,
};
use gputrace_trace::{SpanKind, TimeRange};

use super::By;
use crate::grid::{self, Column, pad};
use crate::terminal::{print, wrap};

/// Kernels past this many get no verdict in a table.
const VERDICTS: usize = 10;
const TIMES: [(&str, &str); 6] = [
    ("total_ns", "Total"),
    ("mean_ns", "Mean"),
    ("min_ns", "Min"),
    ("median_ns", "Median"),
    ("p99_ns", "p99"),
    ("max_ns", "Max"),
];

fn shown(cell: &Cell, origin_ns: u64) -> String {
    match *cell {
        Cell::Null => "-".into(),
        Cell::Text(ref text) => text.clone(),
        Cell::Count(count) => words::count(count),
        Cell::Duration(ns) => words::duration(ns),
        Cell::Time(ns) => format!("{:.6} s", ns.saturating_sub(origin_ns) as f64 / 1e9),
        Cell::Bytes(bytes) => words::bytes(bytes as f64),
        Cell::Percent(percent) => format!("{percent:.1}%"),
        Cell::Number(number) => words::number(number),
        Cell::Flag(flag) => flag.to_string(),
    }
}

/// A figure's value and its bound.
fn figure(metric: &Metric, figures: &Figures, column: usize) -> (String, String) {
    let Some(value) = figures.values[column].map(|value| value.as_f64()) else {
        return ("-".into(), String::new());
    };
    let bound = figures
        .bounds
        .get(column)
        .copied()
        .flatten()
        .map(|bound| words::bound(metric, value, bound));
    (words::metric(metric, value), bound.unwrap_or_default())
}

fn joined((value, bound): (String, String)) -> String {
    if bound.is_empty() { value } else { format!("{value} {bound}") }
}

struct Page<'a> {
    table: &'a Table,
    metrics: &'a Metrics,
    origin_ns: u64,
}

impl<'a> Page<'a> {
    fn new(session: &Session, table: &'a Table, metrics: &'a Metrics) -> Self {
        Self { table, metrics, origin_ns: session.time().start }
    }

    fn cell(&self, row: &Row, key: &str) -> String {
        shown(self.table.cell(row, key), self.origin_ns)
    }

    fn column(&self, (key, heading): (&str, &str)) -> Column {
        let cells = self.table.rows.iter().map(|row| self.cell(row, key));
        match self.table.rows.iter().any(|row| matches!(self.table.cell(row, key), Cell::Text(_))) {
            true => Column::left(heading, cells).shortened(40),
            false => Column::right(heading, cells),
        }
    }

    fn names(&self, key: &str, heading: &str) -> Column {
        Column::left(heading, self.table.rows.iter().map(|row| self.cell(row, key)))
    }

    /// Whether rows differ in a cell, so that it is worth a column.
    fn varies(&self, key: &str) -> bool {
        self.table
            .rows
            .windows(2)
            .any(|two| self.table.cell(&two[0], key) != self.table.cell(&two[1], key))
    }

    fn metric_columns(&self) -> Vec<Column> {
        let has_any = self.table.rows.iter().any(|row| {
            row.figures.basis.is_some() || row.figures.values.iter().any(Option::is_some)
        });
        let column = |(index, metric): (usize, &Metric)| {
            Column::right(
                &metric.symbol,
                self.table.rows.iter().map(|row| joined(figure(metric, &row.figures, index))),
            )
        };
        self.metrics.columns().iter().enumerate().filter(|_| has_any).map(column).collect()
    }

    /// One row's metrics, down the page.
    fn metric_list(&self, figures: &Figures) -> String {
        let (values, bounds): (Vec<_>, Vec<_>) = self
            .metrics
            .columns()
            .iter()
            .enumerate()
            .map(|(index, metric)| figure(metric, figures, index))
            .unzip();
        let symbols =
            Column::left("", self.metrics.columns().iter().map(|metric| metric.symbol.clone()));
        grid::plain(&[symbols.shortened(56), Column::right("", values), Column::left("", bounds)])
    }

    fn grid(&self, (key, heading): (&str, &str), columns: &[(&str, &str)]) -> String {
        let columns = columns
            .iter()
            .filter(|(key, _)| !["device", "source", "pid"].contains(key) || self.varies(key));
        grid::fitted(
            &self.names(key, heading),
            &Vec::from_iter(
                columns.map(|&column| self.column(column)).chain(self.metric_columns()),
            ),
        )
    }
}

fn overview(overview: &Overview) -> String {
    let part = |name, ns: u64| {
        format!(
            "{name} {} ({:.1}%)",
            words::duration(ns),
            100.0 * ns as f64 / overview.elapsed_ns.max(1) as f64
        )
    };
    let parts = [
        part("kernels", overview.kernel_ns),
        part("transfers", overview.transfer_ns),
        part("idle", overview.idle_ns),
    ];
    let mut lines = vec![wrap(
        "",
        2,
        &format!("{}: {}", words::duration(overview.elapsed_ns), parts.join(", ")),
    )];
    lines.extend(verdict::of_run(overview).map(|verdict| wrap("Run: ", 2, &verdict.to_string())));
    lines.join("\n")
}

fn basis_note(basis: Basis) -> &'static str {
    match basis {
        Basis::Measured => "Counters, measured in samples that the kernel had to itself:",
        Basis::Estimated => "Counters, estimated from samples shared with other work or idle time:",
        Basis::Inseparable => {
            "No counters: the samples cannot tell this kernel from its neighbours."
        }
    }
}

pub fn kernels(
    session: &Session,
    run: Option<&Overview>,
    table: &Table,
    metrics: &Metrics,
) -> String {
    let (page, mut parts) = (Page::new(session, table, metrics), Vec::from_iter(run.map(overview)));
    if table.rows.is_empty() {
        parts.push("No kernel launches.".into());
        return parts.join("\n\n");
    }
    let names = page.names("kernel", "Kernel");
    let devices = page.varies("device").then_some(("device", "Device"));
    let first = [("launches", "Launches"), ("share_percent", "Share"), TIMES[0], TIMES[1]]
        .into_iter()
        .chain(devices);
    let columns = |keys: &mut dyn Iterator<Item = (&str, &str)>| {
        Vec::from_iter(keys.map(|key| page.column(key)))
    };
    parts.push(grid::fitted(&names, &columns(&mut first.into_iter())));
    parts.push(grid::fitted(&names, &columns(&mut TIMES[2..].iter().copied())));
    match (&table.rows[..], run) {
        ([Row { figures, .. }], None) => parts.extend(figures.basis.map(|basis| match basis {
            Basis::Inseparable => basis_note(basis).into(),
            _ => format!("{}\n{}", basis_note(basis), page.metric_list(figures)),
        })),
        _ if page.metric_columns().is_empty() => {}
        _ => {
            let bases = Column::left(
                "Basis",
                table.rows.iter().map(|row| row.figures.basis.map_or("-", Basis::name).into()),
            );
            parts.push(grid::fitted(&names, &[page.metric_columns(), vec![bases]].concat()));
        }
    }
    let full: Vec<String> = table.rows.iter().map(|row| page.cell(row, "kernel")).collect();
    let (mut verdicts, mut uncounted) = (Vec::new(), 0);
    for (row, name) in table
        .rows
        .iter()
        .zip(abbreviate(&Vec::from_iter(full.iter().map(String::as_str)), 60))
        .take(VERDICTS)
    {
        let cell = |key| page.cell(row, key);
        if *table.cell(row, "lost_ns") == Cell::Null
            && cell("verdict") == verdict::Limit::Unknown.name()
        {
            uncounted += 1;
            continue;
        }
        verdicts.push(wrap(
            "",
            2,
            &format!("{name}: {}: {}. {}", cell("verdict"), cell("because"), cell("advice")),
        ));
        if *table.cell(row, "gflops") != Cell::Null {
            let place = format!(
                "{} GFLOP/s ({}) at {} FLOP/byte, {} GB/s.",
                cell("gflops"),
                cell("flops_source"),
                cell("flops_per_byte"),
                cell("memory_gb_s")
            );
            verdicts.push(wrap("  ", 2, &place));
        }
    }
    verdicts.extend(
        (uncounted > 0)
            .then(|| "Kernels that did not run on a recorded Intel GPU have times alone.".into()),
    );
    verdicts.extend(
        (table.rows.len() > VERDICTS)
            .then(|| "For the other kernels' verdicts, use --kernel NAME.".into()),
    );
    parts.push(verdicts.join("\n"));
    parts.join("\n\n")
}

pub fn frames(
    session: &Session,
    table: &Table,
    metrics: &Metrics,
    times: &Times,
    worst: &[(u64, u64)],
) -> String {
    if table.rows.is_empty() {
        return "No frames. They come from Vulkan presents, GLX and EGL swaps, and ITT frames."
            .into();
    }
    let columns = [
        ("start_ns", "Start"),
        ("total_ns", "Time"),
        ("source", "Source"),
        ("pid", "Pid"),
        ("device", "Device"),
    ];
    let worst: Vec<_> =
        worst.iter().map(|&(frame, ns)| format!("#{frame} {}", words::duration(ns))).collect();
    let [median, p99] = [times.median_ns, times.p99_ns].map(words::duration);
    let summary =
        format!("{}: median {median}, p99 {p99}", words::counted(times.count, "frame", "frames"));
    format!(
        "{}\n\n{summary}\n{}",
        Page::new(session, table, metrics).grid(("frame", "Frame"), &columns),
        wrap("Worst: ", 2, &worst.join(", "))
    )
}

pub fn simple(session: &Session, by: By, table: &Table, metrics: &Metrics) -> String {
    let page = Page::new(session, table, metrics);
    match (by, &table.rows[..]) {
        (By::Transfer, []) => "No transfers.".into(),
        (By::Call, []) => "No calls.".into(),
        (By::Range, []) => "No ranges. Programs mark them with ITT tasks.".into(),
        (_, []) => "No counters.".into(),
        (By::Transfer, _) => page.grid(
            ("name", "Transfer"),
            &[
                ("direction", "Direction"),
                ("transfers", "Count"),
                ("bytes", "Bytes"),
                TIMES[0],
                ("gb_s", "GB/s"),
            ],
        ),
        (By::Call, _) => {
            page.grid(("name", "Call"), &[("calls", "Calls"), TIMES[0], TIMES[1], TIMES[5]])
        }
        (By::Context, _) => page.grid(
            ("context", "Context"),
            &[("device", "Device"), TIMES[0], ("share_percent", "Share")],
        ),
        (By::Range, _) => page.grid(
            ("name", "Range"),
            &[
                ("count", "Count"),
                TIMES[0],
                TIMES[1],
                ("launches", "Launches"),
                ("kernel_ns", "In kernels"),
                ("kernels", "Kernels"),
            ],
        ),
        (_, [row]) if row.figures.values.iter().all(Option::is_none) => {
            format!("{}, with no counters.", page.cell(row, "total_ns"))
        }
        (_, [row]) => {
            let heading = format!(
                "{}: {}, of which {} lost",
                page.cell(row, "device"),
                page.cell(row, "total_ns"),
                page.cell(row, "lost_ns")
            );
            format!("{}\n\n{}", printable(&heading), page.metric_list(&row.figures))
        }
        _ => page.grid(("device", "Device"), &[TIMES[0], ("lost_ns", "Lost")]),
    }
}

/// A table whose rows are printed as they come, so its widths are fixed beforehand.
struct Stream(Vec<usize>);

impl Stream {
    /// The first column is aligned left.
    fn start(leading: &[(&str, usize)], metrics: &[Metric], least: usize) -> Result<Self> {
        let columns = leading
            .iter()
            .copied()
            .chain(metrics.iter().map(|metric| (metric.symbol.as_str(), least)));
        let (headings, widths): (Vec<_>, _) =
            columns.map(|(heading, width)| (heading.to_owned(), width.max(heading.len()))).unzip();
        let stream = Self(widths);
        print(stream.line(headings))?;
        Ok(stream)
    }

    fn line(&self, cells: impl IntoIterator<Item = String>) -> String {
        let cells = cells
            .into_iter()
            .zip(&self.0)
            .enumerate()
            .map(|(index, (cell, &width))| pad(&printable(&cell), width, index == 0));
        cells.collect::<Vec<_>>().join(" ")
    }

    fn print(lines: Vec<String>) -> Result<()> {
        Ok(if lines.is_empty() { Ok(()) } else { print(lines.join("\n")) }?)
    }
}

pub fn launches(timeline: &Timeline<'_>, metrics: &Metrics) -> Result<()> {
    let names: Vec<&str> = timeline
        .spans(SpanKind::Kernel)
        .map(|(place, _)| timeline.selection().name(&place.site))
        .collect();
    if names.is_empty() {
        return Ok(print("No kernel launches.")?);
    }
    let names = Vec::from_iter(std::collections::BTreeSet::from_iter(names));
    let width = crate::terminal::width() - if metrics.columns().is_empty() { 22 } else { 64 };
    let width = width.min(names.iter().map(|name| name.len()).max().unwrap_or(0)).max(12);
    let short: HashMap<&str, String> =
        names.iter().copied().zip(abbreviate(&names, width)).collect();
    let stream =
        Stream::start(&[("Kernel", width), ("Start", 12), ("Time", 8)], metrics.columns(), 11)?;
    let lines = |table: Table| {
        let page = Page::new(timeline.session(), &table, metrics);
        let line = |row: &Row| {
            let cells = [
                short[page.cell(row, "kernel").as_str()].clone(),
                page.cell(row, "start_ns"),
                page.cell(row, "duration_ns"),
            ];
            stream.line(
                cells.into_iter().chain(
                    metrics
                        .columns()
                        .iter()
                        .enumerate()
                        .map(|(index, metric)| joined(figure(metric, &row.figures, index))),
                ),
            )
        };
        anyhow::Ok(table.rows.iter().map(line).collect())
    };
    views::launches(timeline, metrics, lines, Stream::print)
}

/// With `fit`, metrics that would pass the edge are left out.
pub fn samples(
    session: &Session,
    samples: &Samples<'_>,
    metrics: &Metrics,
    fit: bool,
) -> Result<()> {
    if session.streams().is_empty() {
        return Ok(print("No counters.")?);
    }
    let several = session.streams().len() > 1;
    let leading = &[("Start", 12), ("Time", 8), ("Device", 12)][..2 + usize::from(several)];
    let mut room =
        crate::terminal::width().checked_sub(leading.iter().map(|(_, width)| width + 1).sum());
    let fits = |metric: &&Metric| {
        room = room.and_then(|room| room.checked_sub(metric.symbol.len().max(8) + 1));
        !fit || room.is_some()
    };
    let columns = &metrics.columns()[..metrics.columns().iter().take_while(fits).count()];
    let (stream, origin_ns) = (Stream::start(leading, columns, 8)?, session.time().start);
    let lines = |chunk: SampleChunk<'_>| {
        let line = |time: TimeRange, values: &mut dyn Iterator<Item = String>| {
            let device = several.then(|| session.streams()[chunk.stream].label.clone());
            stream.line(
                [shown(&Cell::Time(time.start), origin_ns), words::duration(time.ns())]
                    .into_iter()
                    .chain(device)
                    .chain(values),
            )
        };
        let mut lines =
            Vec::from_iter(chunk.gap.map(|gap| line(gap, &mut std::iter::once("gap".into()))));
        chunk.for_each_batch(1, |batch| {
            lines.extend(batch.rows().map(|(row, time)| {
                let values = columns.iter().zip(batch.columns);
                line(
                    time,
                    &mut values.map(|(metric, column)| {
                        column
                            .get(row)
                            .map_or("-".into(), |value| words::metric(metric, value.as_f64()))
                    }),
                )
            }));
        });
        anyhow::Ok(lines)
    };
    samples.for_each(lines, Stream::print)
}
