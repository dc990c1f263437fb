//! IGT recordings, of both drivers.
#![no_main]

use std::path::Path;

use gputrace_convert::Input;
use gputrace_hardware::Catalog;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let path = std::env::temp_dir().join(format!("gputrace-fuzz-{}", std::process::id()));
    std::fs::write(&path, data).unwrap();
    let input = Input::open(&path, &Catalog::scan(Path::new("")));
    std::fs::remove_file(path).unwrap();
    input.into_iter().for_each(gputrace_fuzz::import);
});
