mod text;

use std::io::{IsTerminal, stdout};
use std::path::PathBuf;

use anyhow::Result;
use gputrace_convert::rows::{self, Formatter};
use gputrace_query::{Filter, Metrics, Samples, Session, Table, Timeline, Times, verdict, views};
use gputrace_trace::SpanKind;
use serde_json::{Map, Value, json};

use crate::options::{Filters, MetricChoice, RoofOptions};
use crate::{Status, input, progress};

/// Summarise a trace: by kernel, launch, sample and more
#[derive(clap::Args)]
#[command(after_help = "Example:
  gputrace query
  gputrace query --kernel VectorAdd
  gputrace query --by sample --metrics EuActive,EuStall --from 10ms --to 20ms --format csv")]
pub struct Args {
    /// Traces to read and merge [default: the newest in this folder]
    files: Vec<PathBuf>,
    /// What a row stands for [default: kernel, or total if there are no launches]
    #[arg(long, value_enum, ignore_case = true)]
    by: Option<By>,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    metrics: MetricChoice,
    /// A table shows the main metrics; CSV and JSON have all, at full precision
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
    #[command(flatten)]
    roofs: RoofOptions,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum By {
    Kernel,
    Launch,
    Transfer,
    Call,
    Total,
    Sample,
    Context,
    Range,
    Frame,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

struct Query<'a> {
    args: &'a Args,
    session: &'a Session,
    filter: Filter,
    by: By,
    /// `None` for a table.
    format: Option<rows::Format>,
}

impl Query<'_> {
    /// A table shows every metric only where it has room.
    fn metrics(&self, single_row: bool) -> Result<Metrics> {
        let default = match self.by {
            By::Transfer | By::Call => return Ok(Metrics::among(self.session, &[""; 0])),
            _ if self.format.is_some() || single_row => Metrics::all,
            By::Kernel | By::Launch | By::Range => |session: &Session| {
                Metrics::among(session, &["EuActive", "EuStall", "EuThreadOccupancy"])
            },
            _ => Metrics::headline,
        };
        self.args.metrics.resolve(self.session, default)
    }

    fn extra(&self, mut members: Map<String, Value>) -> Map<String, Value> {
        members.insert("notices".into(), input::notices(self.session.traces()).into());
        members
    }

    /// Shows a bar while `work` runs, unless that prints rows to the same terminal.
    fn working<T>(&self, prints: bool, work: impl FnOnce() -> T) -> T {
        if prints && stdout().is_terminal() {
            work()
        } else {
            progress::during("reading", self.session.traces(), work)
        }
    }

    fn samples(&self) -> Result<()> {
        let (metrics, streams) = (self.metrics(false)?, self.session.streams());
        let samples = Samples::new(self.session, &self.filter, &metrics)?;
        let Some(format) = self.format else {
            return text::samples(
                self.session,
                &samples,
                &metrics,
                self.args.metrics.metrics.is_empty(),
            );
        };
        let formatter =
            Formatter::new(format, Formatter::sample_keys(streams.len()), metrics.columns(), false);
        let mut sink = formatter.start(stdout());
        samples.for_each(
            |chunk| anyhow::Ok(formatter.samples(&chunk, &streams[chunk.stream].label)),
            |rows| Ok(sink.write(&rows)?),
        )?;
        Ok(sink.finish(self.extra(Map::new()))?)
    }

    fn launches(&self) -> Result<()> {
        let (metrics, timeline) =
            (self.metrics(false)?, Timeline::load(self.session, &self.filter)?);
        let Some(format) = self.format else { return text::launches(&timeline, &metrics) };
        let formatter = Formatter::new(format, views::LAUNCH_KEYS, metrics.columns(), true);
        let mut sink = formatter.start(stdout());
        views::launches(
            &timeline,
            &metrics,
            |table| anyhow::Ok(formatter.rows(&table.rows)),
            |rows| Ok(sink.write(&rows)?),
        )?;
        Ok(sink.finish(self.extra(Map::new()))?)
    }

    fn emit(
        &self,
        table: &Table,
        metrics: &Metrics,
        members: Map<String, Value>,
        as_text: impl FnOnce() -> String,
    ) -> Result<()> {
        let Some(format) = self.format else { return Ok(crate::terminal::print(as_text())?) };
        let formatter = Formatter::new(format, table.keys, metrics.columns(), table.attributed);
        let mut sink = formatter.start(stdout());
        sink.write(&formatter.rows(&table.rows))?;
        Ok(sink.finish(self.extra(members))?)
    }

