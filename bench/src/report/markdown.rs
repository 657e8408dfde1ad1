//! Keeps a study's plots and tables up to date in a Markdown page.
//!
//! They go between `<!-- results: NAME -->` and `<!-- end of results -->`, where `NAME` is that of
//! the experiment's file. The plots of `PAGE.md` go to the folder `PAGE/NAME`.

use std::fs;
use std::path::Path;

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::block::{ReportBlock, ReportTable};
use super::document;
use super::files::{save, save_plots, slug};
use crate::results::{Results, ResultsError};

const END: &str = "<!-- end of results -->";
const IN_LINK: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'/');

/// Replaces a study's section of a page, and the plots that it showed.
pub fn update(results: &Results, page: &Path) -> Result<(), ResultsError> {
    let name = slug(&results.header.plan.name);
    let (text, start) = (
        fs::read_to_string(page).map_err(ResultsError::at(page))?,
        format!("<!-- results: {name} -->"),
    );
    let parts =
        text.split_once(&start).and_then(|(before, rest)| Some((before, rest.split_once(END)?)));
    let Some((before, (old, after))) = parts.filter(|(_, (old, _))| !old.contains("<!-- results:"))
    else {
        let cause =
            format!("it needs the lines `{start}` and `{END}`, where the results are to go");
        return Err(ResultsError::Unreadable { path: page.into(), cause });
    };
    let relative = Path::new(page.file_stem().unwrap_or_default()).join(name);
    let (folder, blocks) = (page.with_file_name(&relative), document::figures(results));
    let link = |file: &Path| {
        utf8_percent_encode(&relative.join(file).to_string_lossy(), IN_LINK).to_string()
    };
    for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
        if old.contains(&format!("]({})", link(entry.file_name().as_ref()))) {
            fs::remove_file(entry.path()).map_err(ResultsError::at(&entry.path()))?;
        }
    }
    save_plots(&blocks, &folder)?;
    let mut section = blocks.iter().map(|block| match block {
        ReportBlock::Heading(text) => format!("### {}", escape(text)),
        ReportBlock::Text(text) => escape(text),
        ReportBlock::List(items) => {
            items.iter().map(|item| format!("- {}", escape(item))).join("\n")
        }
        ReportBlock::Table(table) => render_table(table),
        ReportBlock::Plot { file, title, .. } => {
            format!("![{}]({})", escape(title), link(file.as_ref()))
        }
    });
    save(page, format!("{before}{start}\n\n{}\n\n{END}{after}", section.join("\n\n")))
}

fn render_table(ReportTable { header, rows }: &ReportTable) -> String {
    let line =
        |cells: &Vec<String>| format!("| {} |", cells.iter().map(|it| escape(it)).join(" | "));
    let rule = format!("{}|", "|---".repeat(header.len()));
    [line(header), rule].into_iter().chain(rows.iter().map(line)).join("\n")
}

fn escape(text: &str) -> String {
    let escaped = text.chars().map(|character| match character {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '#' | '&' | '~' | '$' => {
            format!("\\{character}")
        }
        _ if character.is_control() => " ".into(),
        _ => character.into(),
    });
    escaped.collect()
}
