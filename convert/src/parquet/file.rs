//! One table's file, whose parts are encoded on any thread and then added in order.

use std::io::Write;
use std::sync::Arc;

use gputrace_hardware::Metric;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, Type};

use super::pages::Pages;
use super::values::Values;

/// A row group's encoded size, which bounds memory.
const GROUP_BYTES: usize = 8 << 20;
/// Fewer rows are not worth pages of their own.
const PAGE_ROWS: usize = 1024;

fn key_type(key: &str) -> Physical {
    match key {
        "invalid" => Physical::BOOLEAN,
        "rank" | "pid" | "tid" | "queue" => Physical::INT64,
        _ if key.ends_with("_ns") => Physical::INT64,
        _ => Physical::BYTE_ARRAY,
    }
}

/// A table's columns.
pub(super) struct Schema {
    columns: SchemaDescriptor,
    properties: WriterPropertiesPtr,
}

/// Some rows, column by column.
pub(super) enum Part {
    Few(Vec<Values>),
    Encoded(Vec<Pages>),
}

impl Schema {
    /// A column for each key, each metric and, with `bounds`, each metric's bound.
    pub fn new(keys: &[&str], metrics: &[Metric], bounds: bool) -> Result<Self> {
        let field = |name: &str, kind: Physical| {
            let field =
                Type::primitive_type_builder(name, kind).with_repetition(Repetition::OPTIONAL);
            let text = (kind == Physical::BYTE_ARRAY).then_some(LogicalType::String);
            field.with_logical_type(text).build().map(Arc::new)
        };
        let value = |metric: &Metric| {
            field(&metric.symbol, if metric.integer { Physical::INT64 } else { Physical::DOUBLE })
        };
        let bound = |metric: &Metric| field(&format!("{}_bound", metric.symbol), Physical::DOUBLE);
        let fields = keys
            .iter()
            .map(|key| field(key, key_type(key)))
            .chain(metrics.iter().map(value))
            .chain(metrics.iter().filter(|_| bounds).map(bound));
        let root = Type::group_type_builder("gputrace").with_fields(fields.collect::<Result<_>>()?);
        let unit = |metric: &Metric| {
            KeyValue::new(format!("unit.{}", metric.symbol), metric.units.clone())
        };
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_key_value_metadata(Some(metrics.iter().map(unit).collect()));
        Ok(Self {
            columns: SchemaDescriptor::new(root.build()?.into()),
            properties: properties.build().into(),
        })
    }

    /// A list for each column.
    pub fn empty(&self) -> Vec<Values> {
        vec![Values::default(); self.columns.num_columns()]
    }

    fn encode(&self, columns: &[Values]) -> Result<Vec<Pages>> {
        let encode = |(index, values)| {
            Pages::encode(self.columns.column(index), self.properties.clone(), values)
        };
        columns.iter().enumerate().map(encode).collect()
    }

    /// Does the costly part of adding rows.
    pub fn prepare(&self, columns: Vec<Values>) -> Result<Part> {
        Ok(if columns[0].rows() < PAGE_ROWS {
            Part::Few(columns)
        } else {
            Part::Encoded(self.encode(&columns)?)
        })
    }
}

pub(super) struct TableFile<'a, W: Write + Send> {
    schema: &'a Schema,
    writer: SerializedFileWriter<W>,
    /// The open row group, and the rows that follow those.
    group: Vec<Pages>,
    waiting: Vec<Values>,
}

impl<'a, W: Write + Send> TableFile<'a, W> {
    pub fn new(out: W, schema: &'a Schema) -> Result<Self> {
        let (root, properties) = (schema.columns.root_schema_ptr(), schema.properties.clone());
        let writer = SerializedFileWriter::new(out, root, properties)?;
        Ok(Self { schema, writer, group: Vec::new(), waiting: schema.empty() })
    }

    pub fn append(&mut self, part: Part) -> Result<()> {
        match part {
            Part::Few(columns) => {
                self.waiting.iter_mut().zip(columns).for_each(|(column, more)| column.append(more));
                self.encode_waiting(4 * PAGE_ROWS)
            }
            Part::Encoded(pages) => self.encode_waiting(1).and_then(|()| self.add(pages)),
        }
    }

    fn encode_waiting(&mut self, least_rows: usize) -> Result<()> {
        if self.waiting[0].rows() < least_rows {
            return Ok(());
        }
        let waiting = std::mem::replace(&mut self.waiting, self.schema.empty());
        self.add(self.schema.encode(&waiting)?)
    }

    fn add(&mut self, pages: Vec<Pages>) -> Result<()> {
        if self.group.iter().map(Pages::bytes).sum::<usize>() >= GROUP_BYTES {
            self.close_group()?;
        }
        if self.group.is_empty() {
            self.group = pages;
            return Ok(());
        }
        self.group.iter_mut().zip(pages).try_for_each(|(column, more)| column.append(more))
    }

    fn close_group(&mut self) -> Result<()> {
        let mut group = self.writer.next_row_group()?;
        self.group.drain(..).try_for_each(|column| column.write(&mut group))?;
        group.close().map(drop)
    }

    pub fn finish(mut self) -> Result<()> {
        self.encode_waiting(1)?;
        if !self.group.is_empty() {
            self.close_group()?;
        }
        self.writer.close().map(drop)
    }
}
