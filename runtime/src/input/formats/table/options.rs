//! What users can say about a table.

use super::cells::Quotes;
use super::column::ColumnType;
use super::number::Decimal;

/// What to do where a table is ambiguous.
#[derive(Clone, Default)]
pub struct TableOptions {
    /// The types of columns, by name.
    pub column: Vec<(String, ColumnType)>,
    /// What comes before a fraction.
    pub decimal: Option<Decimal>,
    /// The first and the last line of the header, or `(0, 0)` if there is none. The first has the names.
    pub header: Option<(u64, u64)>,
    /// What quotes mean.
    pub quotes: Option<Quotes>,
    /// What separates the cells.
    pub separator: Option<u8>,
}

impl TableOptions {
    /// The type that `--column` gives a column.
    pub(super) fn declared(&self, column: &str) -> Option<ColumnType> {
        self.column.iter().rfind(|(name, _)| name == column).map(|(_, kind)| *kind)
    }
}
