//! Aligned tables that fit the terminal.

use gputrace_convert::words::printable;
use gputrace_query::names::abbreviate;
use unicode_width::UnicodeWidthStr;

/// The first column is shortened to make room, but not below this.
const LEAST_NAME_WIDTH: usize = 20;
const GAP: usize = 2;

#[derive(Clone)]
pub struct Column {
    /// The heading, then the cells.
    cells: Vec<String>,
    left: bool,
}

impl Column {
    pub fn left(heading: &str, cells: impl IntoIterator<Item = String>) -> Self {
        let cells = std::iter::once(heading.into())
            .chain(cells)
            .map(|cell: String| printable(&cell).into_owned());
        Self { cells: cells.collect(), left: true }
    }

    pub fn right(heading: &str, cells: impl IntoIterator<Item = String>) -> Self {
        Self { left: false, ..Self::left(heading, cells) }
    }

    fn width(&self) -> usize {
        self.cells.iter().map(|cell| cell.width()).max().unwrap_or(0)
    }

    pub fn shortened(self, width: usize) -> Self {
        Self {
            cells: abbreviate(&Vec::from_iter(self.cells.iter().map(String::as_str)), width),
            ..self
        }
    }
}

pub fn pad(text: &str, width: usize, left: bool) -> String {
    let padding = " ".repeat(width.saturating_sub(text.width()));
    if left { format!("{text}{padding}") } else { format!("{padding}{text}") }
}

/// Lays out columns as they are. A table whose headings are all empty has no heading line.
pub fn plain(columns: &[Column]) -> String {
    let widths: Vec<_> = columns.iter().map(Column::width).collect();
    let line = |row: usize| {
        let cells: Vec<_> = columns
            .iter()
            .zip(&widths)
            .map(|(column, &width)| pad(&column.cells[row], width, column.left))
            .collect();
        cells.join(&" ".repeat(GAP)).trim_end().to_owned()
    };
    let lines = (0..columns[0].cells.len()).map(line).skip_while(String::is_empty);
    lines.collect::<Vec<_>>().join("\n")
}

/// Lays out columns in as many blocks as it takes to fit, each led by the names.
pub fn fitted(names: &Column, columns: &[Column]) -> String {
    let (width, mut blocks, mut rest) = (crate::terminal::width(), Vec::new(), columns);
    while !rest.is_empty() {
        let used =
            |count: usize| rest[..count].iter().map(|column| GAP + column.width()).sum::<usize>();
        let count = (2..=rest.len())
            .take_while(|&count| used(count) + names.width().min(LEAST_NAME_WIDTH) <= width)
            .last()
            .unwrap_or(1);
        let names =
            names.clone().shortened(width.saturating_sub(used(count)).max(LEAST_NAME_WIDTH));
        blocks.push(plain(&[&[names], &rest[..count]].concat()));
        rest = &rest[count..];
    }
    blocks.join("\n\n")
}
