//! Records Intel GPU counters and a program's kernel launches, on Linux.
//!
//! ```no_run
//! let meter = gputrace_record::Meter::open()?;
//! let ((), reading) = meter.measure(|| println!("run your kernels here, and wait for them"))?;
//! println!("{:?} % active", reading.get("EuActive"));
//! # Ok::<(), gputrace_record::Error>(())
//! ```
//!
//! Three kinds of thread keep the stream drained whatever the disk does:
//!
//! ```text
//! Source (one each) --bounded, drops--> pipeline --bounded, waits--> the reader of Outputs
//!          probes' shared rings ----------^
//! ```
#![cfg(target_os = "linux")]

mod adapter;
mod collector;
mod drm;
mod error;
mod flight;
mod gate;
mod gpu;
mod host;
mod injection;
mod launcher;
mod live;
mod meter;
mod pipeline;
mod recording;
mod replay;
pub mod setup;
mod source;
mod trigger;

pub use adapter::{Adapter, ChoiceError};
pub use collector::Collector;
pub use error::{Error, Membership, Refusal};
pub use flight::FlightRing;
pub use gpu::{Gpu, Stream};
pub use host::{User, host_header, now_ns, rank};
pub use injection::Injection;
pub use launcher::Launcher;
pub use meter::{Meter, Reading};
pub use recording::{Control, Outcome, Output, Recording, Settings, capture};
pub use replay::Replay;
pub use source::Source;
pub use trigger::{Capture, Condition, NameMatcher, TriggerOutcome};
