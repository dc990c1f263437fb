mod app;
mod history;
mod piped;
mod screen;

use std::ffi::OsString;
use std::io::{IsTerminal, stdout};
use std::time::Duration;

use anyhow::{Result, bail};
use gputrace_hardware::Program;

use super::record::sources::SourceOptions;
use crate::Status;
use crate::options::positive_duration;

/// Watch a GPU's counters live; when piped, print a line for each interval
#[derive(clap::Args)]
#[command(after_help = "Example:
  gputrace top
  gputrace top -- ./app
  gputrace top --metrics GpuBusy,EuActive --interval 1s --format json | jq .")]
pub struct Args {
    /// The metrics to start with
    #[arg(short, long, value_name = "A,B", value_delimiter = ',')]
    metrics: Vec<String>,
    /// The time that each value covers, 10ms or more
    #[arg(long, value_name = "TIME", value_parser = positive_duration, default_value = "100ms")]
    interval: Duration,
    /// Stop after this long
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    duration: Option<Duration>,
    /// Print lines even on a terminal [default when piped: csv]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<piped::Format>,
    #[command(flatten)]
    sources: SourceOptions,
    /// A command to run; its busiest kernels are shown too
    #[arg(trailing_var_arg = true, conflicts_with = "replay")]
    command: Vec<OsString>,
}

/// Chunks are short, so that the view is never far behind.
const CHUNK: Duration = Duration::from_millis(50);

/// The outputs with these names, or else four that say most.
fn choose(program: &Program, names: &[String]) -> Result<Vec<usize>> {
    if names.is_empty() {
        let usual = ["GpuBusy", "EuActive", "EuStall", "AvgGpuCoreFrequency"]
            .into_iter()
            .filter_map(|name| program.find(name));
        let others = (3..program.outputs().len())
            .filter(|output| !usual.clone().any(|chosen| chosen == *output));
        return Ok(usual.clone().chain(others).take(4).collect());
    }
    let find = |name: &String| match program.find(name) {
        Some(output) => Ok(output),
        None => {
            let near = gputrace_query::names::nearest(
                name,
                program.outputs().iter().map(|output| output.metric.symbol.as_str()),
            );
            bail!(gputrace_query::Error::UnknownMetric { name: name.clone(), near })
        }
    };
    names.iter().map(find).collect()
}

pub fn run(args: &Args) -> Result<Status> {
    match args.format {
        None if stdout().is_terminal() => app::run(args),
        format => piped::run(args, format.unwrap_or(piped::Format::Csv)),
    }
}