    fn kernels(&self) -> Result<()> {
        let assumptions = self.args.roofs.resolve(self.session)?;
        let (overview, kernels) = self.working(false, || {
            let timeline = Timeline::load(self.session, &self.filter)?;
            let (overview, kernels) = rayon::join(|| timeline.overview(), || timeline.kernels());
            anyhow::Ok((overview?, kernels?))
        })?;
        let focused = self.filter.kernel.is_some();
        let metrics = self.metrics(focused && kernels.len() == 1)?;
        let table = views::kernels(self.session, &kernels, &metrics, &assumptions);
        let verdict = verdict::of_run(&overview);
        let summary = json!({
            "elapsed_ns": overview.elapsed_ns, "kernel_ns": overview.kernel_ns,
            "transfer_ns": overview.transfer_ns, "idle_ns": overview.idle_ns,
            "verdict": verdict.as_ref().map(|verdict| verdict.limit.name()),
        });
        let as_text =
            || text::kernels(self.session, (!focused).then_some(&overview), &table, &metrics);
        self.emit(&table, &metrics, Map::from_iter([("summary".into(), summary)]), as_text)
    }

    fn frames(&self) -> Result<()> {
        let (metrics, timeline) =
            (self.metrics(false)?, Timeline::load(self.session, &self.filter)?);
        let table = self.working(false, || views::frames(&timeline, &metrics))?;
        let mut frames: Vec<_> = timeline
            .spans(SpanKind::Frame)
            .map(|(_, span)| (span.value, span.duration_ns))
            .collect();
        let times = Times::of(frames.iter().map(|&(_, ns)| ns));
        frames.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
        frames.truncate(5);
        let known = |ns: u64| (times.count > 0).then_some(ns);
        let summary = json!({
            "frames": times.count, "median_ns": known(times.median_ns), "p99_ns": known(times.p99_ns),
            "worst": frames.iter().map(|(frame, ns)| json!({"frame": frame, "total_ns": ns})).collect::<Vec<_>>(),
        });
        self.emit(&table, &metrics, Map::from_iter([("summary".into(), summary)]), || {
            text::frames(self.session, &table, &metrics, &times, &frames)
        })
    }

    fn simple(&self) -> Result<()> {
        let (session, filter) = (self.session, &self.filter);
        let metrics = self.metrics(self.by == By::Total && session.streams().len() == 1)?;
        let table = self.working(false, || match self.by {
            By::Total => views::totals(session, filter, &metrics),
            By::Context => views::contexts(session, filter, &metrics),
            By::Transfer => Ok(views::transfers(&Timeline::load(session, filter)?)),
            By::Call => Ok(views::calls(&Timeline::load(session, filter)?)),
            _ => views::ranges(&Timeline::load(session, filter)?, &metrics),
        })?;
        self.emit(&table, &metrics, Map::new(), || text::simple(session, self.by, &table, &metrics))
    }
}

pub fn run(args: &Args) -> Result<Status> {
    let session = input::open(&args.files)?;
    let has_launches = || {
        session.traces().iter().any(|trace| {
            trace.summary().is_ok_and(|summary| summary.launches + summary.invalid > 0)
        })
    };
    let by = args.by.unwrap_or_else(|| {
        if args.filters.kernel.is_some() || has_launches() { By::Kernel } else { By::Total }
    });
    let format = match args.format {
        Format::Table => None,
        Format::Csv => Some(rows::Format::Csv),
        Format::Json => Some(rows::Format::Json),
    };
    let query =
        Query { args, session: &session, filter: args.filters.resolve(&session)?, by, format };
    let result = match by {
        By::Kernel => query.kernels(),
        By::Launch => query.working(true, || query.launches()),
        By::Sample => query.working(true, || query.samples()),
        By::Frame => query.frames(),
        _ => query.simple(),
    };
    match result {
        // Damage can be why a kernel is not found.
        Err(error) if session.traces().iter().all(|trace| trace.damage().is_empty()) => Err(error),
        result => {
            let status = input::conclude(session.traces());
            result.map(|()| status)
        }
    }
}
