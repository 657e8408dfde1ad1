//! The files that prototypes and `embed` name.

use dmf_core::value::Span;
use dmf_core::{Language, Unit};

use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{NodeKind, Nodes, string_literal};

/// The unit that a path means. Without a `language`, its ending decides.
pub(crate) fn unit(path: &str, language: Option<Language>, span: Span) -> Result<Unit, Diagnostic> {
    let refusal = |title, hint| Err(Diagnostic::at(span, title).hint(hint));
    // GIPSY programs write a local file as `file://name`.
    let path = path.strip_prefix("file://").unwrap_or(path);
    if path.contains("://") {
        let hint = "put the file beside the program, and give its path";
        return refusal("code is never fetched from a network URL", hint);
    }
    let by_ending = match path.rsplit_once('.').map(|(_, ending)| ending) {
        Some("class" | "jar" | "o" | "so" | "pyc") => {
            return refusal("this is compiled code", "name the source file, which workers compile");
        }
        Some("py") => Some(Language::Python),
        Some("java") => Some(Language::Java),
        Some("c") => Some(Language::C),
        Some("cpp" | "cc" | "cxx") => Some(Language::Cpp),
        Some("sh" | "bash") => Some(Language::Shell),
        _ => None,
    };
    match language.or(by_ending) {
        Some(language) => Ok(Unit { language, file: Some(path.trim_start_matches("./").into()) }),
        None => refusal(
            "the file's name does not tell its language",
            "end it with .py, .java, .c, .cpp or .sh, or give a tag in a prototype: `: #PYTHON \"file\"`",
        ),
    }
}

/// The files that a program's calls of `embed` name.
pub(crate) fn embedded_units<'a>(nodes: &'a Nodes<'a>) -> impl Iterator<Item = Unit> {
    nodes.iter().filter_map(|node| match &node.kind {
        NodeKind::Call(call) if call.name.text == "embed" => {
            let path = string_literal(nodes, *call.arguments.first()?)?;
            unit(path.text, None, path.span).ok()
        }
        _ => None,
    })
}
