//! Query results as CSV or JSON, at full precision. Parts can be formatted on any thread.

mod syntax;

use std::io::{self, Write};

use gputrace_hardware::Metric;
use gputrace_query::{Cell, Row, SampleChunk};
use gputrace_trace::TimeRange;

use syntax::{put_cell, put_integer, put_text, put_value};

/// A format for programs to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A header line, then a line per row.
    Csv,
    /// One object, with the rows under `rows`.
    Json,
    /// An object per line.
    JsonLines,
}

/// Turns rows of one shape into bytes.
#[derive(Debug)]
pub struct Formatter<'a> {
    format: Format,
    keys: &'a [&'a str],
    metrics: &'a [Metric],
    attributed: bool,
    /// What goes before each cell, and before each metric's value.
    cell_leads: Vec<Vec<u8>>,
    metric_leads: Vec<Vec<u8>>,
}

impl<'a> Formatter<'a> {
    /// For rows with these cells and metrics, and with a basis and bounds if they are `attributed`.
    pub fn new(
        format: Format,
        keys: &'a [&'a str],
        metrics: &'a [Metric],
        attributed: bool,
    ) -> Self {
        let lead = |comma: bool, name: &str| {
            let mut lead = if comma { vec![b','] } else { Vec::new() };
            if format != Format::Csv {
                put_text(&mut lead, format, name);
                lead.push(b':');
            }
            lead
        };
        let cell_leads = keys.iter().enumerate().map(|(index, key)| lead(index > 0, key)).collect();
        let metric_leads = metrics
            .iter()
            .enumerate()
            .map(|(index, metric)| lead(index > 0 || format == Format::Csv, &metric.symbol));
        Self { format, keys, metrics, attributed, cell_leads, metric_leads: metric_leads.collect() }
    }

    /// The keys of [`Self::samples`]: the device is named only if there are several.
    pub fn sample_keys(streams: usize) -> &'static [&'static str] {
        &["start_ns", "end_ns", "device"][..if streams > 1 { 3 } else { 2 }]
    }

    #[inline]
    fn json(&self, out: &mut Vec<u8>, text: &str) {
        if self.format != Format::Csv {
            out.extend_from_slice(text.as_bytes());
        }
    }

    /// In JSON every row starts with a comma, and [`Sink`] drops the first.
    #[inline]
    fn open_row(&self, out: &mut Vec<u8>) {
        self.json(out, if self.format == Format::Json { ",\n{" } else { "{" });
    }

    #[inline]
    fn close_row(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(match self.format {
            Format::Csv => b"\n",
            Format::Json => b"}}",
            Format::JsonLines => b"}}\n",
        });
    }

    #[inline]
    fn values(
        &self,
        out: &mut Vec<u8>,
        values: impl Iterator<Item = Option<gputrace_hardware::Value>>,
    ) {
        for (lead, value) in self.metric_leads.iter().zip(values) {
            match self.format {
                Format::Csv => out.push(b','),
                _ => out.extend_from_slice(lead),
            }
            put_value(out, self.format, value);
        }
    }

    /// Formats some rows.
    pub fn rows(&self, rows: &[Row]) -> Vec<u8> {
        let mut out = Vec::new();
        for Row { cells, figures } in rows {
            self.open_row(&mut out);
            for (lead, cell) in self.cell_leads.iter().zip(cells) {
                out.extend_from_slice(lead);
                put_cell(&mut out, self.format, cell);
            }
            if self.attributed {
                out.push(b',');
                self.json(&mut out, "\"basis\":");
                put_cell(
                    &mut out,
                    self.format,
                    &Cell::maybe(figures.basis, |basis| Cell::text(basis.name())),
                );
            }
            self.json(&mut out, ",\"metrics\":{");
            self.values(&mut out, figures.values.iter().copied());
            if self.attributed {
                self.json(&mut out, "},\"bounds\":{");
                self.values(
                    &mut out,
                    figures.bounds.iter().map(|bound| bound.map(gputrace_hardware::Value::Float)),
                );
            }
            self.close_row(&mut out);
        }
        out
    }

    /// Formats a chunk's samples, after a row with no values if a gap comes before it.
    pub fn samples(&self, chunk: &SampleChunk<'_>, device: &str) -> Vec<u8> {
        let row_bytes = 64 + self.metric_leads.iter().map(|lead| lead.len() + 8).sum::<usize>();
        let (mut out, mut label) = (Vec::with_capacity(chunk.len() * row_bytes), Vec::new());
        if let Some(lead) = self.cell_leads.get(2) {
            label.extend_from_slice(lead);
            put_text(&mut label, self.format, device);
        }
        self.json(&mut label, ",\"metrics\":{");
        let open = |out: &mut Vec<u8>, time: TimeRange| {
            self.open_row(out);
            for (lead, ns) in self.cell_leads.iter().zip([time.start, time.end]) {
                out.extend_from_slice(lead);
                put_integer(out, ns);
            }
            out.extend_from_slice(&label);
        };
        if let Some(gap) = chunk.gap {
            open(&mut out, gap);
            self.values(&mut out, std::iter::repeat(None));
            self.close_row(&mut out);
        }
        chunk.for_each_batch(1, |batch| {
            for (row, time) in batch.rows() {
                open(&mut out, time);
                self.values(&mut out, batch.columns.iter().map(|column| column.get(row)));
                self.close_row(&mut out);
            }
        });
        out
    }

    /// Starts the output. Nothing is written until the first rows come.
    pub fn start<W: Write>(&self, out: W) -> Sink<W> {
        let mut opening = Vec::new();
        match self.format {
            Format::Json => opening.extend_from_slice(b"{\"rows\":["),
            Format::JsonLines => {}
            Format::Csv => {
                let mut names: Vec<String> = self.keys.iter().map(|&key| key.into()).collect();
                names.extend(self.attributed.then(|| "basis".into()));
                names.extend(self.metrics.iter().map(|metric| metric.symbol.clone()));
                names.extend(
                    self.metrics
                        .iter()
                        .filter(|_| self.attributed)
                        .map(|metric| format!("{}_bound", metric.symbol)),
                );
                for (index, name) in names.iter().enumerate() {
                    put_text(&mut opening, self.format, name);
                    opening.push(if index + 1 < names.len() { b',' } else { b'\n' });
                }
            }
        }
        let units = self
            .metrics
            .iter()
            .map(|metric| (metric.symbol.clone(), metric.units.clone().into()))
            .collect();
        Sink { format: self.format, out, opening, first: true, units }
    }
}

