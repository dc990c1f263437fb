//! Chrome's trace event JSON, as PyTorch, unitrace and cliloader write it.

use std::collections::HashMap;
use std::fmt;

use gputrace_trace::{Site, Span, SpanKind, clip_name};
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Launches, Queues, labels};
use crate::Error;

/// Lines of a program's own output can look like JSON too. So many are tried.
const MAX_STARTS: usize = 256;

#[derive(Deserialize, Default)]
#[serde(default)]
struct Event<'a> {
    ph: Value,
    cat: Value,
    name: Value,
    #[serde(borrow)]
    ts: Option<&'a RawValue>,
    #[serde(borrow)]
    dur: Option<&'a RawValue>,
    pid: Value,
    tid: Value,
    args: Value,
}

/// Microseconds as nanoseconds. A float would lose the last digits of times since 1970.
fn nanoseconds(value: Option<&RawValue>) -> Option<i128> {
    let text = value?.get().trim_matches('"');
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    match (whole.parse::<u64>(), format!("{fraction:0<4.4}").parse::<u16>()) {
        (Ok(whole), Ok(tenths)) if fraction.bytes().all(|byte| byte.is_ascii_digit()) => {
            Some(i128::from(whole) * 1000 + i128::from((tenths + 5) / 10))
        }
        _ => text
            .parse::<f64>()
            .ok()
            .filter(|us| us.abs() < 1e17)
            .map(|us| (us * 1e3).round() as i128),
    }
}

fn id(value: &Value) -> u32 {
    value.as_u64().or_else(|| value.as_str()?.parse().ok()).unwrap_or(0) as u32
}

#[derive(Default)]
struct Reader {
    launches: Launches,
    queues: Queues,
    labels: HashMap<String, Option<(Site, u64)>>,
    base_ns: u64,
    from_cliloader: bool,
    /// PyTorch ties launches to their calls by number: the launches' places, and each call's place.
    correlated: Vec<(u64, usize)>,
    calls: HashMap<u64, usize>,
}

impl Reader {
    fn classify(&mut self, event: &Event<'_>) -> Option<(Site, u64)> {
        let (name, args) = (event.name.as_str().unwrap_or("(unnamed)"), &event.args);
        let plain = |kind, name: &str| Site { kind, name: clip_name(name), ..Site::default() };
        let mut interpret = |label: &str| {
            self.labels.entry(label.into()).or_insert_with(|| labels::interpret(label)).clone()
        };
        let sizes = |key: &str| [0, 1, 2].map(|axis| args[key][axis].as_u64().unwrap_or(0));
        // cliloader puts a queue's commands on a thread whose id has a fraction, or is their name.
        let on_queue = event.tid.is_f64() || (self.from_cliloader && event.tid.is_string());
        match event.cat.as_str().unwrap_or_default().to_ascii_lowercase().as_str() {
            "kernel" => {
                let (site, _) = interpret(name)
                    .filter(|(site, _)| site.kind == SpanKind::Kernel)
                    .unwrap_or((plain(SpanKind::Kernel, name), 0));
                let (grid, local_size) = (sizes("grid"), sizes("block"));
                let global_size =
                    std::array::from_fn(|axis| grid[axis].saturating_mul(local_size[axis]));
                Some((if grid[0] > 0 { Site { global_size, local_size, ..site } } else { site }, 0))
            }
            category @ ("gpu_memcpy" | "gpu_memset") => {
                let detail =
                    name.split_whitespace().find_map(labels::direction).unwrap_or_default().into();
                let name = if category == "gpu_memcpy" { "copy" } else { "fill" };
                Some((
                    Site { detail, ..plain(SpanKind::Transfer, name) },
                    args["bytes"].as_u64().unwrap_or(0),
                ))
            }
            "gpu_op" => interpret(name),
            "" if on_queue && !name.ends_with("(Queued)") && !name.ends_with("(Submitted)") => {
                interpret(name.trim_end_matches(" (Execution)"))
            }
            "xpu_runtime" | "cuda_runtime" | "xpu_driver" => Some((plain(SpanKind::Call, name), 0)),
            "" | "cpu_op"
                if !on_queue
                    && ["ze", "cl"].iter().any(|api| {
                        name.strip_prefix(api)
                            .is_some_and(|rest| rest.starts_with(char::is_uppercase))
                    }) =>
            {
                Some((plain(SpanKind::Call, name.split('(').next()?), 0))
            }
            "user_annotation" => Some((plain(SpanKind::Range, name), 0)),
            _ => None,
        }
    }

