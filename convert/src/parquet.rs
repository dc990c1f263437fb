//! Typed tables for DuckDB, Polars and Spark. Integers are signed, since Spark has no others.

use std::io::Write;
use std::sync::Arc;

use gputrace_hardware::{Metric, Value};
use gputrace_query::{
    Cell, Filter, Metrics, SampleChunk, Samples, Session, Table, Timeline, views,
};
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use crate::Error;

/// Values in a row group, which bounds memory.
const GROUP_VALUES: usize = 2 << 20;

/// One column's values. Only the list of its type is used.
#[derive(Clone, Default)]
struct Values {
    present: Vec<i16>,
    integers: Vec<i64>,
    floats: Vec<f64>,
    texts: Vec<ByteArray>,
    flags: Vec<bool>,
}

impl Values {
    fn push_value(&mut self, value: Option<Value>, integer: bool) {
        self.present.push(value.is_some().into());
        match value {
            Some(Value::Integer(number)) if integer => {
                self.integers.push(number.try_into().unwrap_or(i64::MAX))
            }
            Some(value) if integer => self.integers.push(value.as_f64() as i64),
            Some(value) => self.floats.push(value.as_f64()),
            None => {}
        }
    }

    fn push(&mut self, cell: &Cell) {
        self.present.push((*cell != Cell::Null).into());
        match *cell {
            Cell::Null => {}
            Cell::Text(ref text) => self.texts.push(text.as_str().into()),
            Cell::Count(number)
            | Cell::Duration(number)
            | Cell::Time(number)
            | Cell::Bytes(number) => self.integers.push(number as i64),
            Cell::Percent(number) | Cell::Number(number) => self.floats.push(number),
            Cell::Flag(flag) => self.flags.push(flag),
        }
    }

    fn append(&mut self, mut more: Self) {
        self.present.append(&mut more.present);
        self.integers.append(&mut more.integers);
        self.floats.append(&mut more.floats);
        self.texts.append(&mut more.texts);
        self.flags.append(&mut more.flags);
    }
}

struct TableFile<W: Write + Send> {
    writer: SerializedFileWriter<W>,
    group: Vec<Values>,
}

fn key_type(key: &str) -> Physical {
    match key {
        "invalid" => Physical::BOOLEAN,
        "rank" | "pid" | "tid" | "queue" => Physical::INT64,
        _ if key.ends_with("_ns") => Physical::INT64,
        _ => Physical::BYTE_ARRAY,
    }
}

impl<W: Write + Send> TableFile<W> {
    /// A column for each key, each metric and, with `bounds`, each metric's bound.
    fn new(out: W, keys: &[&str], metrics: &[Metric], bounds: bool) -> Result<Self, Error> {
        let mut columns: Vec<_> = keys.iter().map(|&key| (key.to_owned(), key_type(key))).collect();
        columns.extend(metrics.iter().map(|metric| {
            (metric.symbol.clone(), if metric.integer { Physical::INT64 } else { Physical::DOUBLE })
        }));
        columns.extend(
            metrics
                .iter()
                .filter(|_| bounds)
                .map(|metric| (format!("{}_bound", metric.symbol), Physical::DOUBLE)),
        );
        let units = metrics
            .iter()
            .map(|metric| KeyValue::new(format!("unit.{}", metric.symbol), metric.units.clone()));
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .set_dictionary_enabled(false);
        let mut properties = properties.set_key_value_metadata(Some(units.collect()));
        let mut fields = Vec::new();
        for (name, kind) in &columns {
            let text = *kind == Physical::BYTE_ARRAY;
            properties = properties.set_column_dictionary_enabled(name.as_str().into(), text);
            let field =
                Type::primitive_type_builder(name, *kind).with_repetition(Repetition::OPTIONAL);
            fields.push(Arc::new(
                field.with_logical_type(text.then_some(LogicalType::String)).build()?,
            ));
        }
        let schema = Arc::new(Type::group_type_builder("gputrace").with_fields(fields).build()?);
        Ok(Self {
            writer: SerializedFileWriter::new(out, schema, Arc::new(properties.build()))?,
            group: vec![Values::default(); columns.len()],
        })
    }

