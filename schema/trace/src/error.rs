use std::io;
use std::path::PathBuf;

use crate::{FORMAT_VERSION, TimeRange};

/// Why a trace cannot be read at all. Lesser faults are [`Damage`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is not a gputrace file: it {looks}", path.display())]
    Foreign { path: PathBuf, looks: &'static str },
    #[error(
        "{} comes from a newer gputrace: it needs format version {needs}, and this one reads \
         version {FORMAT_VERSION}", path.display()
    )]
    Newer { path: PathBuf, needs: u32 },
    #[error(
        "{} comes from a newer gputrace: the frame at byte {offset} is required, and its kind \
         {kind} is unknown here", path.display()
    )]
    RequiredFrame { path: PathBuf, offset: u64, kind: u16 },
    #[error("cannot read the header of {}, without which nothing can be decoded: {cause}", path.display())]
    Header { path: PathBuf, cause: Malformed },
    #[error("{} shrank or became unreadable while it was being read", path.display())]
    Shrank { path: PathBuf },
}

/// What is wrong with some stored bytes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub(crate) String);

impl From<&str> for Malformed {
    fn from(reason: &str) -> Self {
        Self(reason.into())
    }
}

impl From<capnp::Error> for Malformed {
    fn from(error: capnp::Error) -> Self {
        Self(format!("invalid message: {error}"))
    }
}

impl From<gputrace_hardware::Error> for Malformed {
    fn from(error: gputrace_hardware::Error) -> Self {
        Self(error.to_string())
    }
}

/// A part of a trace that was left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    /// Where it starts in the file.
    pub offset: u64,
    /// How many bytes it spans.
    pub bytes: u64,
    /// The time that it held, as far as that can be told.
    pub time: Option<TimeRange>,
    /// What was found there.
    pub cause: Malformed,
}
