//! Answers questions about traces, decoding their chunks in parallel.
//!
//! ```
//! use gputrace_query::{Filter, Metrics, Session, Timeline};
//!
//! # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/vector_add.gputrace");
//! let session = Session::open([path])?;
//! let timeline = Timeline::load(&session, &Filter::default())?;
//! let metrics = Metrics::named(&session, &["EuActive"])?;
//! for kernel in timeline.kernels()? {
//!     let active = kernel.figures(&metrics).values[0];
//!     println!("{}: {} ns, {active:?} % active", kernel.name, kernel.times.total_ns);
//! }
//! # Ok::<(), gputrace_query::Error>(())
//! ```

mod attribution;
mod diff;
mod error;
mod kernels;
mod metrics;
pub mod names;
pub mod roofline;
mod samples;
mod session;
mod statistics;
mod table;
mod timeline;
mod totals;
pub mod verdict;
pub mod views;

pub use attribution::{Basis, Estimate};
pub use diff::{Change, Diff, DiffRow};
pub use error::Error;
pub use kernels::Kernel;
pub use metrics::{Figures, Metrics};
pub use samples::{SampleBatch, SampleChunk, Samples};
pub use session::{Filter, Session, Stream};
pub use statistics::Times;
pub use table::{Cell, Row, Table};
pub use timeline::{Overview, Place, Selection, Timeline};
pub use totals::{Total, total};
