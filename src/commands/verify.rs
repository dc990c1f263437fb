use std::path::PathBuf;

use anyhow::Result;
use gputrace_convert::words;
use gputrace_trace::{Damage, Trace};
use serde_json::{Value, json};

use crate::options::TextOrJson;
use crate::terminal::{print, print_json, typed};
use crate::{Status, input, progress};

/// Test every checksum of a trace and recompute its cached sums
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gputrace verify trace-1.gputrace")]
pub struct Args {
    /// The trace [default: the newest in this folder]
    file: Option<PathBuf>,
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: TextOrJson,
}

pub fn damage_json(damage: &[Damage]) -> Value {
    let one = |damage: &Damage| {
        let (start_ns, end_ns) = damage.time.map(|time| (time.start, time.end)).unzip();
        json!({"offset": damage.offset, "bytes": damage.bytes, "start_ns": start_ns, "end_ns": end_ns, "cause": damage.cause.to_string()})
    };
    damage.iter().map(one).collect()
}

pub fn run(args: &Args) -> Result<Status> {
    let traces = [Trace::open_checked(input::or_newest(args.file.as_ref())?)?];
    let [trace] = &traces;
    let damage = progress::during("verifying", &traces, || gputrace_trace::verify(trace))?;
    if args.format == TextOrJson::Json {
        print_json(
            &json!({"ok": damage.is_empty(), "complete": trace.is_complete(), "frames": trace.entries().len(), "damage": damage_json(&damage)}),
        )?;
    } else if damage.is_empty() {
        let early = if trace.is_complete() { "" } else { ", but it ends early" };
        print(format!(
            "{}: {} sound{early}",
            trace.path().display(),
            words::counted(trace.entries().len() as u64, "frame is", "frames are")
        ))?;
    } else {
        damage.iter().try_for_each(|damage| print(input::describe_damage(trace, damage)))?;
        print(format!(
            "Keep the rest with `gputrace repair {} -o repaired.gputrace`.",
            typed(trace.path())
        ))?;
    }
    Ok(if damage.is_empty() { Status::DONE } else { Status::DAMAGED })
}