    fn append(&mut self, columns: Vec<Values>) -> Result<(), Error> {
        self.group.iter_mut().zip(columns).for_each(|(column, more)| column.append(more));
        if self.group[0].present.len() * self.group.len() >= GROUP_VALUES {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> Result<(), Error> {
        if self.group[0].present.is_empty() {
            return Ok(());
        }
        let mut group = self.writer.next_row_group()?;
        for values in self.group.iter_mut().map(std::mem::take) {
            let (Some(mut column), present) = (group.next_column()?, Some(&values.present[..]))
            else {
                break;
            };
            match column.untyped() {
                ColumnWriter::Int64ColumnWriter(writer) => {
                    writer.write_batch(&values.integers, present, None)?
                }
                ColumnWriter::DoubleColumnWriter(writer) => {
                    writer.write_batch(&values.floats, present, None)?
                }
                ColumnWriter::ByteArrayColumnWriter(writer) => {
                    writer.write_batch(&values.texts, present, None)?
                }
                ColumnWriter::BoolColumnWriter(writer) => {
                    writer.write_batch(&values.flags, present, None)?
                }
                _ => 0,
            };
            column.close()?;
        }
        Ok(group.close().map(drop)?)
    }

    fn finish(mut self) -> Result<(), Error> {
        self.flush()?;
        Ok(self.writer.close().map(drop)?)
    }
}

/// The rows of `query --by sample`, with host, rank and device.
pub fn write_samples(
    session: &Session,
    filter: &Filter,
    metrics: &Metrics,
    out: impl Write + Send,
) -> Result<(), Error> {
    const KEYS: [&str; 5] = ["start_ns", "end_ns", "host", "rank", "device"];
    let mut file = TableFile::new(out, &KEYS, metrics.columns(), false)?;
    let encode = |chunk: SampleChunk<'_>| {
        let device = &session.streams()[chunk.stream].sampling.device;
        let header = session.traces()[session.streams()[chunk.stream].trace].header();
        let mut columns = vec![Values::default(); KEYS.len() + metrics.columns().len()];
        let mut add = |time: gputrace_trace::TimeRange, value: &dyn Fn(usize) -> Option<Value>| {
            columns[0].push(&Cell::Time(time.start));
            columns[1].push(&Cell::Time(time.end));
            for (index, (column, metric)) in
                columns[KEYS.len()..].iter_mut().zip(metrics.columns()).enumerate()
            {
                column.push_value(value(index), metric.integer);
            }
        };
        chunk.gap.into_iter().for_each(|gap| add(gap, &|_| None));
        chunk.for_each_batch(1, |batch| {
            batch.rows().for_each(|(row, time)| add(time, &|column| batch.columns[column].get(row)))
        });
        let rows = columns[0].present.len();
        let name = Cell::text(if device.pci_address.contains(':') {
            &device.pci_address
        } else {
            &device.name
        });
        for (column, cell) in columns[2..].iter_mut().zip([
            Cell::text(&header.host),
            Cell::maybe(header.rank.map(u64::from), Cell::Count),
            name,
        ]) {
            let mut one = Values::default();
            one.push(&cell);
            let texts = one.texts.iter().cycle().take(rows).cloned().collect();
            *column = Values {
                present: one.present.repeat(rows),
                integers: one.integers.repeat(rows),
                texts,
                ..one
            };
        }
        Ok::<_, Error>(columns)
    };
    Samples::new(session, filter, metrics)?.for_each(encode, |columns| file.append(columns))?;
    file.finish()
}

/// The rows of `query --by launch`.
pub fn write_launches(
    session: &Session,
    filter: &Filter,
    metrics: &Metrics,
    out: impl Write + Send,
) -> Result<(), Error> {
    let (keys, count) = ([views::LAUNCH_KEYS, &["basis"]].concat(), metrics.columns().len());
    let mut file = TableFile::new(out, &keys, metrics.columns(), true)?;
    let encode = |table: Table| {
        let mut columns = vec![Values::default(); keys.len() + 2 * count];
        for row in &table.rows {
            let basis = Cell::maybe(row.figures.basis, |basis| Cell::text(basis.name()));
            columns
                .iter_mut()
                .zip(row.cells.iter().chain([&basis]))
                .for_each(|(column, cell)| column.push(cell));
            for (index, metric) in metrics.columns().iter().enumerate() {
                columns[keys.len() + index].push_value(row.figures.values[index], metric.integer);
                columns[keys.len() + count + index]
                    .push_value(row.figures.bounds[index].map(Value::Float), false);
            }
        }
        Ok::<_, Error>(columns)
    };
    views::launches(&Timeline::load(session, filter)?, metrics, encode, |columns| {
        file.append(columns)
    })?;
    file.finish()
}

/// Each metric's symbol, units and description.
pub fn write_metrics(metrics: &Metrics, out: impl Write + Send) -> Result<(), Error> {
    let mut file = TableFile::new(out, &["metric", "units", "description"], &[], false)?;
    let mut columns = vec![Values::default(); 3];
    for metric in metrics.columns() {
        columns
            .iter_mut()
            .zip([&metric.symbol, &metric.units, &metric.description])
            .for_each(|(column, text)| column.push(&Cell::text(text)));
    }
    file.append(columns)?;
    file.finish()
}
