use std::path::PathBuf;

use anyhow::{Result, bail};
use gputrace_convert::rows::{self, Formatter};
use gputrace_convert::words;
use gputrace_hardware::Metric;
use gputrace_query::{Cell, Diff, DiffRow, Figures, Kernel, Metrics, Row, Session, Timeline};
use serde_json::{Map, Value, json};

use crate::grid::{self, Column};
use crate::options::{Filters, MetricChoice};
use crate::terminal::{print, print_json, say};
use crate::{Status, input, progress};

/// Compare the kernels of two traces, telling change from noise
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gputrace diff before.gputrace after.gputrace --fail-above 5%")]
pub struct Args {
    before: PathBuf,
    after: PathBuf,
    /// Exit with 1 if a kernel's launches are slower by more than this, and beyond their noise
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_above: Option<f64>,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    metrics: MetricChoice,
    /// CSV has the times; JSON has the metrics too
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

const KEYS: &[&str] = &[
    "kernel",
    "change",
    "change_percent",
    "noise_percent",
    "before_ns",
    "after_ns",
    "before_launches",
    "after_launches",
];

fn percent(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .ok_or_else(|| "expected a percentage such as 5%".into())
}

/// One trace's side of the comparison.
struct Side {
    session: Session,
    kernels: Vec<Kernel>,
    metrics: Metrics,
}

impl Side {
    fn read(path: &PathBuf, args: &Args) -> Result<Self> {
        let session = Session::open([path])?;
        let filter = args.filters.resolve(&session)?;
        let kernels = progress::during("reading", session.traces(), || {
            Timeline::load(&session, &filter)?.kernels()
        })?;
        let metrics = args.metrics.resolve(
            &session,
            if args.format == Format::Table { Metrics::headline } else { Metrics::all },
        )?;
        Ok(Self { session, kernels, metrics })
    }
}

/// A metric of one kernel in both runs, each with its bound. Counts are per launch.
struct Pair<'a> {
    metric: &'a Metric,
    sides: [(f64, f64); 2],
}

impl Pair<'_> {
    fn differs(&self) -> bool {
        let [(before, a), (after, b)] = self.sides;
        (after - before).abs() > a + b + 0.01 * before.abs()
    }
}

fn metric_pairs<'a>(row: &DiffRow<'_>, [before, after]: &'a [Side; 2]) -> Vec<Pair<'a>> {
    let (Some(old), Some(new)) = (row.before, row.after) else { return Vec::new() };
    let figures: [Figures; 2] = [old.figures(&before.metrics), new.figures(&after.metrics)];
    let pair = |(column, metric): (usize, &'a Metric)| {
        let name = gputrace_hardware::canonical_name(&metric.symbol);
        let other = after
            .metrics
            .columns()
            .iter()
            .position(|other| gputrace_hardware::canonical_name(&other.symbol) == name)?;
        let side = |figures: &Figures, column: usize, kernel: &Kernel| {
            let launches = if metric.is_ratio() { 1.0 } else { kernel.times.count as f64 };
            Some((figures.values[column]?.as_f64() / launches, figures.bounds[column]? / launches))
        };
        Some(Pair {
            metric,
            sides: [side(&figures[0], column, old)?, side(&figures[1], other, new)?],
        })
    };
    before.metrics.columns().iter().enumerate().filter_map(pair).collect()
}

fn cells(row: &DiffRow<'_>) -> Vec<Cell> {
    let mut cells = vec![Cell::text(row.name()), Cell::text(row.change.name())];
    cells.extend(
        [row.percent, row.noise_percent].map(|percent| Cell::maybe(percent, Cell::Percent)),
    );
    cells.extend(row.launch_ns.map(|ns| Cell::maybe(ns, Cell::Duration)));
    cells.extend(
        [row.before, row.after]
            .map(|kernel| Cell::maybe(kernel, |kernel| Cell::Count(kernel.times.count))),
    );
    cells
}

