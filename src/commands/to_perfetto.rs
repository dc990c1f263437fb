use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use gputrace_convert::export::{self, Export};
use gputrace_query::{Metrics, Session};

use crate::options::{Filters, MetricChoice};
use crate::output::{OutputOptions, announce, inputs_of, named_after};
use crate::{Status, input, progress, terminal};

/// Export a timeline for ui.perfetto.dev
#[derive(clap::Args)]
#[command(after_help = "Example:
  gputrace to-perfetto
  gputrace to-perfetto rank-*.gputrace --from 1s --to 2s --full-rate -o job.pftrace")]
pub struct Args {
    #[command(flatten)]
    content: Content,
    #[command(flatten)]
    output: OutputOptions,
    /// Perfetto's own format has units, groups and GPU queues; Chrome's JSON suits older viewers
    #[arg(long, value_enum, ignore_case = true, default_value = "perfetto")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Perfetto,
    Chrome,
}

/// What goes into a timeline.
#[derive(clap::Args)]
pub struct Content {
    /// Traces to read and merge [default: the newest in this folder]
    pub files: Vec<PathBuf>,
    /// Keep every sample, even if that is more than the viewer can open
    #[arg(long)]
    full_rate: bool,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    metrics: MetricChoice,
}

impl Content {
    pub fn write(
        &self,
        session: &Session,
        format: export::Format,
        out: impl Write + Send,
    ) -> Result<()> {
        let metrics = self.metrics.resolve(session, Metrics::all)?;
        let export =
            Export::plan(session, &self.filters.resolve(session)?, &metrics, self.full_rate)?;
        if export.merge > 1 {
            terminal::say(format!(
                "counters are averaged over {} samples a point, so that the viewer can open them; \
                 for every sample use --from and --to, fewer --metrics, or --full-rate",
                export.merge
            ));
        }
        Ok(progress::during("exporting", session.traces(), || export.write(format, out))?)
    }
}

pub fn run(args: &Args) -> Result<Status> {
    let session = input::open(&args.content.files)?;
    let (format, extension) = match args.format {
        Format::Perfetto => (export::Format::Perfetto, "pftrace"),
        Format::Chrome => (export::Format::Chrome, "json"),
    };
    let inputs = inputs_of(&session);
    let ((), path) = args.output.write(named_after(inputs[0], extension), &inputs, |out| {
        args.content.write(&session, format, out)
    })?;
    let status = input::conclude(session.traces());
    announce(path, "; open it at https://ui.perfetto.dev");
    Ok(status)
}
