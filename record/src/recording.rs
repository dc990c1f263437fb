//! Starts, steers and ends a recording.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use gputrace_hardware::Sampling;
use gputrace_trace::{Header, Sealed, TimeRange, Trace, Writer};

use crate::pipeline::Pipeline;
use crate::source::{self, Queue};
use crate::{Capture, Collector, Error, Source, Stream, TriggerOutcome, host_header, now_ns};

/// Sealed frames that may wait for the disk: several seconds at the default period.
const OUTPUT_FRAMES: usize = 32;

/// How to record.
pub struct Settings {
    /// The longest time that one chunk covers, and so the delay before it is given out.
    pub chunk: Duration,
    /// Whether nothing is kept until a resume.
    pub start_paused: bool,
    /// When to save windows. Without it nothing is evaluated while recording.
    pub capture: Option<Capture>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { chunk: Duration::from_millis(250), start_paused: false, capture: None }
    }
}

/// What a recording gives out.
pub enum Output {
    /// Data, to append to a trace or a [`crate::FlightRing`].
    Frame(Sealed),
    /// This time should be saved, and all its frames have been given out.
    Save {
        /// The time to save.
        window: TimeRange,
        /// The trigger or request that asked for it.
        reason: String,
    },
    /// No window will reach back before this time.
    Expire(u64),
}

pub(crate) enum Request {
    TogglePause,
    Save,
    Key,
}

/// Steers a recording from any thread.
#[derive(Clone)]
pub struct Control {
    requests: Sender<(Request, u64)>,
    queue: Arc<Queue>,
}

impl Control {
    /// Ends the recording. Its outputs go on until all that was captured is given out.
    pub fn stop(&self) {
        self.queue.stop.store(true, Relaxed);
    }

    /// Pauses, or resumes.
    pub fn toggle_pause(&self) {
        let _ = self.requests.send((Request::TogglePause, now_ns()));
    }

    /// Saves the time up to now.
    pub fn save(&self) {
        let _ = self.requests.send((Request::Save, now_ns()));
    }

    /// Fires the `key` trigger.
    pub fn press_key(&self) {
        let _ = self.requests.send((Request::Key, now_ns()));
    }
}

/// How a recording went.
#[derive(Debug, Default)]
pub struct Outcome {
    /// What ended it early.
    pub failure: Option<Error>,
    /// For each stream, whether the sampling timer caused any report.
    pub timer_reports: Vec<bool>,
    /// Whether report times strayed from the host's clock, so that they cannot be trusted.
    pub clock_disagrees: bool,
    /// Whether it was paused from start to end.
    pub never_resumed: bool,
    /// Processes whose probe reported in.
    pub processes: u64,
    /// Processes that sent invalid data, and were not listened to after that.
    pub garbled: Vec<u32>,
    /// What each trigger saw.
    pub triggers: Vec<TriggerOutcome>,
}

/// A recording in progress. Iterate over it for its outputs, then [`Self::finish`] it.
pub struct Recording {
    control: Control,
    outputs: Receiver<Output>,
    drains: Vec<JoinHandle<Result<(), Error>>>,
    pipeline: JoinHandle<Outcome>,
}

impl Recording {
    /// Starts recording. Live source `n` feeds stream `n`, and a replay feeds them all.
    pub fn start(
        streams: &[Sampling],
        sources: Vec<Source>,
        collector: Option<Collector>,
        settings: Settings,
    ) -> Result<Self, Error> {
        let (queue, (requests, requested)) = (Arc::new(Queue::default()), mpsc::channel());
        let ((batches, arriving), (given, outputs)) =
            (mpsc::channel(), mpsc::sync_channel(OUTPUT_FRAMES));
        let live = sources.iter().all(|source| source.0.is_live());
        let open_ended = sources.is_empty();
        let pipeline = Pipeline::new(streams, collector, settings, live, given)?;
        let spawn = |(stream, source)| {
            let (queue, batches) = (queue.clone(), batches.clone());
            thread::spawn(move || source::drain(source, stream, &queue, &batches))
        };
        let drains = sources.into_iter().enumerate().map(spawn).collect();
        let control = Control { requests, queue: queue.clone() };
        // With no source to hang up, the pipeline keeps the channel open until it is stopped.
        let keeper = open_ended.then_some(batches);
        let pipeline = thread::spawn(move || pipeline.run(&arriving, &requested, &queue, keeper));
        Ok(Self { control, outputs, drains, pipeline })
    }

    /// A handle that steers it.
    pub fn control(&self) -> Control {
        self.control.clone()
    }

    /// Stops it, discarding outputs that have not been taken.
    pub fn finish(self) -> Outcome {
        self.control.stop();
        drop(self.outputs);
        let join = |handle: JoinHandle<_>| {
            handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        let failure = self.drains.into_iter().filter_map(|drain| Result::err(join(drain))).last();
        let outcome = self.pipeline.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Outcome { failure: failure.or(outcome.failure), ..outcome }
    }
}

impl Iterator for Recording {
    type Item = Output;

    fn next(&mut self) -> Option<Output> {
        self.outputs.recv().ok()
    }
}

/// Records one stream into memory while `work` runs. Returns its result, the trace's bytes and
/// the trace.
pub fn capture<T>(stream: Stream, work: impl FnOnce() -> T) -> Result<(T, Vec<u8>, Trace), Error> {
    /// Stops the recording even if the work panics.
    struct Stopper(Control);
    impl Drop for Stopper {
        fn drop(&mut self) {
            self.0.stop();
        }
    }
    let header = Header { streams: vec![stream.sampling.clone()], ..host_header(Vec::new()) };
    let mut recording =
        Recording::start(&header.streams, vec![stream.into()], None, Settings::default())?;
    let stopper = Stopper(recording.control());
    let writing = thread::spawn(move || {
        let write = |recording: &mut Recording| {
            let mut writer = Writer::new(Vec::new(), &header)?;
            for output in recording {
                if let Output::Frame(sealed) = output {
                    writer.append(&sealed)?;
                }
            }
            writer.finish()
        };
        let bytes = write(&mut recording).map_err(Error::io("keep the trace in memory"));
        recording.finish().failure.map_or(bytes, Err)
    });
    let result = work();
    drop(stopper);
    let bytes = writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    Ok((result, bytes.clone(), Trace::from_bytes(bytes, "the captured trace")?))
}
