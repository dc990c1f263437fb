//! Single values in CSV and JSON.

use std::borrow::Cow;

use gputrace_hardware::Value;
use gputrace_query::Cell;

use super::Format;
use crate::words::printable;

/// JSON allows DEL and the C1 controls as they are, but terminals obey them.
pub fn escape_more(json: &str) -> Cow<'_, str> {
    let obeyed = |c: char| ('\u{7f}'..='\u{9f}').contains(&c);
    if !json.contains(obeyed) {
        return json.into();
    }
    json.chars()
        .map(|c| if obeyed(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() })
        .collect()
}

pub fn put_text(out: &mut Vec<u8>, format: Format, text: &str) {
    if format != Format::Csv {
        return out
            .extend_from_slice(escape_more(&serde_json::Value::from(text).to_string()).as_bytes());
    }
    // A spreadsheet would run a cell that starts like a formula; an apostrophe makes it text.
    let text = printable(text);
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    let field = match text.contains([',', '"', ';']) {
        true => format!("\"{guard}{}\"", text.replace('"', "\"\"")),
        false => format!("{guard}{text}"),
    };
    out.extend_from_slice(field.as_bytes());
}

#[inline(always)]
pub fn put_integer(out: &mut Vec<u8>, number: u64) {
    match number {
        // Most counters are zero most of the time.
        0..10 => out.push(b'0' + number as u8),
        _ => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
    }
}

#[inline(always)]
pub fn put_value(out: &mut Vec<u8>, format: Format, value: Option<Value>) {
    match value {
        Some(Value::Integer(number)) => match u64::try_from(number) {
            Ok(number) => put_integer(out, number),
            Err(_) => out.extend_from_slice(number.to_string().as_bytes()),
        },
        Some(Value::Float(0.0)) => out.extend_from_slice(b"0.0"),
        Some(Value::Float(number)) if number.is_finite() => {
            out.extend_from_slice(zmij::Buffer::new().format_finite(number).as_bytes())
        }
        _ if format == Format::Csv => {}
        _ => out.extend_from_slice(b"null"),
    }
}

pub fn put_cell(out: &mut Vec<u8>, format: Format, cell: &Cell) {
    match *cell {
        Cell::Null => put_value(out, format, None),
        Cell::Text(ref text) => put_text(out, format, text),
        Cell::Count(number) | Cell::Duration(number) | Cell::Time(number) | Cell::Bytes(number) => {
            put_integer(out, number)
        }
        Cell::Percent(number) | Cell::Number(number) => {
            put_value(out, format, Some(Value::Float(number)))
        }
        Cell::Flag(flag) => out.extend_from_slice(if flag { b"true" } else { b"false" }),
    }
}
