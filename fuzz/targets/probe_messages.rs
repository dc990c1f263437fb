//! What a profiled program could write into the probe's ring.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    gputrace_record::Collector::decode_for_testing(data);
});
