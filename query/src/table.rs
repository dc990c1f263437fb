//! Results in a form that any output format can render.

use crate::Figures;

/// One typed value.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// No value.
    Null,
    /// Text, which may come from the profiled program.
    Text(String),
    /// A whole number.
    Count(u64),
    /// A length of time in nanoseconds.
    Duration(u64),
    /// A moment on the host clock.
    Time(u64),
    /// A number of bytes.
    Bytes(u64),
    /// A percentage.
    Percent(f64),
    /// Any other number.
    Number(f64),
    /// Yes or no.
    Flag(bool),
}

impl Cell {
    /// Text, or no value if it is empty.
    pub fn text(text: impl Into<String>) -> Self {
        Some(text.into()).filter(|text| !text.is_empty()).map_or(Self::Null, Self::Text)
    }

    /// A value of some kind, if there is one.
    pub fn maybe<T>(value: Option<T>, kind: impl FnOnce(T) -> Self) -> Self {
        value.map_or(Self::Null, kind)
    }
}

/// One line of a result.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// One for each of the table's keys.
    pub cells: Vec<Cell>,
    /// Its metrics.
    pub figures: Figures,
}

/// A result.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// The names of the cells, as CSV and JSON show them.
    pub keys: &'static [&'static str],
    /// Whether its metrics are attributed, and so have a basis and bounds.
    pub attributed: bool,
    /// The rows.
    pub rows: Vec<Row>,
}

impl Table {
    /// A row's cell by its key.
    pub fn cell<'a>(&self, row: &'a Row, key: &str) -> &'a Cell {
        self.keys
            .iter()
            .position(|known| *known == key)
            .map_or(&Cell::Null, |index| &row.cells[index])
    }
}
