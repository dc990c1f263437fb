//! Names the traces that a recording makes, and writes them.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use gputrace_convert::words;
use gputrace_record::{FlightRing, Outcome, Output, Recording, User};
use gputrace_trace::{AtomicFile, Header, Summary, Trace, Writer};

use crate::input::EXTENSION;
use crate::output;
use crate::terminal::say;

/// `STEM-N.gputrace`, from one past the highest N in the current folder.
fn numbered(stem: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let number = |name: String| {
        name.strip_prefix(stem)?
            .strip_prefix('-')?
            .strip_suffix(EXTENSION)?
            .strip_suffix('.')?
            .parse::<u32>()
            .ok()
    };
    let names = std::fs::read_dir(".")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok());
    let (first, stem) = (
        names.filter_map(number).max().map_or(1, |highest| u64::from(highest) + 1),
        stem.to_owned(),
    );
    (first..).map(move |number| format!("{stem}-{number}.{EXTENSION}").into())
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let extension =
        path.extension().map(|extension| format!(".{}", extension.display())).unwrap_or_default();
    path.with_file_name(format!(
        "{}-{suffix}{extension}",
        path.file_stem().unwrap_or_default().display()
    ))
}

/// A file that belongs to the user, even under sudo.
fn create(path: &Path, replace: bool) -> Result<(AtomicFile, File)> {
    let made = AtomicFile::create(path, replace).and_then(|file| Ok((file.handle()?, file)));
    let (handle, file) = made.with_context(|| format!("cannot create {}", path.display()))?;
    // Some file systems have no owners.
    User::behind_sudo()
        .map(|user| std::os::unix::fs::fchown(&handle, Some(user.uid), Some(user.gid)));
    Ok((file, handle))
}

