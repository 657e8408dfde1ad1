//! CSV and TSV, as spreadsheets save them.
//!
//! `layout` finds the separator and the header in the first rows. `scan` then reads the file
//! through once to give each column a type, and `parser` makes the rows. The columns of a pipe get
//! their types from the rows that have arrived, and a later cell that does not fit is refused.

mod ambiguous_header;
mod cells;
mod column;
mod comments;
mod guess;
mod later_header;
mod layout;
mod number;
mod options;
mod parser;
mod scan;
mod warnings;

pub use cells::Quotes;
pub use column::ColumnType;
pub use number::Decimal;
pub use options::TableOptions;
pub use scan::TableScan;
