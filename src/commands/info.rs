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

fn stream_json(sampling: &Sampling, reports: u64) -> Value {
    let device = &sampling.device;
    json!({
        "device": device.name, "pci_address": Some(&device.pci_address).filter(|address| address.contains(':')),
        "pci_id": format!("{:#06x}", device.pci_id), "driver": device.driver.name(),
        "eus": device.topology.eus(), "oa_hz": device.oa_hz, "cs_hz": device.cs_hz,
        "format": sampling.layout.name(), "metric_set": sampling.set.symbol,
        "period_ns": sampling.ticks_to_ns(sampling.period_ticks), "reports": reports,
    })
}

fn losses_in_order(summary: &Summary) -> impl Iterator<Item = &Loss> {
    let mut losses = Vec::from_iter(&summary.losses);
    losses.sort_by_key(|loss| loss.time.start);
    losses.into_iter()
}

fn loss_json(loss: &Loss) -> Value {
    json!({"kind": loss.kind.name(), "start_ns": loss.time.start, "end_ns": loss.time.end, "count": loss.count, "gap": loss.gap, "stream": loss.stream})
}

fn as_json(trace: &Trace, summary: &Summary) -> Value {
    let (header, time) = (trace.header(), trace.time());
    let reports = |stream: usize| summary.streams.get(stream).map_or(0, |totals| totals.reports);
    let first = header.streams.first();
    json!({
        "reports": summary.reports(), "launches": summary.launches, "transfers": summary.transfers,
        "invalid_launches": summary.invalid, "losses": losses_in_order(summary).map(loss_json).collect::<Vec<_>>(),
        "losses_omitted": summary.losses_omitted, "complete": trace.is_complete(), "damaged": !trace.damage().is_empty(),
        "metric_set": first.map(|first| &first.set.symbol), "device": first.map(|first| &first.device.name),
        "streams": header.streams.iter().enumerate().map(|(index, stream)| stream_json(stream, reports(index))).collect::<Vec<_>>(),
        "start_ns": time.map(|time| time.start), "end_ns": time.map(|time| time.end), "duration_ns": time.map(|time| time.ns()),
        "command": header.command, "host": header.host, "rank": header.rank, "synthetic": header.synthetic,
        "origin": header.origin, "writer": header.writer, "format_version": trace.version(), "bytes": trace.size(),
    })
}

fn as_text(trace: &Trace, summary: &Summary) -> Result<String> {
    let (header, time) = (trace.header(), trace.time().unwrap_or_default());
    let state = if trace.is_complete() { "complete" } else { "ends early" };
    let mut facts = vec![
        (
            "File",
            format!(
                "{}, {}, format {}, {state}",
                trace.path().display(),
                words::bytes(trace.size() as f64),
                trace.version()
            ),
        ),
        (
            "Origin",
            format!(
                "{}{}; {}",
                header.origin,
                if header.synthetic { " (synthetic)" } else { "" },
                header.writer
            ),
        ),
        ("Command", Vec::from_iter(header.command.iter().map(|word| quoted(word))).join(" ")),
        (
            "Host",
            header.rank.map_or(header.host.clone(), |rank| format!("{}, rank {rank}", header.host)),
        ),
        ("Length", words::duration(time.ns())),
    ];
    for (index, stream) in header.streams.iter().enumerate() {
        let (device, reports) =
            (&stream.device, summary.streams.get(index).map_or(0, |totals| totals.reports));
        let place = if device.pci_address.contains(':') {
            format!(" at {}", device.pci_address)
        } else {
            String::new()
        };
        facts.push((
            "GPU",
            format!(
                "{} [{:04x}]{place}, {}, {} EUs",
                device.name,
                device.pci_id,
                device.driver.name(),
                device.topology.eus()
            ),
        ));
        facts.push((
            "Reports",
            format!(
                "{}, every {}",
                words::count(reports),
                words::duration(stream.ticks_to_ns(stream.period_ticks))
            ),
        ));
        let symbols: Vec<_> =
            stream.compile()?.outputs().iter().map(|output| output.metric.symbol.clone()).collect();
        facts.push(("Set", format!("{}: {}", stream.set.symbol, symbols.join(", "))));
    }
    facts.push((
        "Launches",
        format!(
            "{}, and {}",
            words::count(summary.launches),
            words::counted(summary.transfers, "transfer", "transfers")
        ),
    ));
    facts.push(("Losses", words::count(summary.losses.len() as u64 + summary.losses_omitted)));
    facts.extend(losses_in_order(summary).take(LISTED_LOSSES).map(|loss| {
        let at = loss.time.start.saturating_sub(time.start) as f64 / 1e9;
        let count =
            loss.count.map_or(String::new(), |count| format!(", {} missing", words::count(count)));
        (
            "",
            format!(
                "{} at {at:.6} s for {}{count}{}",
                loss.kind.name(),
                words::duration(loss.time.ns()),
                if loss.gap { ", a gap" } else { "" }
            ),
        )
    }));
    Ok(Vec::from_iter(
        facts
            .iter()
            .filter(|(_, fact)| !fact.is_empty())
            .map(|(name, fact)| wrap(&format!("{name:10}"), 10, fact)),
    )
    .join("\n"))
}

pub fn run(args: &Args) -> Result<Status> {
    let trace = Trace::open(input::or_newest(args.file.as_ref())?)?;
    match args.format {
        TextOrJson::Json => print_json(&as_json(&trace, trace.summary()?))?,
        TextOrJson::Text => print(as_text(&trace, trace.summary()?)?)?,
    }
    Ok(input::conclude(&[trace]))
}