/// Writes a file under the next free `STEM-N.gputrace`.
pub fn save_numbered(
    stem: &str,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<PathBuf> {
    let first = numbered(stem).next().unwrap_or_default();
    let (file, mut handle) = create(&first, false)?;
    write(&mut handle)
        .and_then(|()| file.commit_or(numbered(stem)))
        .with_context(|| format!("cannot write {}", first.display()))
}

/// How a recording ended.
pub struct Written {
    pub outcome: Outcome,
    pub paths: Vec<PathBuf>,
    pub failure: Option<anyhow::Error>,
}

pub struct Target {
    /// The name that the user chose.
    chosen: Option<PathBuf>,
    replace: bool,
    /// The first file, until it has its name.
    unnamed: Option<AtomicFile>,
    paths: Vec<PathBuf>,
}

impl Target {
    pub fn plan(output: Option<&Path>, force: bool, input: Option<&Path>) -> Result<Self> {
        let mut target = Self { chosen: None, replace: false, unnamed: None, paths: Vec::new() };
        let Some(pattern) = output else { return Ok(target) };
        let header = gputrace_record::host_header(Vec::new());
        let expand = |text: &str| {
            text.replace("%h", &header.host)
                .replace("%r", &header.rank.unwrap_or(0).to_string())
                .replace("%p", &std::process::id().to_string())
        };
        let mut path = pattern.to_str().map_or(pattern.into(), |text| {
            PathBuf::from(if text == "-" { "/dev/stdout".into() } else { expand(text) })
        });
        // Ranks that are given one name must not take it from each other.
        let others = |path: &Path| {
            path.is_file()
                && Trace::open(path).is_ok_and(|trace| {
                    trace.header().rank.is_some_and(|rank| Some(rank) != header.rank)
                })
        };
        if let Some(rank) = header.rank.filter(|_| others(&path)) {
            path = with_suffix(&path, &format!("rank{rank}"));
        }
        output::check(&path, force, &Vec::from_iter(input))?;
        (target.replace, target.chosen) = (force && path.exists(), Some(path));
        Ok(target)
    }

    /// Names for when the first choice is taken.
    fn other_names(&self) -> Box<dyn Iterator<Item = PathBuf>> {
        let Some(chosen) =
            self.paths.first().filter(|_| self.chosen.is_some()).or(self.chosen.as_ref()).cloned()
        else {
            return Box::new(numbered("trace"));
        };
        let ranked = gputrace_record::rank()
            .filter(|_| self.paths.is_empty())
            .map(|rank| with_suffix(&chosen, &format!("rank{rank}")));
        Box::new(
            ranked
                .into_iter()
                .chain((2u64..).map(move |number| with_suffix(&chosen, &number.to_string()))),
        )
    }

    fn open(&mut self) -> Result<File> {
        if let Some(stream) = self.chosen.as_ref().filter(|path| output::is_stream(path)) {
            return File::create(stream)
                .with_context(|| format!("cannot open {}", stream.display()));
        }
        let first = self
            .chosen
            .clone()
            .filter(|_| self.paths.is_empty())
            .or_else(|| self.other_names().next())
            .unwrap_or_default();
        let (file, handle) = create(&first, self.replace && self.paths.is_empty())?;
        self.unnamed = Some(file);
        Ok(handle)
    }

    fn name(&mut self) -> Result<&Path> {
        let named = self
            .unnamed
            .take()
            .map(|file| file.commit_or(self.other_names()))
            .transpose()
            .context("cannot give the trace its name")?;
        self.paths.push(named.or_else(|| self.chosen.clone()).unwrap_or_default());
        Ok(&self.paths[self.paths.len() - 1])
    }

    /// Proves that a trace can be written, before the command starts.
    pub fn begin(&mut self, header: &Header) -> Result<Writer<File>> {
        Writer::new(self.open()?, header).context("cannot write the trace")
    }

    fn write_all(
        &mut self,
        mut writer: Writer<File>,
        recording: &mut Recording,
        tally: &Mutex<Summary>,
    ) -> Result<()> {
        let path = self.name()?.to_owned();
        let failed =
            || format!("cannot write {}; what it holds so far is readable", path.display());
        for output in recording {
            if let Output::Frame(frame) = output {
                writer.append(&frame).with_context(failed)?;
                tally.lock().unwrap_or_else(PoisonError::into_inner).add(frame.summary());
            }
        }
        // A network file system may report a full disk only now. Pipes and devices cannot be synced.
        let settle =
            |file: File| if file.metadata()?.is_file() { file.sync_data() } else { Ok(()) };
        writer.finish().and_then(settle).with_context(failed)
    }

    fn write_windows(
        &mut self,
        header: &Header,
        recording: &mut Recording,
        tally: &Mutex<Summary>,
    ) -> Result<()> {
        let mut ring = FlightRing::new(header.clone());
        self.unnamed = None;
        for output in recording {
            match output {
                Output::Frame(frame) => {
                    tally.lock().unwrap_or_else(PoisonError::into_inner).add(frame.summary());
                    ring.push(frame);
                }
                Output::Expire(ns) => ring.expire(ns),
                Output::Save { window, reason } => {
                    let saved =
                        ring.save(window, self.open()?).context("cannot write the window")?;
                    let (reports, launches) = (
                        words::counted(saved.reports(), "report", "reports"),
                        words::counted(saved.launches, "launch", "launches"),
                    );
                    say(format!(
                        "saved {} for {reason}: {reports}, {launches}",
                        self.name()?.display()
                    ));
                }
            }
        }
        Ok(())
    }

    /// Consumes the recording. A write error ends it.
    pub fn write(
        mut self,
        writer: Writer<File>,
        windowed: bool,
        header: &Header,
        mut recording: Recording,
        tally: &Mutex<Summary>,
    ) -> Written {
        let result = match windowed {
            true => {
                drop(writer);
                self.write_windows(header, &mut recording, tally)
            }
            false => self.write_all(writer, &mut recording, tally),
        };
        Written { outcome: recording.finish(), paths: self.paths, failure: result.err() }
    }
}
