//! The gputrace file: append-only, checksummed frames of compressed Cap'n Proto.
//!
//! ```
//! use gputrace_trace::{EventChunk, Header, Sealed, Site, Span, SpanKind, Trace, Writer};
//!
//! let mut events = EventChunk::default();
//! events.sites.push(Site { kind: SpanKind::Kernel, name: "VectorAdd".into(), ..Site::default() });
//! events.spans.push(Span { start_ns: 1_000, duration_ns: 7_000, ..Span::default() });
//!
//! let mut writer = Writer::new(Vec::new(), &Header::new("example"))?;
//! writer.append(&Sealed::events(&events)?)?;
//! let trace = Trace::from_bytes(writer.finish()?, "example")?;
//! assert_eq!(trace.summary()?.launches, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assembler;
mod clock;
mod error;
mod events;
mod frame;
mod header;
mod index;
mod loss;
mod mapping;
mod message;
mod output;
mod parallel;
mod reader;
mod reports;
mod scan;
mod table;
mod verify;
mod writer;

#[allow(missing_docs, dead_code, unsafe_code, clippy::all, clippy::undocumented_unsafe_blocks)]
#[rustfmt::skip]
mod trace_capnp;

pub use assembler::Assembler;
pub use clock::{ClockMap, ClockPair, TimeRange, nearest_with_low_bits, on_second_lap};
pub use error::{Damage, Error, Malformed};
pub use events::{
    ApiDevice, EventChunk, EventGatherer, MAX_NAME_BYTES, Site, Span, SpanKind, clip_name,
};
pub use frame::{Entry, FORMAT_VERSION, FrameKind, MAGIC};
pub use header::{Header, HostClocks};
pub use index::{StreamTotals, Summary};
pub use loss::{Loss, LossKind};
pub use output::AtomicFile;
pub use parallel::ordered;
pub use reader::Trace;
pub use reports::{ChunkInfo, Intervals, ReportChunk};
pub use verify::{Repair, repair, verify};
pub use writer::{Sealed, Writer};
