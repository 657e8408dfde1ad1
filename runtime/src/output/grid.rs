//! A table for people to read. With several dimensions, the last runs across the page.

use comfy_table::{CellAlignment, Table, presets};
use dmf_core::Value;
use lucid_frontend::Dialect;

use super::cells::{FixedColumns, notation};

/// The most characters in a cell.
const WIDEST: usize = 60;

pub struct Grid {
    fixed: FixedColumns,
    dialect: Dialect,
    /// The headings of the columns of values.
    headings: Vec<String>,
    /// The tags that start each line, and its cells.
    lines: Vec<(Vec<String>, Vec<String>)>,
}

impl Grid {
    /// There must be at least one axis.
    pub fn new(axes: Vec<String>, dialect: Dialect) -> Self {
        Self {
            fixed: FixedColumns::new(axes, false),
            dialect,
            headings: Vec::new(),
            lines: Vec::new(),
        }
    }

    pub fn add(&mut self, tags: &[Value], value: &Value) {
        let (down, across) = tags.split_at((tags.len() - 1).max(1));
        let label = |tag: &Value| {
            if let Value::Str(text) = tag.view() { text.to_string() } else { tag.to_string() }
        };
        let down: Vec<String> = down.iter().map(label).collect();
        if self.lines.last().is_none_or(|(last, _)| *last != down || across.is_empty()) {
            self.lines.push((down, Vec::new()));
        }
        let cells = match across {
            [tag] => vec![(label(tag).into(), value)],
            _ => self.fixed.others(value),
        };
        for (heading, value) in cells {
            let column =
                self.headings.iter().position(|known| *known == heading).unwrap_or_else(|| {
                    self.headings.push(heading.into_owned());
                    self.headings.len() - 1
                });
            let text = self.cell(value);
            let (_, cells) = self.lines.last_mut().expect("the row has a line");
            cells.resize(cells.len().max(column + 1), String::new());
            cells[column] = text;
        }
    }

    fn cell(&self, value: &Value) -> String {
        let mut text =
            if let Value::Error(_) = value { "?".into() } else { notation(value, self.dialect) };
        if let Some((end, _)) = text.char_indices().nth(WIDEST) {
            text.replace_range(end.., "…");
        }
        text
    }

    /// The whole grid, ending with a line end.
    pub fn render(&self) -> String {
        if self.lines.is_empty() {
            return "eod\n".into();
        }
        let mut header = self.fixed.axes.clone();
        if let [.., down, across] = &mut header[..] {
            *down += &format!(" \\ {across}");
            header.pop();
        }
        let mut table = Table::new();
        table.load_preset(presets::NOTHING).set_header(header.iter().chain(&self.headings));
        table.add_rows(self.lines.iter().map(|(tags, cells)| tags.iter().chain(cells)));
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((if index == 0 { 0 } else { 2 }, 0));
            column.set_cell_alignment(CellAlignment::Right);
        }
        table.trim_fmt() + "\n"
    }
}
