use std::path::PathBuf;

use anyhow::Result;
use gputrace_convert::words;
use gputrace_trace::Trace;
use serde_json::json;

use crate::options::TextOrJson;
use crate::output::{OutputOptions, announce, named_after};
use crate::{Status, input, progress, terminal};

/// Write a clean copy of a damaged or unfinished trace
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gputrace repair trace-1.gputrace -o repaired.gputrace")]
pub struct Args {
    /// The trace, which is only read
    file: PathBuf,
    #[command(flatten)]
    output: OutputOptions,
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: TextOrJson,
}

pub fn run(args: &Args) -> Result<Status> {
    let traces = [Trace::open_checked(&args.file)?];
    let copy = |out: &mut (dyn std::io::Write + Send)| {
        progress::during("repairing", &traces, || gputrace_trace::repair(&traces[0], out))
    };
    let (repair, path) =
        args.output.write(named_after(&args.file, "repaired.gputrace"), &[&args.file], copy)?;
    let (reports, launches) = (repair.summary.reports(), repair.summary.launches);
    if args.format == TextOrJson::Json {
        let damage = super::verify::damage_json(&traces[0].damage());
        terminal::print_json(
            &json!({"frames": repair.frames, "reports": reports, "launches": launches, "damage": damage}),
        )?;
    }
    let status = input::conclude(&traces);
    announce(
        path,
        &format!(
            " with {} and {}",
            words::counted(reports, "report", "reports"),
            words::counted(launches, "launch", "launches")
        ),
    );
    Ok(status)
}
