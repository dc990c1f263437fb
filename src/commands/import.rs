use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use gputrace_convert::{Error, Import, Input, words};

use crate::output::{OutputOptions, announce, named_after};
use crate::terminal::{say, typed};
use crate::{Status, definitions, options, progress};

/// Make a trace from IGT recordings and other tools' timelines
///
/// Reads i915 and xe .record files, Chrome JSON from PyTorch, unitrace and cliloader, and the
/// output of `unitrace -t`. Launches given beside a recording count as that GPU's, on its clock.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gputrace import run.record kernels.json -o run.gputrace")]
pub struct Args {
    #[arg(required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputOptions,
    /// Add this to the launches' times, such as 1.5ms or -20s
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = offset, default_value = "0s")]
    offset: i128,
    /// Label the data as made up, not measured
    #[arg(long)]
    synthetic: bool,
}

fn offset(text: &str) -> Result<i128, String> {
    let ns = options::duration(text.trim_start_matches(['+', '-']))?.as_nanos() as i128;
    Ok(if text.starts_with('-') { -ns } else { ns })
}

fn with_remedy(error: Error) -> anyhow::Error {
    match error {
        Error::MissingSet { platform, .. } => {
            anyhow!("{error}. {}", definitions::how_to_install(platform))
        }
        Error::NoOverlap { offset_ns, .. } => {
            anyhow!("{error}. To make them start together, add --offset {offset_ns}ns")
        }
        other => other.into(),
    }
}

pub fn run(args: &Args) -> Result<Status> {
    let (catalog, paths) =
        (definitions::catalog(), Vec::from_iter(args.files.iter().map(PathBuf::as_path)));
    let open = |path: &&Path| {
        Input::open(path, &catalog).map_err(|error| {
            with_remedy(error).context(format!("cannot import {}", path.display()))
        })
    };
    let inputs =
        progress::during("reading", &[], || paths.iter().map(open).collect::<Result<_>>())?;
    let names: Vec<_> =
        paths.iter().map(|path| path.file_name().unwrap_or_default().to_string_lossy()).collect();
    let mut import = Import {
        inputs,
        offset_ns: args.offset,
        origin: format!("imported from {}", names.join(", ")),
        synthetic: args.synthetic,
    };
    let write = |out: &mut (dyn std::io::Write + Send)| {
        progress::during("importing", &[], || import.write(out)).map_err(with_remedy)
    };
    let (summary, written) =
        args.output.write(named_after(paths[0], crate::input::EXTENSION), &paths, write)?;
    let mut status = Status::DONE;
    for (path, input) in paths.iter().map(|path| path.display()).zip(&import.inputs) {
        let ends_early = match input {
            Input::Launches(launches) => launches.ends_early,
            Input::Counters(recording) => {
                if let Some(damage) = &recording.damage {
                    say(format!("{path}: {damage}; everything after that is left out"));
                    status = Status::DAMAGED;
                }
                if recording.repeats > 0 {
                    say(format!(
                        "{path}: dropped {}, which IGT's xe recorder writes",
                        words::counted(recording.repeats, "repeated report", "repeated reports")
                    ));
                }
                recording.ends_early
            }
        };
        if ends_early {
            say(format!(
                "{path} ends early, as when its writer is killed; all that it holds is imported"
            ));
        }
    }
    let (reports, launches) = (
        words::counted(summary.reports(), "report", "reports"),
        words::counted(summary.launches, "launch", "launches"),
    );
    let next = written.as_deref().map(typed).unwrap_or_default();
    announce(written, &format!(" with {reports} and {launches}; next: gputrace query {next}"));
    Ok(status)
}
