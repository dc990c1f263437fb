//! The live view's state and keys.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::process::Stdio;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use gputrace_hardware::{Platform, Sampling};
use gputrace_record::{Adapter, Collector, Control, Outcome, Output, Recording, Settings, Source};
use gputrace_trace::{Header, Sealed, TimeRange};
use ratatui::crossterm::event::{
    self, Event as Input, KeyCode, KeyEvent, KeyEventKind, KeyModifiers,
};

use super::history::{History, SAVED_NS, STEP_NS};
use super::{Args, CHUNK, choose, screen};
use crate::commands::record::sources::Probe;
use crate::commands::record::supervisor::{Event, Supervisor};
use crate::commands::record::target::save_numbered;
use crate::{Status, definitions};

const INTERVALS_MS: [u64; 8] = [10, 20, 50, 100, 200, 500, 1000, 2000];

/// A recording whose frames go to the view.
struct Feed {
    control: Control,
    thread: JoinHandle<Outcome>,
}

impl Feed {
    fn start(
        streams: &[Sampling],
        sources: Vec<Source>,
        collector: Option<Collector>,
        frames: Sender<Sealed>,
    ) -> Result<Self> {
        let mut recording = Recording::start(
            streams,
            sources,
            collector,
            Settings { chunk: CHUNK, ..Settings::default() },
        )?;
        let control = recording.control();
        let thread = std::thread::spawn(move || {
            let _ = recording.try_for_each(|output| {
                if let Output::Frame(frame) = output {
                    frames.send(frame).map_err(drop)
                } else {
                    Ok(())
                }
            });
            recording.finish()
        });
        Ok(Self { control, thread })
    }

    fn finish(self) -> Result<()> {
        self.control.stop();
        self.thread
            .join()
            .ok()
            .and_then(|outcome| outcome.failure)
            .map_or(Ok(()), |failure| Err(failure.into()))
    }
}

/// A list to choose a metric or a set from, by typing part of its name.
pub struct Picker {
    pub of_sets: bool,
    items: Vec<String>,
    pub typed: String,
    pub selected: usize,
}

impl Picker {
    pub fn matches(&self) -> Vec<&str> {
        self.items
            .iter()
            .map(String::as_str)
            .filter(|item| item.to_lowercase().contains(&self.typed.to_lowercase()))
            .collect()
    }
}

pub struct App<'a> {
    args: &'a Args,
    pub history: History,
    pub stream: usize,
    /// Symbols, from top to bottom.
    pub shown: Vec<String>,
    pub selected: usize,
    pub interval_ns: u64,
    pub paused_at: Option<u64>,
    pub picker: Option<Picker>,
    pub message: String,
    pub shows_kernels: bool,
    counters: Option<Feed>,
    frames: (Sender<Sealed>, Receiver<Sealed>),
}

