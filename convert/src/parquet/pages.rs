//! Encoded pages of one column. Those made on different threads can be joined.

use std::io::Write;

use parquet::column::writer::{ColumnCloseResult, get_column_writer};
use parquet::errors::Result;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::values::Values;

pub(super) struct Pages {
    pieces: Vec<Vec<u8>>,
    closed: ColumnCloseResult,
}

fn join<T: PartialOrd + Copy>(parts: &[&ValueStatistics<T>]) -> ValueStatistics<T> {
    let least = parts.iter().filter_map(|part| part.min_opt().copied());
    let most = parts.iter().filter_map(|part| part.max_opt().copied());
    ValueStatistics::new(
        least.reduce(|a, b| if b < a { b } else { a }),
        most.reduce(|a, b| if b > a { b } else { a }),
        None,
        parts.iter().map(|part| part.null_count_opt()).sum(),
        false,
    )
}

impl Pages {
    /// The properties must not ask for a dictionary, of which a column can have only one.
    pub fn encode(
        column: ColumnDescPtr,
        properties: WriterPropertiesPtr,
        values: &Values,
    ) -> Result<Self> {
        let mut out = TrackedWrite::new(Vec::new());
        let mut writer =
            get_column_writer(column, properties, Box::new(SerializedPageWriter::new(&mut out)));
        values.write(&mut writer)?;
        let closed = writer.close()?;
        let closed = ColumnCloseResult { column_index: None, offset_index: None, ..closed };
        Ok(Self { pieces: vec![out.into_inner()?.into_boxed_slice().into()], closed })
    }

    pub fn bytes(&self) -> usize {
        self.closed.bytes_written as usize
    }

    /// Adds later pages. Numbers keep their range, by which readers skip row groups.
    pub fn append(&mut self, more: Self) -> Result<()> {
        let (own, other) = (&self.closed.metadata, &more.closed.metadata);
        let builder = own
            .clone()
            .into_builder()
            .set_num_values(own.num_values() + other.num_values())
            .set_total_compressed_size(own.compressed_size() + other.compressed_size())
            .set_total_uncompressed_size(own.uncompressed_size() + other.uncompressed_size())
            .set_unencoded_byte_array_data_bytes(None)
            .set_definition_level_histogram(None)
            .clear_page_encoding_stats();
        let builder = match own.statistics().zip(other.statistics()) {
            Some((Statistics::Int64(a), Statistics::Int64(b))) => {
                builder.set_statistics(join(&[a, b]).into())
            }
            Some((Statistics::Double(a), Statistics::Double(b))) => {
                builder.set_statistics(join(&[a, b]).into())
            }
            _ => builder.clear_statistics(),
        };
        self.closed.metadata = builder.build()?;
        self.closed.bytes_written += more.closed.bytes_written;
        self.closed.rows_written += more.closed.rows_written;
        self.pieces.extend(more.pieces);
        Ok(())
    }

    /// Writes them as the group's next column.
    pub fn write(self, group: &mut SerializedRowGroupWriter<'_, impl Write + Send>) -> Result<()> {
        group.append_column(&bytes::Bytes::from(self.pieces.concat()), self.closed)
    }
}
