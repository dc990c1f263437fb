//! A progress bar for jobs that turn out to be long.

use std::io::{IsTerminal, stderr};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use gputrace_trace::Trace;
use indicatif::{ProgressBar, ProgressStyle};

/// A bar over bytes, which shows only on a terminal.
pub fn bar(label: &str, total: Option<u64>) -> ProgressBar {
    let template =
        if total.is_some() { "{msg} {wide_bar} {percent}%" } else { "{msg} {spinner} {elapsed}" };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    total
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style)
        .with_message(label.to_owned())
}

/// Runs `work`, showing after half a second how much of the traces it has decoded. With no
/// traces it shows only the time.
pub fn during<T>(label: &str, traces: &[Trace], work: impl FnOnce() -> T) -> T {
    if !stderr().is_terminal() {
        return work();
    }
    let (working, done) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (mut shown, mut wait) = (None, Duration::from_millis(500));
            while done.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                let bar = shown.get_or_insert_with(|| {
                    bar(label, traces.iter().map(Trace::size).reduce(u64::saturating_add))
                });
                bar.set_position(traces.iter().map(Trace::bytes_decoded).sum());
                wait = Duration::from_millis(100);
            }
            shown.inspect(|bar| bar.finish_and_clear());
        });
        let result = work();
        drop(working);
        result
    })
}