impl App<'_> {
    fn symbols(&self, names: &[String]) -> Result<Vec<String>> {
        let program = self.history.programs.get(self.stream).cloned().unwrap_or_default();
        Ok(choose(&program, names)?
            .into_iter()
            .map(|output| program.outputs()[output].metric.symbol.clone())
            .collect())
    }

    fn pick(&mut self, of_sets: bool) -> Result<()> {
        let sampling =
            self.history.header.streams.get(self.stream).context("there are no counters")?;
        let items = match of_sets {
            true if self.args.sources.replay.is_some() => {
                anyhow::bail!("a replay has only the set that it was recorded with")
            }
            true => definitions::catalog()
                .sets(Platform::find(sampling.device.pci_id)?)?
                .into_iter()
                .map(|set| set.symbol)
                .collect(),
            false => self.history.programs[self.stream]
                .outputs()
                .iter()
                .map(|output| output.metric.symbol.clone())
                .filter(|symbol| !self.shown.contains(symbol))
                .collect(),
        };
        self.picker = Some(Picker { of_sets, items, typed: String::new(), selected: 0 });
        Ok(())
    }

    /// A GPU counts one set at a time, so its stream must be closed first. If the new set is
    /// refused, the old one is started again.
    fn switch_set(&mut self, set: &str) -> Result<()> {
        self.counters.take().map(Feed::finish).transpose()?;
        self.frames.1.try_iter().for_each(drop);
        let (adapters, mut streams, mut refused) = (Adapter::all(), Vec::new(), None);
        for (index, old) in self.history.header.streams.iter().enumerate() {
            let start = |set: &str| {
                anyhow::Ok(
                    self.args
                        .sources
                        .start(Adapter::choose(&adapters, &old.device.pci_address)?, set)??,
                )
            };
            streams.push(start(if index == self.stream { set } else { &old.set.symbol }).or_else(
                |error| {
                    refused = Some(error);
                    start(&old.set.symbol)
                },
            )?);
        }
        let header = Header {
            streams: streams.iter().map(|stream| stream.sampling.clone()).collect(),
            ..self.history.header.clone()
        };
        self.counters = Some(Feed::start(
            &header.streams,
            streams.into_iter().map(Source::from).collect(),
            None,
            self.frames.0.clone(),
        )?);
        (self.history, self.paused_at) = (History::new(header)?, None);
        self.keep_metrics()?;
        refused.map_or(Ok(()), Err)
    }

    /// Keeps the metrics that a new set or GPU also has.
    fn keep_metrics(&mut self) -> Result<()> {
        let kept: Vec<_> = self
            .shown
            .iter()
            .filter(|symbol| self.history.programs[self.stream].find(symbol).is_some())
            .cloned()
            .collect();
        (self.shown, self.selected) = (self.symbols(&kept)?, 0);
        Ok(())
    }

    fn picker_key(&mut self, mut picker: Picker, key: KeyCode) -> Result<()> {
        match key {
            KeyCode::Esc => return Ok(()),
            KeyCode::Enter => match picker.matches().get(picker.selected) {
                Some(&set) if picker.of_sets => return self.switch_set(set),
                Some(&symbol) => {
                    self.shown.push(symbol.into());
                    self.selected = self.shown.len() - 1;
                    return Ok(());
                }
                None => {}
            },
            KeyCode::Up => picker.selected = picker.selected.saturating_sub(1),
            KeyCode::Down => picker.selected += 1,
            KeyCode::Backspace => _ = picker.typed.pop(),
            KeyCode::Char(c) => picker.typed.push(c),
            _ => {}
        }
        picker.selected = picker.selected.min(picker.matches().len().saturating_sub(1));
        self.picker = Some(picker);
        Ok(())
    }

    fn key(&mut self, key: KeyCode) -> Result<()> {
        if let Some(picker) = self.picker.take() {
            return self.picker_key(picker, key);
        }
        let (last, intervals) =
            (self.shown.len().saturating_sub(1), INTERVALS_MS.map(|ms| ms * 1_000_000));
        let (above, below) = (self.selected.saturating_sub(1), (self.selected + 1).min(last));
        match key {
            KeyCode::Up | KeyCode::Char('k') => self.selected = above,
            KeyCode::Down | KeyCode::Char('j') => self.selected = below,
            KeyCode::Char(c @ ('K' | 'J')) if last > 0 => {
                let place = if c == 'K' { above } else { below };
                self.shown.swap(std::mem::replace(&mut self.selected, place), place);
            }
            KeyCode::Char('d') | KeyCode::Delete if last > 0 => {
                self.shown.remove(self.selected);
                self.selected = self.selected.min(last - 1);
            }
            KeyCode::Char(c @ ('a' | 'm')) => self.pick(c == 'm')?,
            KeyCode::Char('+' | '=') => {
                self.interval_ns = intervals
                    .into_iter()
                    .find(|&ns| ns > self.interval_ns)
                    .unwrap_or(self.interval_ns)
            }
            KeyCode::Char('-') => {
                self.interval_ns = intervals
                    .into_iter()
                    .rfind(|&ns| ns < self.interval_ns)
                    .unwrap_or(self.interval_ns)
            }
            KeyCode::Char('p' | ' ') => {
                self.paused_at = self.paused_at.xor(Some(self.history.now_ns))
            }
            KeyCode::Char('g') if self.history.programs.len() > 1 => {
                self.stream = (self.stream + 1) % self.history.programs.len();
                self.keep_metrics()?;
            }
            KeyCode::Char('s') => {
                let window = TimeRange {
                    start: self.history.now_ns.saturating_sub(SAVED_NS),
                    end: u64::MAX,
                };
                self.message = format!(
                    "saved {}",
                    save_numbered("trace", |out| self.history.ring.save(window, out).map(drop))?
                        .display()
                );
            }
            _ => {}
        }
        Ok(())
    }

    fn run(&mut self, supervisor: &mut Supervisor) -> Result<()> {
        /// Restores the terminal on an error too. ratatui does so on a panic.
        struct Restore;
        impl Drop for Restore {
            fn drop(&mut self) {
                let _ = ratatui::try_restore();
            }
        }
        let (_restore, started) = (Restore, Instant::now());
        let mut terminal = ratatui::try_init()?;
        while self.args.duration.is_none_or(|duration| started.elapsed() < duration) {
            self.frames.1.try_iter().for_each(|frame| self.history.add(frame));
            if let Some(feed) = self.counters.take_if(|feed| feed.thread.is_finished()) {
                feed.finish()?;
                self.message = "the replay has ended".into();
            }
            terminal.draw(|frame| screen::draw(frame, self))?;
            if matches!(supervisor.next(Duration::ZERO, false), Event::Interrupt | Event::Terminate)
                || supervisor.command_has_ended()
            {
                break;
            }
            match event::poll(Duration::from_millis(50))?.then(event::read).transpose()? {
                Some(Input::Key(KeyEvent {
                    code: KeyCode::Char('c'),
                    modifiers: KeyModifiers::CONTROL,
                    ..
                })) => {
                    supervisor.signal_command(signal_hook::consts::SIGINT);
                    break;
                }
                Some(Input::Key(KeyEvent { code: KeyCode::Char('q'), .. }))
                    if self.picker.is_none() =>
                {
                    break;
                }
                Some(Input::Key(KeyEvent { code, kind: KeyEventKind::Press, .. })) => {
                    self.message.clear();
                    self.key(code).unwrap_or_else(|error| self.message = format!("{error:#}"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Shows what the command printed behind the view, and goes on doing so until it ends.
fn follow(mut output: File, supervisor: &mut Supervisor) -> Result<()> {
    if supervisor.command_is_running() {
        crate::terminal::say("waiting for the command; Ctrl-C interrupts it");
    }
    output.seek(SeekFrom::Start(0))?;
    loop {
        let ended = !supervisor.command_is_running();
        io::copy(&mut output, &mut io::stdout())?;
        if ended {
            return Ok(());
        }
        supervisor.next(Duration::from_millis(100), false);
    }
}

pub fn run(args: &Args) -> Result<Status> {
    let (mut supervisor, frames) = (Supervisor::new()?, channel());
    let opened = args.sources.open_paced(&args.command, true)?;
    let replays_launches =
        opened.replayed.as_ref().is_some_and(|trace| trace.event_entries().next().is_some());
    let mut app = App {
        args,
        history: History::new(opened.header.clone())?,
        stream: 0,
        shown: Vec::new(),
        selected: 0,
        interval_ns: (args.interval.as_nanos() as u64).next_multiple_of(STEP_NS),
        paused_at: None,
        picker: None,
        message: String::new(),
        shows_kernels: replays_launches || !args.command.is_empty(),
        counters: None,
        frames,
    };
    app.shown = app.symbols(&args.metrics)?;
    if !opened.sources.is_empty() {
        app.counters =
            Some(Feed::start(&opened.header.streams, opened.sources, None, app.frames.0.clone())?);
    }
    // Launches have a recording of their own, which goes on when the set is switched.
    let mut traced = None;
    if !args.command.is_empty() {
        let ((probe, collector), output) = (Probe::prepare()?, tempfile::NamedTempFile::new()?);
        let mut command = probe.command(&supervisor, &args.command);
        command
            .stdin(Stdio::null())
            .stdout(output.as_file().try_clone()?)
            .stderr(output.as_file().try_clone()?);
        traced = Some((
            Feed::start(&[], Vec::new(), Some(collector), app.frames.0.clone())?,
            output.reopen()?,
        ));
        supervisor.spawn(command)?;
    }
    let shown = app.run(&mut supervisor).and(app.counters.take().map_or(Ok(()), Feed::finish));
    if let Some((feed, output)) = traced {
        feed.finish()?;
        follow(output, &mut supervisor)?;
    }
    shown?;
    opened.replayed.map_or_else(
        || supervisor.wait(),
        |trace| Ok(crate::input::conclude(std::slice::from_ref(&trace))),
    )
}
