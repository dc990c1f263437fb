pub mod sources;
mod summary;
pub mod supervisor;
pub mod target;

use std::ffi::OsString;
use std::io::{IsTerminal, stderr, stdin};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use gputrace_record::{Capture, Condition, Recording, Settings};

use crate::options::{duration, positive_duration};
use crate::terminal::say;
use crate::{Status, Usage, input};
use sources::{Probe, SourceOptions};
use supervisor::Supervisor;
use target::Target;

/// Record GPU counters, and the kernels that a command launches
///
/// With no command it records the whole machine until Ctrl-C or --duration. With one, it ends
/// when the command does, and passes on its exit status.
#[derive(clap::Args)]
#[command(after_help = "Example:
  gputrace record -- ./app --size 1024
  gputrace record --duration 2s --metric-set ComputeBasic
  gputrace record --last 5s --trigger 'GpuBusy>90 for 50ms' -- ./game

SIGUSR2 pauses and resumes. With --last or --trigger, SIGUSR1 saves a window.")]
pub struct Args {
    /// The trace; %h is the host, %r the rank and %p our pid [default: trace-N.gputrace]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the trace if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    sources: SourceOptions,
    /// Stop recording after this long. A command runs on
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    duration: Option<Duration>,
    /// Keep nothing until SIGUSR2 or the program's __itt_resume
    #[arg(long, conflicts_with = "replay")]
    start_paused: bool,
    /// Keep only this much in memory, and save it on a trigger, on SIGUSR1 and at the end
    #[arg(long, value_name = "TIME", value_parser = positive_duration, help_heading = "Flight recorder")]
    last: Option<Duration>,
    /// Save a window when this holds; may be repeated
    ///
    /// 'GpuBusy>90 for 50ms', 'cpu>80 for 1s', 'kernel=NAME', 'kernel>5ms', 'kernel=NAME>5ms',
    /// 'frame=100', 'frame>33ms', or 'key' for a press of Enter.
    #[arg(long, value_name = "CONDITION", help_heading = "Flight recorder")]
    trigger: Vec<Condition>,
    /// Time to save before a trigger [default: --last, or 2s]
    #[arg(long, value_name = "TIME", value_parser = duration, requires = "trigger", conflicts_with = "last", help_heading = "Flight recorder")]
    before: Option<Duration>,
    /// Time to save after a trigger
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "1s", requires = "trigger", help_heading = "Flight recorder")]
    after: Duration,
    /// The most windows that triggers may save
    #[arg(
        long,
        value_name = "N",
        default_value_t = 10,
        requires = "trigger",
        help_heading = "Flight recorder"
    )]
    max_windows: u32,
    /// The command to run, with its arguments
    #[arg(trailing_var_arg = true, conflicts_with = "replay")]
    command: Vec<OsString>,
}

impl Args {
    fn capture(&self) -> Option<Capture> {
        (self.last.is_some() || !self.trigger.is_empty()).then(|| Capture {
            before: self.before.or(self.last).unwrap_or(Duration::from_secs(2)),
            after: self.after,
            always_save_end: self.last.is_some(),
            conditions: self.trigger.clone(),
            max_windows: self.max_windows,
            matches: gputrace_query::names::matches,
        })
    }
}

pub fn run(args: &Args) -> Result<Status> {
    let (has_command, replay) = (!args.command.is_empty(), args.sources.replay.as_deref());
    if !has_command && replay.is_none() && args.trigger.iter().any(Condition::needs_command) {
        bail!(Usage(
            "kernel and frame triggers need a command: gputrace record --trigger ... -- ./app"
                .into()
        ));
    }
    let mut supervisor = Supervisor::new()?;
    let capture = args.capture();
    let windowed = capture.is_some();
    let mut target = Target::plan(args.output.as_deref(), args.force, replay)?;
    let opened = args.sources.open(&args.command)?;
    let (probe, collector) = has_command.then(Probe::prepare).transpose()?.unzip();
    let settings = Settings { start_paused: args.start_paused, capture, ..Settings::default() };
    let recording = Recording::start(&opened.header.streams, opened.sources, collector, settings)?;
    let control = recording.control();

    // Nothing has a name yet, so a command that cannot start leaves no file and replaces none.
    let started = target.begin(&opened.header).and_then(|writer| {
        probe
            .iter()
            .try_for_each(|probe| supervisor.spawn(probe.command(&supervisor, &args.command)))?;
        Ok(writer)
    });
    let writer = match started {
        Ok(writer) => writer,
        Err(error) => return Err(error).inspect_err(|_| drop(recording.finish())),
    };
    if args.start_paused {
        say(format!("paused; resume with `kill -USR2 {}` or __itt_resume", std::process::id()));
    } else if !has_command && replay.is_none() && args.duration.is_none() {
        say("recording; press Ctrl-C to stop");
    }
    if args.trigger.iter().any(Condition::is_key) {
        let control = control.clone();
        std::thread::spawn(move || {
            stdin().lines().map_while(Result::ok).for_each(|_| control.press_key())
        });
    }
    let (header, tally) = (opened.header.clone(), Arc::new(Mutex::default()));
    let counted = Arc::clone(&tally);
    let work = move || target.write(writer, windowed, &header, recording, &counted);
    // A status line would be written into the command's own output.
    let mut progress = (!has_command && stderr().is_terminal())
        .then(|| summary::Progress::new(Arc::clone(&tally)));
    let written = supervisor.run(&control, args.duration, windowed, work, || {
        progress.iter_mut().for_each(summary::Progress::tick)
    });
    drop(progress);

    let tally = tally.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let failed = summary::report(&opened.header, &written, &tally, replay.is_none());
    let replayed = opened.replayed.map(|trace| input::conclude(std::slice::from_ref(&trace)));
    Ok(match supervisor.wait()? {
        Status::DONE if failed => Status::FAILED,
        Status::DONE => replayed.unwrap_or(Status::DONE),
        status => status,
    })
}
