//! Between a frame's payload and its Cap'n Proto message.

use std::cell::RefCell;
use std::io::{self, Write};

use capnp::Word;
use capnp::message::{Builder, HeapAllocator, ReaderOptions};
use capnp::traits::Owned;
use zstd::bulk::Decompressor;
use zstd::zstd_safe::{CCtx, CParameter};

use crate::Malformed;

/// The fastest level that still codes literals, which is all that the columns need.
const LEVEL: i32 = 1;

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

pub(crate) type Message = Builder<HeapAllocator>;

/// The lengths of a message's last two parts. Each differs in kind from what comes before it, so
/// it gets compressed blocks, and with them a code table, of its own.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sections(pub [usize; 2]);

/// The compressed message and its length before that.
pub(crate) fn compress((message, sections): &(Message, Sections)) -> io::Result<(Vec<u8>, usize)> {
    let bytes = capnp::serialize::write_message_to_words(message);
    let (rest, last) = bytes.split_at(bytes.len() - sections.0[1]);
    let (first, middle) = rest.split_at(rest.len() - sections.0[0]);
    let stored = COMPRESSOR.with_borrow_mut(|context| {
        let mut encoder = zstd::Encoder::with_context(Vec::new(), context);
        encoder.set_parameter(CParameter::CompressionLevel(LEVEL))?;
        encoder.set_pledged_src_size(Some(bytes.len() as u64))?;
        for part in [first, middle] {
            encoder.write_all(part)?;
            encoder.flush()?;
        }
        encoder.write_all(last)?;
        encoder.finish()
    });
    Ok((stored?, bytes.len()))
}

/// Expands a payload whose declared size has been checked, and hands its root to `read`.
pub(crate) fn expand<Root: Owned, T>(
    payload: &[u8],
    expanded_bytes: u32,
    read: impl FnOnce(Root::Reader<'_>) -> Result<T, Malformed>,
) -> Result<T, Malformed> {
    let mut words = Word::allocate_zeroed_vec(expanded_bytes as usize / 8);
    let buffer = Word::words_to_bytes_mut(&mut words);
    let length = DECOMPRESSOR
        .with_borrow_mut(|decompressor| decompressor.decompress_to_buffer(payload, buffer))
        .map_err(|error| {
            Malformed(format!("the payload does not expand to its declared size: {error}"))
        })?;
    let mut bytes = &Word::words_to_bytes(&words)[..length];
    // Every part is read once, so a message that makes us read more has pointers that overlap.
    let options = *ReaderOptions::new().traversal_limit_in_words(Some(2 * words.len() + 64));
    let message = capnp::serialize::read_message_from_flat_slice(&mut bytes, options)?;
    read(message.get_root()?)
}

pub(crate) fn text(field: capnp::Result<capnp::text::Reader<'_>>) -> Result<String, Malformed> {
    Ok(String::from_utf8_lossy(field?.as_bytes()).into_owned())
}

/// Reads a list of at most `limit` elements.
pub(crate) fn list<L: IntoIterator<IntoIter: ExactSizeIterator>, T>(
    what: &str,
    limit: usize,
    list: capnp::Result<L>,
    read: impl FnMut(L::Item) -> Result<T, Malformed>,
) -> Result<Vec<T>, Malformed> {
    let elements = list?.into_iter();
    if elements.len() > limit {
        return Err(Malformed(format!(
            "it declares {} {what}; the limit is {limit}",
            elements.len()
        )));
    }
    elements.map(read).collect()
}
