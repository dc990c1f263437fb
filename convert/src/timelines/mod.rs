//! Launches from other tools: Chrome JSON and unitrace's text timeline.

mod chrome;
mod labels;
mod unitrace;

use std::collections::HashMap;
use std::io::Read;

use gputrace_trace::{Site, Span};

use crate::Error;

/// The most text in one timeline.
const MAX_BYTES: u64 = 2 << 30;
/// Real timelines shrink 10 to 30 times under gzip.
const MAX_EXPANSION: u64 = 200;

/// What one timeline holds.
#[derive(Debug, Default)]
pub struct Launches {
    pub(crate) sites: Vec<Site>,
    pub(crate) spans: Vec<(usize, Span)>,
    numbers: HashMap<Site, usize>,
    /// Whether it stops in mid-stream, as when its writer was killed.
    pub ends_early: bool,
}

fn read_at_most(input: impl Read, limit: u64) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    input.take(limit + 1).read_to_end(&mut bytes)?;
    match bytes.len() as u64 > limit {
        true => Err(Error::Unusable(
            "it holds more than the limit for a timeline: 2 GiB, and 200 times its gzipped size",
        )),
        false => Ok(bytes),
    }
}

impl Launches {
    /// Reads either format, gzipped or not. Other output around the data is passed over.
    pub fn read(input: impl Read) -> Result<Self, Error> {
        let mut bytes = read_at_most(input, MAX_BYTES)?;
        if bytes.starts_with(&[0x1f, 0x8b]) {
            let limit = (bytes.len() as u64 * MAX_EXPANSION).clamp(16 << 20, MAX_BYTES);
            bytes = read_at_most(flate2::read::MultiGzDecoder::new(&bytes[..]), limit)?;
        }
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let mut launches = Self::default();
        if !unitrace::read(&text, &mut launches)? {
            chrome::read(&text, &mut launches)?;
        }
        if !launches.sites.iter().any(|site| site.kind.is_device_work()) {
            return Err(Error::Unusable(
                "it holds no launches: expected an IGT recording, Chrome JSON with GPU events, or the output of `unitrace -t`",
            ));
        }
        launches.spans.sort_by_key(|(_, span)| span.start_ns);
        Ok(launches)
    }

    fn push(&mut self, site: Site, span: Span) {
        let number = *self.numbers.entry(site).or_insert_with_key(|site| {
            self.sites.push(site.clone());
            self.sites.len() - 1
        });
        self.spans.push((number, span));
    }
}

/// Numbers queues from 1, in order of appearance.
#[derive(Default)]
struct Queues(HashMap<String, u32>);

impl Queues {
    fn number(&mut self, name: String) -> u32 {
        let next = self.0.len() as u32 + 1;
        *self.0.entry(name).or_insert(next)
    }
}
