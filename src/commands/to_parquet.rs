use std::path::PathBuf;

use anyhow::{Context, Result};
use gputrace_convert::parquet;
use gputrace_query::{Metrics, Session};

use crate::options::{Filters, MetricChoice};
use crate::{Status, input, output, progress, terminal};

/// Export samples and launches as Parquet, for DuckDB, Polars and Spark
#[derive(clap::Args)]
#[command(after_help = "Example:
  gputrace to-parquet trace-1.gputrace -o job
  duckdb -c \"select kernel, sum(duration_ns) from 'job/launches/*.parquet' group by all\"")]
pub struct Args {
    /// Traces to read and merge [default: the newest in this folder]
    files: Vec<PathBuf>,
    /// The folder. Many runs can share it: each adds its own files to samples/, launches/ and metrics/
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Replace this trace's files if the folder has them
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    metrics: MetricChoice,
}

/// The same for the same trace, and different for any other.
fn file_name(session: &Session) -> String {
    let (first, time) = (&session.traces()[0], session.time());
    let rank = first.header().rank.map_or(String::new(), |rank| format!("rank{rank}-"));
    let name = format!(
        "{}-{rank}{}-{}",
        first.header().host,
        first.path().file_stem().unwrap_or_default().display(),
        time.start
    );
    // Spark skips names that start with a dot or an underscore.
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!(
        "{}.parquet",
        &name.trim_start_matches('-')[name.trim_start_matches('-').len().saturating_sub(200)..]
    )
}

pub fn run(args: &Args) -> Result<Status> {
    let session = input::open(&args.files)?;
    let (filter, metrics, inputs) = (
        args.filters.resolve(&session)?,
        args.metrics.resolve(&session, Metrics::all)?,
        output::inputs_of(&session),
    );
    let folder = args.output.clone().unwrap_or_else(|| output::named_after(inputs[0], "parquet"));
    let begin = |table: &str| {
        let path = folder.join(table).join(file_name(&session));
        output::check(&path, args.force, &inputs)?;
        std::fs::create_dir_all(folder.join(table))
            .with_context(|| format!("cannot make folders in {}", folder.display()))?;
        output::begin(&path, args.force)
    };
    let mut files = [begin("samples")?, begin("launches")?, begin("metrics")?];
    let written = progress::during("exporting", session.traces(), || {
        parquet::write_samples(&session, &filter, &metrics, &mut files[0])?;
        parquet::write_launches(&session, &filter, &metrics, &mut files[1])?;
        parquet::write_metrics(&metrics, &mut files[2])?;
        files.into_iter().try_for_each(|file| anyhow::Ok(file.commit().map(drop)?))
    });
    written.with_context(|| format!("nothing was added to {}", folder.display()))?;
    let status = input::conclude(session.traces());
    terminal::say(format!(
        "wrote {} to samples/, launches/ and metrics/ in {}",
        file_name(&session),
        folder.display()
    ));
    Ok(status)
}
