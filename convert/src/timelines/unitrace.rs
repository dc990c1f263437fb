//! The lines that `unitrace -t` prints:
//! `Thread 7 Device 0x4f : NAME [ns] 10 (append) 20 (submit) 30 (start) 40 (end)`.

use std::collections::HashMap;

use gputrace_trace::{Site, Span, TimeRange};

use super::{Launches, Queues, labels};
use crate::Error;

/// The thread, device and name before `[ns]`. The program's own output may come first on the line.
fn head(text: &str) -> Option<(u32, &str, &str)> {
    text.to_ascii_lowercase().match_indices("thread").take(64).find_map(|(at, word)| {
        let (ids, name) = text[at + word.len()..].split_once(':')?;
        let [thread, label, device] = ids.split_whitespace().take(4).collect::<Vec<_>>()[..] else {
            return None;
        };
        let name = name.trim();
        let name = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')).unwrap_or(name);
        label.eq_ignore_ascii_case("device").then_some((thread.parse().ok()?, device, name))
    })
}

/// The append, start and end times after `[ns]`.
fn times(text: &str) -> Option<[u64; 3]> {
    let mut words = text.split_whitespace();
    let [append, _, start, end] = ["(append)", "(submit)", "(start)", "(end)"].map(|label| {
        let time = words.next()?.parse().ok()?;
        words.next()?.get(..label.len())?.eq_ignore_ascii_case(label).then_some(time)
    });
    Some([append?, start?, end?])
}

/// Says whether the text is such a timeline.
pub fn read(text: &str, launches: &mut Launches) -> Result<bool, Error> {
    let (mut found, mut broken, mut queues, mut known) =
        (false, None, Queues::default(), HashMap::new());
    for (line, number) in text.split_inclusive(['\n', '\r']).scan(1, |number, line| {
        Some((line, std::mem::replace(number, *number + usize::from(line.ends_with('\n')))))
    }) {
        let lowered = line.to_ascii_lowercase();
        let parts = lowered
            .find(" [ns]")
            .or_else(|| lowered.find("\t[ns]"))
            .and_then(|at| head(&line[..at]).zip(times(&line[at + 5..])));
        let Some(((tid, device, label), [append, start, end])) =
            parts.filter(|_| lowered.matches("(append)").count() == 1)
        else {
            if lowered.contains("(submit)")
                || lowered.contains("(end)")
                || (lowered.contains("[ns]") && head(line).is_some())
            {
                broken = broken.or(Some((number, !line.ends_with(['\n', '\r']))));
            }
            continue;
        };
        found = true;
        if let Some((site, value)) =
            known.entry(label).or_insert_with(|| labels::interpret(label)).clone()
        {
            let (invalid, call) =
                (end < start || start == 0, Some(TimeRange { start: append, end: append }));
            let (start_ns, duration_ns) = if invalid { (append, 0) } else { (start, end - start) };
            let site = Site {
                tid,
                queue: queues.number(device.to_ascii_lowercase()),
                call: "".into(),
                ..site
            };
            launches.push(
                site,
                Span { invalid, start_ns, duration_ns, call, value, ..Span::default() },
            );
        }
    }
    match broken.filter(|_| found) {
        Some((_, true)) => launches.ends_early = true,
        Some((line, false)) => {
            let reason = "this is part of a timeline line, cut or mixed with other output; mend or delete it".into();
            return Err(Error::Timeline { line, reason });
        }
        None => {}
    }
    Ok(found)
}
