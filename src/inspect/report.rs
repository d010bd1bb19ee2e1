//! A report as text with a role for each piece, so that the command line and the workbench show the same words.

use unicode_width::UnicodeWidthStr;

use crate::base::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextStyle {
    Plain,
    Heading,
    Muted,
    Good,
    Warn,
    Bad,
}

/// A piece of a report, or a cell of a table.
pub type Piece = (TextStyle, String);

#[derive(Clone, Default)]
pub struct Report(pub Vec<Piece>);

impl Report {
    /// Starts a new line.
    pub fn line(&mut self, style: TextStyle, text: impl Into<String>) -> &mut Self {
        if !self.0.is_empty() {
            self.add(TextStyle::Plain, "\n");
        }
        self.add(style, text)
    }

    pub fn plain(&mut self, text: impl Into<String>) -> &mut Self {
        self.line(TextStyle::Plain, text)
    }

    pub fn heading(&mut self, text: impl Into<String>) -> &mut Self {
        self.line(TextStyle::Heading, text)
    }

    pub fn muted(&mut self, text: impl Into<String>) -> &mut Self {
        self.line(TextStyle::Muted, text)
    }

    pub fn add(&mut self, style: TextStyle, text: impl Into<String>) -> &mut Self {
        self.0.push((style, text.into()));
        self
    }

    pub fn gap(&mut self) -> &mut Self {
        self.line(TextStyle::Plain, "")
    }

    /// Lines up the cells of each row. A row's last cell is not padded and widens no column.
    pub fn table(&mut self, rows: &[Vec<Piece>]) {
        let width_of = |cell: &str| text::visible_line(cell).width();
        let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
        let widest = |column: usize| {
            rows.iter().filter(|row| column + 1 < row.len()).map(|row| width_of(&row[column].1)).max().unwrap_or(0)
        };
        let widths: Vec<usize> = (0..columns).map(widest).collect();
        for row in rows {
            self.gap();
            let used = row.iter().rposition(|(_, cell)| !cell.is_empty()).map_or(0, |last| last + 1);
            for (column, (style, cell)) in row[..used].iter().enumerate() {
                self.add(*style, text::visible_line(cell));
                if column + 1 < used {
                    self.add(TextStyle::Plain, " ".repeat(widths[column].saturating_sub(width_of(cell)) + 2));
                }
            }
        }
    }

    pub fn text(&self) -> String {
        self.0.iter().map(|(_, text)| text.as_str()).collect()
    }
}
