//! Turns results into `results.csv`, plots, `report.html`, and a section of a Markdown page.

mod chart;
mod csv;
mod document;
mod html;
pub mod markdown;
mod svg;

use std::fs;
use std::path::Path;

pub use chart::{Chart, charts};
use document::Block;
pub use document::notes;

use crate::results::{Results, ResultsError};

/// What a report adds to a study's folder.
pub const FILES: [&str; 3] = ["results.csv", "report.html", "plots"];

/// Text in rows and columns.
struct Table {
    header: Vec<String>,
    /// Each is as long as the header.
    rows: Vec<Vec<String>>,
}

/// Writes the [`FILES`] of a study, in place of any that are there.
pub fn write(results: &Results, folder: &Path) -> Result<(), ResultsError> {
    let [table, page, plots] = FILES.map(|name| folder.join(name));
    let blocks = document::whole(results);
    save(&table, csv::render(results))?;
    save(&page, html::render(&results.header.plan.title, &blocks))?;
    save_plots(&blocks, &plots)
}

fn save_plots(blocks: &[Block], folder: &Path) -> Result<(), ResultsError> {
    fs::create_dir_all(folder).map_err(ResultsError::at(folder))?;
    blocks.iter().try_for_each(|block| match block {
        Block::Plot { file, svg, .. } => save(&folder.join(file), svg),
        _ => Ok(()),
    })
}

fn save(path: &Path, content: impl AsRef<[u8]>) -> Result<(), ResultsError> {
    fs::write(path, content).map_err(ResultsError::at(path))
}

/// Letters and digits, with a hyphen for whatever lies between them: safe in a file's name.
pub fn slug(text: &str) -> String {
    let words: Vec<_> =
        text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug = words.join("-").to_lowercase();
    slug[..slug.floor_char_boundary(100)].to_owned()
}

#[cfg(test)]
mod tests;
