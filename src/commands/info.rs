use std::path::PathBuf;

use anyhow::Result;
use gputrace_convert::words;
use gputrace_hardware::Sampling;
use gputrace_trace::{Loss, Summary, Trace};
use serde_json::{Value, json};

use crate::options::TextOrJson;
use crate::terminal::{print, print_json, quoted, wrap};
use crate::{Status, input};

const LISTED_LOSSES: usize = 20;

/// Say what a trace holds, and what it lost
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gputrace info trace-1.gputrace --format json")]
pub struct Args {
    /// The trace [default: the newest in this folder]
    file: Option<PathBuf>,
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: TextOrJson,
}

/// Each stream, with its number of reports.
fn streams<'a>(
    trace: &'a Trace,
    summary: &'a Summary,
) -> impl Iterator<Item = (&'a Sampling, u64)> {
    let reports = summary.streams.iter().map(|totals| totals.reports);
    trace.header().streams.iter().zip(reports.chain(std::iter::repeat(0)))
}

fn losses_in_order(summary: &Summary) -> impl Iterator<Item = &Loss> {
    let mut losses = Vec::from_iter(&summary.losses);
    losses.sort_by_key(|loss| loss.time.start);
    losses.into_iter()
}

fn stream_json((sampling, reports): (&Sampling, u64)) -> Value {
    let device = &sampling.device;
    json!({
        "device": device.name,
        "pci_address": device.address(),
        "pci_id": format!("{:#06x}", device.pci_id),
        "driver": device.driver.name(),
        "eus": device.topology.eus(),
        "oa_hz": device.oa_hz,
        "cs_hz": device.cs_hz,
        "format": sampling.layout.name(),
        "metric_set": sampling.set.symbol,
        "period_ns": sampling.ticks_to_ns(sampling.period_ticks),
        "reports": reports,
    })
}

fn loss_json(loss: &Loss) -> Value {
    json!({
        "kind": loss.kind.name(),
        "start_ns": loss.time.start,
        "end_ns": loss.time.end,
        "count": loss.count,
        "gap": loss.gap,
        "stream": loss.stream,
    })
}

fn as_json(trace: &Trace, summary: &Summary) -> Value {
    let (header, time) = (trace.header(), trace.time());
    let first = header.streams.first();
    json!({
        "reports": summary.reports(),
        "launches": summary.launches,
        "transfers": summary.transfers,
        "invalid_launches": summary.invalid,
        "losses": Value::from_iter(losses_in_order(summary).map(loss_json)),
        "losses_omitted": summary.losses_omitted,
        "complete": trace.is_complete(),
        "damaged": !trace.damage().is_empty(),
        "metric_set": first.map(|first| &first.set.symbol),
        "device": first.map(|first| &first.device.name),
        "streams": Value::from_iter(streams(trace, summary).map(stream_json)),
        "start_ns": time.map(|time| time.start),
        "end_ns": time.map(|time| time.end),
        "duration_ns": time.map(|time| time.ns()),
        "command": header.command,
        "host": header.host,
        "rank": header.rank,
        "synthetic": header.synthetic,
        "origin": header.origin,
        "writer": header.writer,
        "format_version": trace.version(),
        "bytes": trace.size(),
    })
}

/// A label and its text.
type Fact = (&'static str, String);

fn stream_facts(stream: &Sampling, reports: u64) -> Result<[Fact; 3]> {
    let (device, program) = (&stream.device, stream.compile()?);
    let place = device.address().map_or(String::new(), |address| format!(" at {address}"));
    let (driver, eus) = (device.driver.name(), device.topology.eus());
    let period = words::duration(stream.ticks_to_ns(stream.period_ticks));
    let symbols = Vec::from_iter(program.outputs().iter().map(|output| &*output.metric.symbol));
    Ok([
        ("GPU", format!("{} [{:04x}]{place}, {driver}, {eus} EUs", device.name, device.pci_id)),
        ("Reports", format!("{}, every {period}", words::count(reports))),
        ("Set", format!("{}: {}", stream.set.symbol, symbols.join(", "))),
    ])
}

fn loss_text(loss: &Loss, trace_start_ns: u64) -> String {
    let at = loss.time.start.saturating_sub(trace_start_ns) as f64 / 1e9;
    let count = loss.count.map(|count| format!(", {} missing", words::count(count)));
    let (count, gap) = (count.unwrap_or_default(), if loss.gap { ", a gap" } else { "" });
    format!("{} at {at:.6} s for {}{count}{gap}", loss.kind.name(), words::duration(loss.time.ns()))
}

fn as_text(trace: &Trace, summary: &Summary) -> Result<String> {
    let (header, time) = (trace.header(), trace.time().unwrap_or_default());
    let (path, size) = (trace.path().display(), words::bytes(trace.size() as f64));
    let state = if trace.is_complete() { "complete" } else { "ends early" };
    let synthetic = if header.synthetic { " (synthetic)" } else { "" };
    let rank = header.rank.map_or(String::new(), |rank| format!(", rank {rank}"));
    let mut facts = vec![
        ("File", format!("{path}, {size}, format {}, {state}", trace.version())),
        ("Origin", format!("{}{synthetic}; {}", header.origin, header.writer)),
        ("Command", Vec::from_iter(header.command.iter().map(|word| quoted(word))).join(" ")),
        ("Host", format!("{}{rank}", header.host)),
        ("Length", words::duration(time.ns())),
    ];
    for (stream, reports) in streams(trace, summary) {
        facts.extend(stream_facts(stream, reports)?);
    }
    let transfers = words::counted(summary.transfers, "transfer", "transfers");
    facts.push(("Launches", format!("{}, and {transfers}", words::count(summary.launches))));
    facts.push(("Losses", words::count(summary.losses.len() as u64 + summary.losses_omitted)));
    let listed = losses_in_order(summary).take(LISTED_LOSSES);
    facts.extend(listed.map(|loss| ("", loss_text(loss, time.start))));
    facts.retain(|(_, fact)| !fact.is_empty());
    let lines = facts.iter().map(|(name, fact)| wrap(&format!("{name:10}"), 10, fact));
    Ok(Vec::from_iter(lines).join("\n"))
}

pub fn run(args: &Args) -> Result<Status> {
    let trace = Trace::open(input::or_newest(args.file.as_ref())?)?;
    match args.format {
        TextOrJson::Json => print_json(&as_json(&trace, trace.summary()?))?,
        TextOrJson::Text => print(as_text(&trace, trace.summary()?)?)?,
    }
    Ok(input::conclude(&[trace]))
}
