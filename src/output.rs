//! Output files: whole or not at all, and never over an input.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use gputrace_trace::AtomicFile;

#[derive(clap::Args)]
pub struct OutputOptions {
    /// Where to write; "-" is standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Replace the output if it exists
    #[arg(long)]
    pub force: bool,
}

/// Whether a path is a pipe or device, which is written to and never replaced.
pub fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Refuses a path that must not be written.
pub fn check(path: &Path, force: bool, inputs: &[&Path]) -> Result<()> {
    let real = path.canonicalize().ok();
    if real.is_some() && inputs.iter().any(|input| input.canonicalize().ok() == real) {
        bail!("{} is an input, and is never replaced", path.display());
    } else if path.is_dir() {
        bail!("{} is a folder", path.display());
    } else if !force && !is_stream(path) && path.symlink_metadata().is_ok() {
        bail!(
            "{} exists; add --force to replace it, or choose another name with -o",
            path.display()
        );
    }
    Ok(())
}

/// Files being written, which a fatal signal must not leave behind.
#[cfg(target_os = "linux")]
fn remove_on_signal(path: &Path) -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
    static PARTIAL: std::sync::Mutex<Vec<PathBuf>> = std::sync::Mutex::new(Vec::new());
    let partial = || PARTIAL.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    if partial().is_empty() {
        let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGXFSZ])?;
        std::thread::spawn(move || {
            // Passing the file size limit then fails the write, which is reported.
            for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
                partial().iter().for_each(|path| _ = std::fs::remove_file(path));
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
    }
    partial().push(path.into());
    Ok(())
}

/// Starts a file that takes its name only when it is committed.
pub fn begin(path: &Path, force: bool) -> Result<AtomicFile> {
    let file = AtomicFile::create(path, force)
        .with_context(|| format!("cannot create {}", path.display()))?;
    #[cfg(target_os = "linux")]
    remove_on_signal(file.temporary_path())?;
    Ok(file)
}

impl OutputOptions {
    /// Runs `write` on the chosen output, or on `default`. Returns the path if it made a file.
    pub fn write<T>(
        &self,
        default: PathBuf,
        inputs: &[&Path],
        write: impl FnOnce(&mut (dyn Write + Send)) -> Result<T>,
    ) -> Result<(T, Option<PathBuf>)> {
        let path = self.output.clone().unwrap_or(default);
        if path == Path::new("-") || path == Path::new("/dev/stdout") {
            let result = write(&mut io::stdout())?;
            return Ok((result, io::stdout().flush().map(|()| None)?));
        }
        check(&path, self.force, inputs)?;
        let failed = || format!("{} was not written", path.display());
        if is_stream(&path) {
            return Ok((
                write(&mut File::create(&path).with_context(failed)?).with_context(failed)?,
                None,
            ));
        }
        let mut file = begin(&path, self.force)?;
        let result = write(&mut file).with_context(failed)?;
        Ok((result, Some(file.commit().with_context(failed)?)))
    }
}

/// An input's name with another extension, in the current folder.
pub fn named_after(input: &Path, extension: &str) -> PathBuf {
    Path::new(input.file_name().unwrap_or("trace".as_ref())).with_extension(extension)
}

pub fn inputs_of(session: &gputrace_query::Session) -> Vec<&Path> {
    session.traces().iter().map(gputrace_trace::Trace::path).collect()
}

/// Says that a file was made, with its size and what to do with it.
pub fn announce(path: Option<PathBuf>, next: &str) {
    if let Some(path) = path {
        let size =
            gputrace_convert::words::bytes(path.metadata().map_or(0, |found| found.len()) as f64);
        crate::terminal::say(format!("wrote {} ({size}){next}", path.display()));
    }
}