    fn add(&mut self, event: &Event<'_>) -> Result<(), String> {
        if event.name == "clintercept_start_time" {
            (self.from_cliloader, self.base_ns) =
                (true, event.args["start_time"].as_u64().unwrap_or(0).saturating_mul(1000));
        }
        let complete = event.ph.as_str().is_some_and(|phase| phase.eq_ignore_ascii_case("X"));
        let Some((site, value)) = complete.then(|| self.classify(event)).flatten() else {
            return Ok(());
        };
        let start = nanoseconds(event.ts).and_then(|ns| u64::try_from(ns).ok());
        let (Some(start_ns), Some(duration)) = (start, nanoseconds(event.dur)) else {
            return Err(format!("the event {:.60} has no valid \"ts\" and \"dur\"", site.name));
        };
        let is_work = site.kind.is_device_work();
        let queue =
            if is_work { self.queues.number(format!("{} {}", event.pid, event.tid)) } else { 0 };
        if let Some(number) = event.args["correlation"].as_u64() {
            let place = self.launches.spans.len();
            if is_work {
                self.correlated.push((number, place))
            } else {
                _ = self.calls.insert(number, place)
            }
        }
        let duration_ns = u64::try_from(duration).ok();
        let span = Span {
            invalid: is_work && duration_ns.is_none(),
            start_ns,
            duration_ns: duration_ns.unwrap_or(0),
            value,
            ..Span::default()
        };
        self.launches.push(
            Site { pid: id(&event.pid), tid: id(&event.tid), queue, call: "".into(), ..site },
            span,
        );
        Ok(())
    }

    fn finish(mut self) -> Launches {
        self.launches
            .spans
            .iter_mut()
            .for_each(|(_, span)| span.start_ns = span.start_ns.saturating_add(self.base_ns));
        for (number, place) in self.correlated {
            let Some(&(call_site, call)) =
                self.calls.get(&number).map(|&call| &self.launches.spans[call])
            else {
                continue;
            };
            let ((site, span), Site { pid, tid, .. }) =
                (self.launches.spans[place], &self.launches.sites[call_site]);
            let site = Site { pid: *pid, tid: *tid, ..self.launches.sites[site].clone() };
            self.launches.push(site, Span { shared_call: true, call: Some(call.time()), ..span });
            self.launches.spans.swap_remove(place);
        }
        self.launches
    }
}

/// Takes a list of events, or an object that holds one.
impl<'de> Visitor<'de> for &mut Reader {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list of trace events")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> Result<(), A::Error> {
        while let Some(event) = events.next_element()? {
            self.add(&event).map_err(de::Error::custom)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key::<String>()? {
            match key.to_ascii_lowercase().as_str() {
                "traceevents" => members.next_value_seed(&mut *self)?,
                "basetimenanoseconds" => self.base_ns = members.next_value()?,
                _ => _ = members.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

pub fn read(text: &str, launches: &mut Launches) -> Result<(), Error> {
    let opening = labels::pattern(r#"(?m)^[ \t]*(\[\s*[\{\[]|\{\s*")"#);
    let (mut from, mut failure) = (0, None);
    for _ in 0..MAX_STARTS {
        let Some(start) = opening.find_at(text, from).map(|found| found.start()) else { break };
        let mut reader = Reader::default();
        let result =
            (&mut reader).deserialize(&mut serde_json::Deserializer::from_str(&text[start..]));
        let found = !reader.launches.spans.is_empty();
        match result {
            // The format lets a list stay open, so that a crash does not spoil it.
            Err(error)
                if !(found
                    && (error.is_eof() || error.to_string().starts_with("trailing comma"))) =>
            {
                let line = text[..start].matches('\n').count() + error.line();
                let reason =
                    error.to_string().split(" at line ").next().unwrap_or_default().to_owned();
                let error = Error::Timeline { line, reason: format!("invalid JSON: {reason}") };
                if found {
                    return Err(error);
                }
                failure = failure.or(Some(error));
            }
            result if found => {
                *launches = Launches {
                    ends_early: result.is_err_and(|error| error.is_eof()),
                    ..reader.finish()
                };
                return Ok(());
            }
            _ => {}
        }
        from = text[start..].find('\n').map_or(text.len(), |end| start + end + 1);
    }
    failure.map_or(Ok(()), Err)
}
