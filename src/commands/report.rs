use std::path::PathBuf;

use anyhow::Result;

use crate::options::{Filters, RoofOptions};
use crate::output::{OutputOptions, announce, inputs_of, named_after};
use crate::{Status, input, progress};

/// Write one HTML page with kernels, verdicts, counters over time and a roofline
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gputrace report -o report.html --flops VectorAdd=1048576")]
pub struct Args {
    /// Traces to read and merge [default: the newest in this folder]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputOptions,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    roofs: RoofOptions,
}

pub fn run(args: &Args) -> Result<Status> {
    let session = input::open(&args.files)?;
    let (filter, assumptions, inputs) =
        (args.filters.resolve(&session)?, args.roofs.resolve(&session)?, inputs_of(&session));
    let page = || {
        gputrace_convert::html::report(&session, &filter, &assumptions, &|| {
            input::notices(session.traces())
        })
    };
    let write = |out: &mut (dyn std::io::Write + Send)| {
        Ok(out.write_all(progress::during("reading", session.traces(), page)?.as_bytes())?)
    };
    let ((), path) = args.output.write(named_after(inputs[0], "html"), &inputs, write)?;
    let status = input::conclude(session.traces());
    announce(path, "; open it in a browser");
    Ok(status)
}
