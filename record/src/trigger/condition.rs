//! The language of `--trigger`.

use std::str::FromStr;

const FORMS: &str = "a trigger is one of
  'GpuBusy>90 for 50ms'   a metric above (>) or below (<) a value, optionally for a time
  'cpu>80 for 1s'         the machine's CPU load, in percent
  'kernel=VectorAdd'      a launch of that kernel
  'kernel>5ms'            a launch that takes longer; 'kernel=VectorAdd>5ms' for one kernel
  'frame=100'             that frame
  'frame>33ms'            a frame that takes longer
  'key'                   a press of Enter";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Threshold {
    pub above: bool,
    pub value: f64,
    pub hold_ns: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Test {
    Metric(String, Threshold),
    Cpu(Threshold),
    Kernel { name: Option<String>, longer_than_ns: Option<u64> },
    FrameNumber(u64),
    SlowFrame { longer_than_ns: u64 },
    Key,
}

/// When to save a window.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub(super) text: String,
    pub(super) test: Test,
}

impl Condition {
    /// Whether it waits for a key press.
    pub fn is_key(&self) -> bool {
        self.test == Test::Key
    }

    /// Whether only a profiled command can fire it.
    pub fn needs_command(&self) -> bool {
        matches!(self.test, Test::Kernel { .. } | Test::FrameNumber(_) | Test::SlowFrame { .. })
    }
}

fn ns(text: &str) -> Option<u64> {
    u64::try_from(humantime::parse_duration(text.trim()).ok()?.as_nanos())
        .ok()
        .filter(|&ns| ns < u64::MAX / 4)
}

fn threshold(above: bool, text: &str) -> Option<Threshold> {
    let (value, hold_ns) = match text.to_ascii_lowercase().split_once(" for ") {
        Some((value, hold)) => (value.to_owned(), ns(hold)?),
        None => (text.to_owned(), 0),
    };
    let value =
        value.trim().trim_end_matches('%').parse().ok().filter(|value: &f64| value.is_finite())?;
    Some(Threshold { above, value, hold_ns })
}

fn parse(text: &str) -> Option<Test> {
    if text.eq_ignore_ascii_case("key") {
        return Some(Test::Key);
    }
    let (subject, rest) = text.split_at(text.find(['<', '>', '='])?);
    let (subject, sign, rest) = (subject.trim(), &rest[..1], rest[1..].trim());
    Some(match (subject.to_ascii_lowercase().as_str(), sign) {
        ("frame", "=") => Test::FrameNumber(rest.parse().ok().filter(|&number| number > 0)?),
        ("frame", ">") => Test::SlowFrame { longer_than_ns: ns(rest)? },
        ("kernel", ">") => Test::Kernel { name: None, longer_than_ns: Some(ns(rest)?) },
        ("kernel", "=") => {
            // A name can hold `>` too, but never more of them than `<`.
            let (name, longer_than_ns) = match rest.matches('>').count() > rest.matches('<').count()
            {
                true => rest
                    .rsplit_once('>')
                    .and_then(|(name, limit)| Some((name.trim(), Some(ns(limit)?))))?,
                false => (rest, None),
            };
            Test::Kernel {
                name: Some(Some(name).filter(|name| !name.is_empty())?.into()),
                longer_than_ns,
            }
        }
        ("frame" | "kernel" | "", _) | (_, "=") => return None,
        ("cpu", _) => Test::Cpu(threshold(sign == ">", rest)?),
        _ if subject.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
            Test::Metric(subject.into(), threshold(sign == ">", rest)?)
        }
        _ => return None,
    })
}

impl FromStr for Condition {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self { test: parse(text.trim()).ok_or(FORMS)?, text: text.trim().into() })
    }
}
