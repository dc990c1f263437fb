//! Numbers and names as people read them.

use std::borrow::Cow;

use gputrace_hardware::Metric;

/// Text that cannot steer a terminal: control characters and direction overrides are escaped.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    text.chars()
        .map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// Three significant digits, or more for whole numbers from 1,000.
pub fn number(value: f64) -> String {
    let decimals = match value.abs() {
        0.0 | 99.95.. => 0,
        9.995.. => 1,
        0.1.. => 2,
        _ => 3,
    };
    format!("{value:.decimals$}")
}

/// The value in the largest of the units, each 1,000 times the last, that keeps it from 1.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut step = 0;
    while value.abs() >= 999.5 && step + 1 < units.len() {
        (value, step) = (value / 1000.0, step + 1);
    }
    let digits = if step == 0 && value.fract() == 0.0 { format!("{value}") } else { number(value) };
    digits + units[step]
}

/// Such as `7.25 us`.
pub fn duration(ns: u64) -> String {
    scaled(ns as f64, &[" ns", " us", " ms", " s"])
}

/// Such as `4.19 MB`.
pub fn bytes(bytes: f64) -> String {
    scaled(bytes, &[" B", " kB", " MB", " GB", " TB", " PB"])
}

/// Such as `20,002`.
pub fn count(count: u64) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// Such as `1 launch` or `20,002 launches`.
pub fn counted(number: u64, one: &str, many: &str) -> String {
    format!("{} {}", count(number), if number == 1 { one } else { many })
}

/// A metric's value with its unit, such as `62.1%` or `1.30 GHz`.
pub fn metric(metric: &Metric, value: f64) -> String {
    match metric.units.as_str() {
        "percent" => format!("{value:.1}%"),
        "ns" => duration(value.round() as u64),
        "us" => duration((value * 1e3).round() as u64),
        "hz" => scaled(value, &[" Hz", " kHz", " MHz", " GHz"]),
        "bytes" => bytes(value.round()),
        "gbps" => number(value) + " GB/s",
        _ => scaled(
            if metric.integer { value.round() } else { value },
            &["", "k", "M", "G", "T", "P"],
        ),
    }
}

/// A bound on that value, such as `±0.3`; nothing if it is too small to show.
pub fn bound(metric: &Metric, value: f64, bound: f64) -> String {
    match metric.units.as_str() {
        "percent" if bound >= 0.05 => format!("±{bound:.1}"),
        "percent" => String::new(),
        _ if bound < 0.0005 * value || bound < 0.5 => String::new(),
        _ if bound < value => format!("±{:.1}%", 100.0 * bound / value),
        _ => format!("±{}", self::metric(metric, bound)),
    }
}
