//! Turns results into `results.csv`, plots, `report.html`, and a section of a Markdown page.

mod block;
mod chart;
mod csv;
mod document;
mod files;
mod html;
pub mod markdown;
mod processes;
mod svg;

use std::path::Path;

pub use chart::{Chart, charts};
pub use document::notes;
pub use files::slug;
use files::{save, save_plots};

use crate::results::{REPORT_FILES, Results, ResultsError};

/// Writes the [`REPORT_FILES`] of a study, in place of any that are there.
pub fn write(results: &Results, folder: &Path) -> Result<(), ResultsError> {
    let [table, page, plots] = REPORT_FILES.map(|name| folder.join(name));
    let blocks = document::whole(results);
    save(&table, csv::render(results))?;
    save(&page, html::render(&results.header.plan.title, &blocks))?;
    save_plots(&blocks, &plots)
}

#[cfg(test)]
mod tests;