/// Writes formatted rows in order.
#[derive(Debug)]
pub struct Sink<W> {
    format: Format,
    out: W,
    opening: Vec<u8>,
    first: bool,
    units: serde_json::Map<String, serde_json::Value>,
}

impl<W: Write> Sink<W> {
    /// Appends what a [`Formatter`] gave.
    pub fn write(&mut self, rows: &[u8]) -> io::Result<()> {
        self.out.write_all(&std::mem::take(&mut self.opening))?;
        let comma =
            self.format == Format::Json && !rows.is_empty() && std::mem::take(&mut self.first);
        self.out.write_all(&rows[usize::from(comma)..])?;
        self.out.flush()
    }

    /// Ends the output. JSON gets the metrics' units and the `extra` members.
    pub fn finish(
        mut self,
        mut extra: serde_json::Map<String, serde_json::Value>,
    ) -> io::Result<()> {
        self.write(&[])?;
        if self.format == Format::Json {
            extra.insert("units".into(), self.units.into());
            writeln!(self.out, "\n],{}", &json_text(&extra.into())[1..])?;
        }
        self.out.flush()
    }
}

/// JSON in which nothing can steer a terminal.
pub fn json_text(value: &serde_json::Value) -> String {
    syntax::escape_more(&value.to_string()).into_owned()
}
