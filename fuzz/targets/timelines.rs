//! Other tools' timelines.
#![no_main]

use gputrace_convert::{Input, timelines::Launches};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    Launches::read(data).map(Input::Launches).into_iter().for_each(gputrace_fuzz::import);
});
