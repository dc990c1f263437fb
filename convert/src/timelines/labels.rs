//! What unitrace and cliloader pack into a command's name.

use std::sync::LazyLock;

use gputrace_trace::{Site, SpanKind, clip_name};
use regex_lite::Regex;

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("our own patterns are valid")
}

fn sizes(text: &str) -> [u64; 3] {
    let mut numbers = text.split([';', 'x']).map(|number| number.trim().parse().unwrap_or(0));
    std::array::from_fn(|_| numbers.next().unwrap_or(1))
}

fn place(letter: char) -> Option<&'static str> {
    match letter {
        'H' | 'M' => Some("host"),
        'D' => Some("device"),
        'S' => Some("shared"),
        _ => None,
    }
}

/// `host to device` from `H2D`, `M2D` or `HtoD`, and `device` from `D`.
pub fn direction(code: &str) -> Option<String> {
    match code.trim().replace("to", "2").chars().collect::<Vec<_>>()[..] {
        [only] => place(only).map(String::from),
        [from, '2', to] => Some(format!("{} to {}", place(from)?, place(to)?)),
        _ => None,
    }
}

fn transfer(call: &str, rest: &str) -> Option<(Site, u64)> {
    let kinds = [
        ("Fill", "fill", ""),
        ("Memset", "fill", ""),
        ("Read", "read", "device to host"),
        ("WriteBuffer", "write", "host to device"),
    ];
    let others = [
        ("WriteImage", "write", "host to device"),
        ("Copy", "copy", ""),
        ("Memcpy", "copy", ""),
        ("Unmap", "unmap", ""),
        ("Map", "map", ""),
    ];
    let (_, name, usual) =
        kinds.into_iter().chain(others).find(|(word, ..)| call.contains(word))?;
    let words = || rest.split(['(', ')', '[', ']', ';', ' ']);
    let detail = words().find_map(direction).unwrap_or(usual.into());
    let site = Site {
        kind: SpanKind::Transfer,
        name: name.into(),
        detail: detail.into(),
        call: clip_name(call),
        ..Site::default()
    };
    Some((site, words().find_map(|word| word.parse().ok()).unwrap_or(0)))
}

/// A kernel or transfer, with the bytes that it moved. Barriers, event resets and the like are neither.
pub fn interpret(label: &str) -> Option<(Site, u64)> {
    static API: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^((?:zeCommandList|clEnqueue)[A-Z]\w*)(.*)$"));
    static UNITRACE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^\[SIMD(?:_ANY|\d+) \{([\d; ]+)\} \{([\d; ]+)\}\]$"));
    static CLILOADER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(\w+)(?: SIMD\d+| [A-Z]+=\d+| GWO\[[^\]]*\]| GWS\[([^\]]*)\]| LWS\[([^\]]*)\])+$",
        )
    });
    let label = label
        .strip_prefix("Tile #")
        .and_then(|rest| rest.split_once(": "))
        .map_or(label, |(_, name)| name);
    if let Some(found) = API.captures(label) {
        return transfer(&found[1], &found[2]);
    }
    let suffix = label.rfind("[SIMD").and_then(|at| Some((at, UNITRACE.captures(&label[at..])?)));
    let (name, global_size, local_size) = if let Some((at, found)) = suffix {
        let (groups, local) = (sizes(&found[1]), sizes(&found[2]));
        (&label[..at], std::array::from_fn(|axis| groups[axis].saturating_mul(local[axis])), local)
    } else if let Some(found) = label.contains(' ').then(|| CLILOADER.captures(label)).flatten() {
        let size = |group| found.get(group).map_or([0; 3], |text| sizes(text.as_str()));
        (&label[..found[1].len()], size(2), size(3))
    } else {
        (label, [0; 3], [0; 3])
    };
    Some((
        Site {
            kind: SpanKind::Kernel,
            name: clip_name(name),
            global_size,
            local_size,
            ..Site::default()
        },
        0,
    ))
}
