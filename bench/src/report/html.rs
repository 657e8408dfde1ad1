//! `report.html`: one file that needs no other, and runs no script.

use html_escape::{encode_double_quoted_attribute, encode_text};

use super::block::{ReportBlock, ReportTable};

const STYLE: &str = "\
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; margin: 2rem auto; padding: 0 1rem; max-width: 72rem }
p, ul { max-width: 50rem; overflow-wrap: anywhere }
li { white-space: pre-wrap }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ddd }
figure { margin: 1.5rem 0 0 }
svg { max-width: 100%; height: auto }
div { overflow-x: auto; margin: .75rem 0 }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; text-align: left; border-bottom: 1px solid #e4e4e4 }
th { vertical-align: bottom; border-color: #888 }
td { white-space: nowrap }
tr:hover td { background: #f5f5f5 }";

pub(super) fn render(title: &str, blocks: &[ReportBlock]) -> String {
    let body: Vec<String> = blocks.iter().map(block).collect();
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         {}\n<style>\n{STYLE}\n</style>\n{}\n{}\n</html>\n",
        element("title", title),
        element("h1", title),
        body.join("\n"),
    )
}

fn element(name: &str, text: &str) -> String {
    format!("<{name}>{}</{name}>", encode_text(text))
}

fn elements(name: &str, texts: &[String]) -> String {
    texts.iter().map(|text| element(name, text)).collect()
}

fn block(block: &ReportBlock) -> String {
    match block {
        ReportBlock::Heading(text) => element("h2", text),
        ReportBlock::Text(text) => element("p", text),
        ReportBlock::List(items) => format!("<ul>{}</ul>", elements("li", items)),
        ReportBlock::Table(ReportTable { header, rows }) => {
            let rows: String =
                rows.iter().map(|row| format!("<tr>{}</tr>\n", elements("td", row))).collect();
            format!("<div><table>\n<tr>{}</tr>\n{rows}</table></div>", elements("th", header))
        }
        ReportBlock::Plot { title, svg, .. } => {
            format!(
                "<figure aria-label=\"{}\">{svg}</figure>",
                encode_double_quoted_attribute(title)
            )
        }
    }
}
