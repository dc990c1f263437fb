//! Finds and opens traces, and says what a reader should know about them.

use std::path::PathBuf;

use anyhow::{Context, Result};
use gputrace_convert::words;
use gputrace_query::Session;
use gputrace_trace::{Damage, LossKind, TimeRange, Trace};

use crate::Status;
use crate::terminal::say;

pub const EXTENSION: &str = "gputrace";
const LISTED_DAMAGE: usize = 10;

/// The given file, or else the newest trace in the current folder.
pub fn or_newest(file: Option<&PathBuf>) -> Result<PathBuf> {
    if let Some(file) = file {
        return Ok(file.clone());
    }
    let entries = std::fs::read_dir(".").context("cannot list the current folder")?.flatten();
    let traces = entries.filter(|entry| {
        entry.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case(EXTENSION))
    });
    let dated = traces.filter_map(|entry| {
        Some((
            entry.path().metadata().ok()?.modified().ok()?,
            entry.file_name().len(),
            entry.file_name(),
        ))
    });
    let (.., name) = dated.max().context(
        "there is no .gputrace file in this folder; name one, or make one with `gputrace record \
         -- ./app`",
    )?;
    say(format!("reading {}", name.display()));
    Ok(name.into())
}

pub fn open(files: &[PathBuf]) -> Result<Session> {
    let mut files = if files.is_empty() { vec![or_newest(None)?] } else { files.to_vec() };
    // A file that is named twice would count twice.
    let mut seen = std::collections::HashSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    Ok(Session::open(files)?)
}

pub fn describe_damage(trace: &Trace, damage: &Damage) -> String {
    let origin =
        trace.time().into_iter().chain(damage.time).map(|time| time.start).min().unwrap_or(0);
    let time = damage.time.map_or(String::new(), |time| {
        let [from, to] = [time.start, time.end].map(|ns| ns.saturating_sub(origin) as f64 / 1e9);
        format!(", which held {from:.6} s to {to:.6} s,")
    });
    format!(
        "{} bytes at byte {}{time} are damaged and left out: {}",
        damage.bytes, damage.offset, damage.cause
    )
}

fn describe_losses(trace: &Trace) -> Option<String> {
    let summary = trace.summary().ok()?;
    let mut parts = Vec::new();
    let gaps: Vec<_> = summary.losses.iter().filter(|loss| loss.gap).collect();
    if !gaps.is_empty() {
        let mut kinds: Vec<_> = gaps.iter().map(|loss| loss.kind.name()).collect();
        kinds.sort_unstable();
        kinds.dedup();
        // A gap is listed once for each cause and each stream.
        let gaps = TimeRange::union(gaps.iter().map(|loss| loss.time));
        let ns = gaps.iter().map(|time| time.ns()).sum();
        parts.push(format!(
            "{} without data, {} in all ({})",
            words::counted(gaps.len() as u64, "gap", "gaps"),
            words::duration(ns),
            kinds.join(", ")
        ));
    }
    let dropped = summary
        .losses
        .iter()
        .filter(|loss| loss.kind == LossKind::EventsDropped)
        .filter_map(|loss| loss.count);
    parts.extend(dropped.reduce(u64::saturating_add).map(|count| {
        format!("{} not recorded", words::counted(count, "launch or call", "launches or calls"))
    }));
    if summary.invalid > 0 {
        parts.push(format!(
            "{} with an impossible time, left out of totals",
            words::counted(summary.invalid, "launch", "launches")
        ));
    }
    (!parts.is_empty()).then(|| format!("has {}", parts.join("; ")))
}

/// What qualifies results from these traces, as far as they have been read.
pub fn notices(traces: &[Trace]) -> Vec<String> {
    let mut notices = Vec::new();
    for trace in traces {
        let mut own = Vec::from_iter(describe_losses(trace));
        own.extend(
            trace.header().synthetic.then(|| "holds synthetic data, not measurements".into()),
        );
        own.extend(
            (!trace.is_complete()).then(|| {
                "ends early: it is still being written, or its recorder was killed".into()
            }),
        );
        notices.extend(own.iter().map(|notice| format!("{} {notice}", trace.path().display())));
        let damage = trace.damage();
        notices.extend(damage.iter().take(LISTED_DAMAGE).map(|damage| {
            format!("{}: {}", trace.path().display(), describe_damage(trace, damage))
        }));
        notices.extend((damage.len() > LISTED_DAMAGE).then(|| {
            format!(
                "and {} more damaged parts; `gputrace verify` lists them",
                damage.len() - LISTED_DAMAGE
            )
        }));
        let mut streams = trace.header().streams.iter();
        notices.extend(streams.find(|stream| stream.lacks_slice_clock()).map(|stream| {
            format!(
                "the set {} does not count Ponte Vecchio's slice clock, so the vector engines' \
                 percentages are of the core clock and can read up to a tenth high",
                stream.set.symbol
            )
        }));
    }
    notices
}

/// Says the notices, and gives the exit status for having read these traces.
pub fn conclude(traces: &[Trace]) -> Status {
    notices(traces).into_iter().for_each(say);
    if traces.iter().all(|trace| trace.damage().is_empty()) {
        Status::DONE
    } else {
        Status::DAMAGED
    }
}
