//! `top` as lines of CSV or JSON.

use std::io::{stderr, stdout};

use anyhow::{Result, bail};
use gputrace_convert::rows::{self, Formatter};
use gputrace_hardware::{Sampling, Sums};
use gputrace_query::{Cell, Figures, Row};
use gputrace_record::{Launcher, Output, Recording, Settings};
use gputrace_trace::FrameKind;

use super::history::{Bucket, for_each_sample};
use super::{Args, CHUNK, choose};
use crate::commands::record::supervisor::Supervisor;
use crate::{Status, input};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Csv,
    Json,
}

fn print_lines(
    recording: &mut Recording,
    streams: &[Sampling],
    chosen: &[usize],
    format: rows::Format,
    interval_ns: u64,
) -> Result<()> {
    let programs = streams.iter().map(Sampling::compile).collect::<Result<Vec<_>, _>>()?;
    let metrics: Vec<_> =
        chosen.iter().map(|&output| programs[0].outputs()[output].metric.clone()).collect();
    let formatter = Formatter::new(format, Formatter::sample_keys(streams.len()), &metrics, false);
    let mut sink = formatter.start(stdout());
    let row = |stream: usize, bucket: Bucket| {
        let (program, values) = (&programs[stream], programs[stream].evaluate(&bucket.sums));
        let values = metrics.iter().map(|metric| values[program.find(&metric.symbol)?]).collect();
        let cells = vec![
            Cell::Time(bucket.time.start),
            Cell::Time(bucket.time.end),
            Cell::text(&streams[stream].device.pci_address),
        ];
        Row { cells, figures: Figures { values, ..Figures::default() } }
    };
    let mut open: Vec<Option<Bucket>> = vec![None; streams.len()];
    for output in recording {
        let Output::Frame(frame) = output else { continue };
        let (stream, mut rows) = (frame.entry().stream as usize, Vec::new());
        if frame.entry().kind == FrameKind::REPORTS {
            for_each_sample(&frame, &streams[stream], |time, from, to| {
                let full = open[stream].take_if(|bucket| {
                    bucket.time.end != time.start || bucket.time.ns() >= interval_ns
                });
                rows.extend(full.map(|bucket| row(stream, bucket)));
                let bucket = open[stream].get_or_insert_with(|| Bucket {
                    time,
                    sums: Sums::zero(&streams[stream].layout),
                });
                bucket.time.end = time.end;
                bucket.sums.add_interval(&streams[stream].layout, from, to);
            });
        }
        sink.write(&formatter.rows(&rows))?;
    }
    let rest: Vec<_> = open
        .into_iter()
        .enumerate()
        .filter_map(|(stream, bucket)| Some(row(stream, bucket?)))
        .collect();
    Ok(sink.write(&formatter.rows(&rest))?)
}

pub fn run(args: &Args, format: Format) -> Result<Status> {
    let mut supervisor = Supervisor::new()?;
    let opened = args.sources.open(&args.command)?;
    let streams = opened.header.streams;
    let Some(first) = streams.first() else {
        bail!(
            "there are no counters to print; `gputrace record` and `top` on a terminal show launches"
        )
    };
    let chosen = choose(&first.compile()?, &args.metrics)?;
    let mut recording = Recording::start(
        &streams,
        opened.sources,
        None,
        Settings { chunk: CHUNK, ..Settings::default() },
    )?;
    if !args.command.is_empty() {
        // The command's own output would break the lines.
        let mut command = Launcher::command(
            &supervisor.launcher,
            &args.command,
            Vec::new(),
            gputrace_record::User::behind_sudo().as_ref(),
        );
        command.stdout(stderr());
        supervisor.spawn(command)?;
    }
    let format =
        if matches!(format, Format::Csv) { rows::Format::Csv } else { rows::Format::JsonLines };
    let (control, interval_ns) = (recording.control(), args.interval.as_nanos() as u64);
    let work = move || {
        let printed = print_lines(&mut recording, &streams, &chosen, format, interval_ns);
        recording.finish().failure.map_or(printed, |failure| Err(failure.into()))
    };
    let printed = supervisor.run(&control, args.duration, false, work, || ());
    let status = supervisor.wait()?;
    printed?;
    Ok(opened.replayed.map_or(status, |trace| input::conclude(std::slice::from_ref(&trace))))
}