fn as_json(diff: &Diff<'_>, sides: &[Side; 2]) -> Value {
    let row = |row: &DiffRow<'_>| {
        let metric = |pair: Pair<'_>| {
            (
                pair.metric.symbol.clone(),
                json!({"before": pair.sides[0].0, "after": pair.sides[1].0, "differs": pair.differs()}),
            )
        };
        let [before_launches, after_launches] =
            [row.before, row.after].map(|kernel| kernel.map(|kernel| kernel.times.count));
        json!({
            "kernel": row.name(), "change": row.change.name(), "change_percent": row.percent, "noise_percent": row.noise_percent,
            "before_ns": row.launch_ns[0], "after_ns": row.launch_ns[1], "before_launches": before_launches, "after_launches": after_launches,
            "metrics": metric_pairs(row, sides).into_iter().map(metric).collect::<Map<_, _>>(),
        })
    };
    json!({"rows": diff.0.iter().map(row).collect::<Vec<_>>()})
}

fn as_text(diff: &Diff<'_>, sides: &[Side; 2]) -> String {
    let column = |heading, cell: &dyn Fn(&DiffRow<'_>) -> Option<String>| {
        Column::right(heading, diff.0.iter().map(|row| cell(row).unwrap_or("-".into())))
    };
    let launches = |row: &DiffRow<'_>| match [row.before, row.after]
        .map(|kernel| words::count(kernel.map_or(0, |kernel| kernel.times.count)))
    {
        [before, after] if before == after => Some(before),
        [before, after] => Some(format!("{before} > {after}")),
    };
    let columns = [
        column("Launches", &launches),
        column("Before", &|row| row.launch_ns[0].map(words::duration)),
        column("After", &|row| row.launch_ns[1].map(words::duration)),
        column("Change", &|row| Some(format!("{:+.1}%", row.percent?))),
        column("Noise", &|row| Some(format!("±{:.1}%", row.noise_percent?))),
        Column::left("", diff.0.iter().map(|row| row.change.name().into())),
    ];
    let times =
        grid::fitted(&Column::left("Kernel", diff.0.iter().map(|row| row.name().into())), &columns);
    let changed: Vec<_> = diff
        .0
        .iter()
        .flat_map(|row| {
            metric_pairs(row, sides).into_iter().filter(Pair::differs).map(move |pair| (row, pair))
        })
        .collect();
    if changed.is_empty() {
        return times;
    }
    let side = |heading, side: usize| {
        Column::right(
            heading,
            changed.iter().map(|(_, pair)| words::metric(pair.metric, pair.sides[side].0)),
        )
    };
    let columns = [
        Column::left(
            "Metric that changed",
            changed.iter().map(|(_, pair)| pair.metric.symbol.clone()),
        ),
        side("Before", 0),
        side("After", 1),
    ];
    format!(
        "{times}\n\n{}",
        grid::fitted(
            &Column::left("Kernel", changed.iter().map(|(row, _)| row.name().into())),
            &columns
        )
    )
}

pub fn run(args: &Args) -> Result<Status> {
    let sides = [Side::read(&args.before, args)?, Side::read(&args.after, args)?];
    // A gate that passes on an empty trace would hide a broken benchmark.
    if let Some(empty) = sides.iter().find(|side| side.kernels.is_empty()) {
        bail!("{} has no kernel launches to compare", empty.session.traces()[0].path().display());
    }
    let diff = Diff::new(&sides[0].kernels, &sides[1].kernels);
    let printed = match args.format {
        Format::Table => print(as_text(&diff, &sides)),
        Format::Json => print_json(&as_json(&diff, &sides)),
        Format::Csv => {
            let formatter = Formatter::new(rows::Format::Csv, KEYS, &[], false);
            let rows: Vec<_> = diff
                .0
                .iter()
                .map(|row| Row { cells: cells(row), figures: Figures::default() })
                .collect();
            formatter.start(std::io::stdout()).write(&formatter.rows(&rows))
        }
    };
    let damaged = sides
        .each_ref()
        .map(|side| input::conclude(side.session.traces()))
        .contains(&Status::DAMAGED);
    let slower: Vec<_> = args
        .fail_above
        .iter()
        .flat_map(|&limit| diff.regressions(limit))
        .map(DiffRow::name)
        .collect();
    if !slower.is_empty() {
        say(format!(
            "slower by more than {}%: {}",
            args.fail_above.unwrap_or_default(),
            slower.join(", ")
        ));
        return Ok(Status::FAILED);
    }
    printed?;
    Ok(if damaged { Status::DAMAGED } else { Status::DONE })
}
