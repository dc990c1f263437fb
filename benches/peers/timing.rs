//! Runs shell lines in a scratch folder, and times them.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

const RUNS: usize = 15;
/// No round starts after this many seconds.
const ENOUGH: f64 = 20.0;

pub struct Bench(pub tempfile::TempDir);

impl Bench {
    fn command(&self, line: &str) -> Command {
        let ours = Path::new(env!("CARGO_BIN_EXE_gputrace")).parent().unwrap().display();
        let mut command = Command::new("/bin/sh");
        command.args(["-c", line]).current_dir(self.0.path()).stderr(Stdio::null());
        command.env("PATH", format!("{ours}:{}", std::env::var("PATH").unwrap()));
        command
    }

    /// What the line prints; `None` if it fails, as when a peer is not installed.
    pub fn output(&self, line: &str) -> Option<String> {
        let output = self.command(line).output().unwrap();
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into())
    }

    /// Seconds on the clock for each line, with the output thrown away.
    pub fn seconds<const N: usize>(&self, lines: [impl AsRef<str>; N]) -> [Option<f64>; N] {
        medians(lines, |line| {
            let start = Instant::now();
            let status = self.command(&format!("exec {line}")).stdout(Stdio::null()).status();
            status.unwrap().success().then(|| start.elapsed().as_secs_f64())
        })
    }

    /// The most memory that was resident, which bounds the heap. Needs GNU time.
    pub fn mebibytes(&self, line: &str) -> Option<f64> {
        let peak = self.output(&format!("env time -f %M -o peak {line} >/dev/null && cat peak"))?;
        Some(peak.trim().parse::<f64>().ok()? / 1024.0)
    }

    pub fn bytes(&self, name: &str) -> Option<f64> {
        Some(self.0.path().join(name).metadata().ok()?.len() as f64)
    }
}

/// The cases take turns, so that a machine's slow spells fall on all of them.
pub fn medians<const N: usize>(
    cases: [impl AsRef<str>; N],
    measure: impl Fn(&str) -> Option<f64>,
) -> [Option<f64>; N] {
    let (start, mut rounds) = (Instant::now(), Vec::new());
    while rounds.len() < RUNS && start.elapsed().as_secs_f64() < ENOUGH {
        rounds.push(cases.each_ref().map(|case| measure(case.as_ref())));
    }
    std::array::from_fn(|case| {
        let mut values: Vec<f64> = rounds.iter().map(|round| round[case]).collect::<Option<_>>()?;
        values.sort_by(f64::total_cmp);
        Some(values[values.len() / 2])
    })
}
