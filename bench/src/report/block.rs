//! The parts of a report, which HTML and Markdown can both show.

/// One part of a report. Its text is plain, and each format escapes it.
pub enum ReportBlock {
    Heading(String),
    Text(String),
    List(Vec<String>),
    Table(ReportTable),
    Plot { file: String, title: String, svg: String },
}

/// Text in rows and columns.
pub struct ReportTable {
    pub header: Vec<String>,
    /// Each row is as long as the header.
    pub rows: Vec<Vec<String>>,
}
