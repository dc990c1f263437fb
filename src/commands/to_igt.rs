use std::path::PathBuf;

use anyhow::{Context, Result};
use gputrace_trace::Trace;

use crate::output::{OutputOptions, announce, named_after};
use crate::terminal::say;
use crate::{Status, input, progress};

/// Write the original reports as an IGT recording, for i915-perf-reader and gpuvis
#[derive(clap::Args)]
#[command(after_help = "Example:
  gputrace to-igt trace-1.gputrace -o run.record

gpuvis knows the file by its ending: .i915-dat or .xe-dat, after the driver.")]
pub struct Args {
    /// The trace [default: the newest in this folder]
    file: Option<PathBuf>,
    #[command(flatten)]
    output: OutputOptions,
    /// Which GPU, by its PCI address or its place in the trace, if that has several
    #[arg(long)]
    device: Option<String>,
}

pub fn run(args: &Args) -> Result<Status> {
    let traces = [Trace::open(input::or_newest(args.file.as_ref())?)?];
    let (trace, streams) = (&traces[0], &traces[0].header().streams);
    let named = |wanted: &str| {
        (0..streams.len()).find(|&index| {
            wanted.parse() == Ok(index) || streams[index].device.pci_address == wanted
        })
    };
    let stream =
        args.device.as_deref().map_or((streams.len() <= 1).then_some(0), named).with_context(
            || {
                let choices: Vec<_> = streams
                    .iter()
                    .enumerate()
                    .map(|(index, stream)| {
                        format!("{index} {} {}", stream.device.pci_address, stream.device.name)
                    })
                    .collect();
                format!(
                    "an IGT recording holds one GPU; choose with --device among: {}",
                    choices.join("; ")
                )
            },
        )?;
    let write = |out: &mut (dyn std::io::Write + Send)| {
        Ok(progress::during("exporting", &traces, || {
            gputrace_convert::igt::write(trace, stream as u32, out)
        })?)
    };
    let ((), path) =
        args.output.write(named_after(trace.path(), "record"), &[trace.path()], write)?;
    if streams[stream].set.uuid.is_empty() {
        say(format!(
            "IGT has no set {}, so its reader cannot decode these reports, nor can gpuvis; \
             for that, record with --metric-set ComputeBasic",
            streams[stream].set.symbol
        ));
    }
    let status = input::conclude(&traces);
    announce(path, "");
    Ok(status)
}
