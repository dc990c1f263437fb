//! What `record` says while it runs and when it ends.

use std::sync::{Arc, Mutex, PoisonError};

use gputrace_convert::words;
use gputrace_hardware::Sampling;
use gputrace_record::{Error, Outcome};
use gputrace_trace::{Header, LossKind, Summary};
use indicatif::ProgressBar;

use super::target::Written;
use crate::remedy;
use crate::terminal::{say, typed};

/// With the GPU busier than this and no launch seen, the probe has probably missed them.
const BUSY_PERCENT: f64 = 10.0;

pub struct Progress {
    bar: ProgressBar,
    tally: Arc<Mutex<Summary>>,
}

impl Progress {
    pub fn new(tally: Arc<Mutex<Summary>>) -> Self {
        Self { bar: crate::progress::bar("recording", None), tally }
    }

    pub fn tick(&mut self) {
        let tally = self.tally.lock().unwrap_or_else(PoisonError::into_inner);
        self.bar.set_message(format!(
            "recording: {}, {}",
            words::counted(tally.reports(), "report", "reports"),
            losses(&tally)
        ));
        self.bar.tick();
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn losses(tally: &Summary) -> String {
    match tally.losses.iter().filter(|loss| loss.kind != LossKind::Paused).count() as u64
        + tally.losses_omitted
    {
        0 => "no losses".into(),
        count => words::counted(count, "loss", "losses"),
    }
}

fn busy_percent(sampling: &Sampling, sums: &gputrace_hardware::Sums) -> Option<f64> {
    let program = sampling.compile().ok()?;
    Some(program.evaluate(sums)[program.find("GpuBusy")?]?.as_f64())
}

/// Why a recording may hold less than the user expects.
fn warnings(header: &Header, outcome: &Outcome, tally: &Summary) -> Vec<String> {
    if outcome.never_resumed {
        return vec!["recording was paused throughout; SIGUSR2 or __itt_resume resumes it".into()];
    }
    let (mut warnings, mut busiest) = (Vec::new(), 0.0);
    for (index, sampling) in header.streams.iter().enumerate() {
        let (gpu, period) = (
            &sampling.device.pci_address,
            words::duration(sampling.ticks_to_ns(sampling.period_ticks)),
        );
        match tally.streams.get(index).filter(|totals| totals.reports > 0) {
            None => warnings.push(format!(
                "no reports came from {gpu}, although its stream opened with a period of \
                 {period}; run `gputrace doctor --self-test`"
            )),
            Some(_) if !outcome.timer_reports[index] => warnings.push(format!(
                "no timer reports came from {gpu}, only context switches, so its sampling timer \
                 is not running; run `gputrace doctor --self-test`"
            )),
            Some(totals) => {
                busiest = f64::max(busiest, busy_percent(sampling, &totals.sums).unwrap_or(0.0))
            }
        }
    }
    if outcome.clock_disagrees {
        warnings.push(
            "the reports' timestamps disagree with the GPU's clock, so their times are wrong; run \
             `gputrace doctor --self-test`"
                .into(),
        );
    }
    if !header.command.is_empty() && tally.launches + tally.transfers + tally.invalid == 0 {
        let start = if busiest > BUSY_PERCENT {
            format!("the GPU was {busiest:.0}% busy, but no launches were seen")
        } else {
            "no launches were seen".into()
        };
        if outcome.processes == 0 {
            warnings.push(format!(
                "{start}: the command used neither OpenCL nor Level Zero, or it cleared its \
                 environment, is setuid or is linked statically"
            ));
        } else if busiest > BUSY_PERCENT {
            warnings.push(format!(
                "{start}: the work was graphics, another program's, or enqueued in a way that is \
                 not traced"
            ));
        }
    }
    let dropped = |kind| {
        tally
            .losses
            .iter()
            .filter(|loss| loss.kind == kind)
            .map(|loss| loss.count.unwrap_or(1))
            .reduce(u64::saturating_add)
    };
    warnings.extend(dropped(LossKind::EventsDropped).map(|count| {
        format!(
            "{} not recorded: unfinished at exit, or made faster than could be stored",
            words::counted(count, "launch or call was", "launches or calls were")
        )
    }));
    warnings.extend(dropped(LossKind::ReportsDropped).map(|count| {
        format!(
            "the disk fell behind, and about {} dropped",
            words::counted(count, "report was", "reports were")
        )
    }));
    warnings.extend(
        dropped(LossKind::BufferLost)
            .map(|_| "the driver's buffer overflowed; a longer --period avoids that".into()),
    );
    warnings.extend(
        outcome.garbled.iter().map(|pid| {
            format!("process {pid} sent invalid data, and was not listened to after that")
        }),
    );
    warnings
}

/// Says how it went, and returns whether recording failed.
pub fn report(header: &Header, written: &Written, tally: &Summary, live: bool) -> bool {
    let Written { outcome, paths, failure } = written;
    let failed = failure.is_some() || outcome.failure.is_some();
    failure.iter().for_each(|failure| say(format!("error: recording stopped: {failure:#}")));
    match &outcome.failure {
        Some(error @ Error::Refused { refusal, .. }) => {
            say(format!("error: recording stopped: {error}. {}", remedy::of(refusal)))
        }
        Some(error) => say(format!("error: recording stopped: {error}")),
        None => {}
    }
    if live && !failed {
        warnings(header, outcome, tally)
            .iter()
            .for_each(|warning| say(format!("warning: {warning}")));
    }
    for trigger in &outcome.triggers {
        match (trigger.fired, trigger.unsaved) {
            (0, _) => {
                say(format!("the trigger '{}' never fired: {}", trigger.condition, trigger.nearest))
            }
            (_, 0) => {}
            (_, unsaved) => say(format!(
                "the trigger '{}' fired {unsaved} more times after --max-windows was reached",
                trigger.condition
            )),
        }
    }
    if let Some(path) = paths.first().filter(|path| path.is_file()) {
        let mut parts = vec![words::counted(tally.launches, "launch", "launches"), losses(tally)];
        if !header.streams.is_empty() {
            parts.insert(0, words::counted(tally.reports(), "report", "reports"));
        }
        let size = words::bytes(
            paths
                .iter()
                .filter_map(|path| path.metadata().ok())
                .map(|found| found.len() as f64)
                .sum(),
        );
        let files = if paths.len() == 1 {
            path.display().to_string()
        } else {
            format!("{} traces", paths.len())
        };
        say(format!("recorded {}; wrote {files} ({size})", parts.join(", ")));
        say(format!("next: gputrace query {}", typed(path)));
    }
    failed
}
