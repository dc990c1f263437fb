//! Watches over the command, the signals and the clock while a recording runs.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use gputrace_record::{Control, Launcher};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;

use crate::Status;

const TICK: Duration = Duration::from_millis(100);
/// How long a command gets to end by itself after SIGTERM or SIGHUP, before the trace is finished without it.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Event {
    /// Something may have changed.
    Wake,
    /// Ctrl-C or Ctrl-\, which a command may survive.
    Interrupt,
    Terminate,
    Save,
    TogglePause,
}

pub struct Supervisor {
    pub launcher: Launcher,
    /// A signal, and whether a process sent it. The terminal's own reach the command by themselves.
    signals: Receiver<(i32, bool)>,
    waker: Sender<(i32, bool)>,
    child: Option<Child>,
    status: Option<Status>,
}

impl Supervisor {
    pub fn new() -> Result<Self> {
        let (launcher, (waker, signals)) = (Launcher::before_handlers(), channel());
        // With a handler for SIGXFSZ, a file size limit is a write error and not a kill.
        let wanted = [SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGCHLD, SIGXFSZ];
        let wanted =
            wanted.into_iter().filter(|&signal| signal != SIGHUP || !launcher.was_ignored(SIGHUP));
        let (mut arriving, sender) = (SignalsInfo::<WithOrigin>::new(wanted)?, waker.clone());
        std::thread::spawn(move || {
            arriving
                .forever()
                .try_for_each(|origin| sender.send((origin.signal, origin.process.is_some())))
        });
        Ok(Self { launcher, signals, waker, child: None, status: None })
    }

    pub fn spawn(&mut self, mut command: Command) -> Result<()> {
        self.child = Some(
            command
                .spawn()
                .with_context(|| format!("cannot run {}", command.get_program().display()))?,
        );
        Ok(())
    }

    pub fn signal_command(&self, signal: i32) {
        self.child.iter().for_each(|child| Launcher::forward(child, signal));
    }

    pub fn command_is_running(&self) -> bool {
        self.child.is_some()
    }

    pub fn command_has_ended(&self) -> bool {
        self.status.is_some()
    }

    /// Waits for a signal, passes it on if it is the command's, and notices the command's end.
    pub fn next(&mut self, timeout: Duration, saves: bool) -> Event {
        let (signal, from_process) = self.signals.recv_timeout(timeout).unwrap_or_default();
        let event = match signal {
            SIGINT | SIGQUIT => Event::Interrupt,
            SIGTERM | SIGHUP => Event::Terminate,
            SIGUSR1 if saves => Event::Save,
            SIGUSR2 => Event::TogglePause,
            _ => Event::Wake,
        };
        // A hang-up goes only to the session's leader, which may be us.
        if signal == SIGHUP
            || (from_process
                && (matches!(event, Event::Interrupt | Event::Terminate)
                    || (signal == SIGUSR1 && !saves)))
        {
            self.signal_command(signal);
        }
        if let Some(Ok(Some(exit))) = self.child.as_mut().map(Child::try_wait) {
            (self.child, self.status) = (
                None,
                Some(Status(
                    exit.code().or(exit.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
                )),
            );
        }
        event
    }

    /// Runs `work`, which consumes the recording, and stops that when it is time.
    pub fn run<T: Send + 'static>(
        &mut self,
        control: &Control,
        duration: Option<Duration>,
        saves: bool,
        work: impl FnOnce() -> T + Send + 'static,
        mut tick: impl FnMut(),
    ) -> T {
        let (waker, (done, result)) = (self.waker.clone(), channel());
        let worker = std::thread::spawn(move || {
            let _ = done.send(work());
            let _ = waker.send((0, false));
        });
        let (mut deadline, mut stopped_at) =
            (duration.map(|duration| Instant::now() + duration), None::<Instant>);
        loop {
            let timeout = deadline
                .and_then(|deadline| deadline.checked_duration_since(Instant::now()))
                .map_or(TICK, |left| left.min(TICK));
            let now_or_after = |grace| {
                Some(deadline.unwrap_or(Instant::now() + grace).min(Instant::now() + grace))
            };
            match self.next(timeout, saves) {
                Event::Save => control.save(),
                Event::TogglePause => control.toggle_pause(),
                // Finishing can hang on a stalled disk. What is written so far is readable.
                Event::Interrupt | Event::Terminate
                    if !self.command_is_running()
                        && stopped_at.is_some_and(|at| at.elapsed() > GRACE) =>
                {
                    crate::terminal::say(
                        "error: gave up waiting for the disk; the trace ends early",
                    );
                    std::process::exit(1);
                }
                Event::Interrupt | Event::Terminate if !self.command_is_running() => {
                    deadline = now_or_after(Duration::ZERO)
                }
                Event::Terminate => deadline = now_or_after(GRACE),
                Event::Interrupt | Event::Wake => {}
            }
            if self.command_has_ended()
                || deadline.is_some_and(|deadline| deadline <= Instant::now())
            {
                stopped_at.get_or_insert_with(Instant::now);
                control.stop();
            }
            let finished = worker.is_finished();
            match result.try_recv() {
                Ok(result) => return result,
                Err(_) if finished => {
                    std::panic::resume_unwind(worker.join().err().unwrap_or(Box::new(())))
                }
                Err(_) => tick(),
            }
        }
    }

    /// Lets the command finish, and gives its status.
    pub fn wait(&mut self) -> Result<Status> {
        while self.command_is_running() {
            self.next(TICK, false);
        }
        Ok(self.status.unwrap_or(Status::DONE))
    }
}
