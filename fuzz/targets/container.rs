//! Changes a fixture inside its frames, then mends the compression and the checksums, which
//! would otherwise stop nearly every input at the door. Odd first bytes give the input as it is.
#![no_main]

use gputrace_trace::Trace;

const FIXTURES: [&[u8]; 3] = [
    include_bytes!("../../fixtures/vector_add.gputrace"),
    include_bytes!("../../fixtures/marks.gputrace"),
    include_bytes!("../../fixtures/level_zero.gputrace"),
];
const PREAMBLE: usize = 16;
const HEADER: usize = 64;

fn put(frame: &mut [u8], at: usize, value: u32) {
    frame[at..at + 4].copy_from_slice(&value.to_le_bytes());
}

/// Each edit is four bytes: a frame's number, a place in its header and expanded payload, a value.
fn edited(fixture: &[u8], edits: &[u8]) -> Vec<u8> {
    let (mut file, mut rest) = (fixture[..PREAMBLE].to_vec(), &fixture[PREAMBLE..]);
    for number in 0.. {
        let Some(stored) = rest.get(24..28) else { break };
        let frame;
        (frame, rest) =
            rest.split_at(HEADER + u32::from_le_bytes(stored.try_into().unwrap()) as usize);
        let mut own = edits.chunks_exact(4).filter(|edit| edit[0] % 12 == number).peekable();
        let mut frame = frame.to_vec();
        if own.peek().is_some() {
            let payload = zstd::decode_all(&frame.split_off(HEADER)[..]).unwrap_or_default();
            frame.extend(payload);
            for edit in own {
                let at = usize::from(u16::from_le_bytes([edit[1], edit[2]])) % frame.len();
                frame[at] = edit[3];
            }
            let payload = frame.split_off(HEADER);
            let stored = zstd::bulk::compress(&payload, 1).unwrap();
            put(&mut frame, 24, stored.len() as u32);
            put(&mut frame, 56, crc32fast::hash(&stored));
            frame.extend(stored);
        } else if rest.is_empty() {
            // The end frame names its own offset.
            put(&mut frame, 40, file.len() as u32);
        }
        let checksum = crc32fast::hash(&frame[..60]);
        put(&mut frame, 60, checksum);
        file.extend(frame);
    }
    file
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let file = match data {
        [first, edits @ ..] if first % 2 == 0 => {
            edited(FIXTURES[usize::from(first / 2) % 3], edits)
        }
        _ => data.to_vec(),
    };
    if let Ok(trace) = Trace::from_bytes(file, "fuzzed") {
        let _ = gputrace_fuzz::exercise(trace);
    }
});
