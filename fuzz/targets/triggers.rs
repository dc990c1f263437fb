//! Conditions of `--trigger`.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = text.parse::<gputrace_record::Condition>();
});
