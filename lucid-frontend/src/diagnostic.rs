//! Messages about a program, shown beside its source.

use annotate_snippets::renderer::DEFAULT_TERM_WIDTH;
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use dmf_core::value::Span;

/// One error in a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// What is wrong, in one line.
    pub title: String,
    /// The place of the error, then any others that explain it. It may have no place.
    pub labels: Vec<SpanLabel>,
    /// What to do about it.
    pub hint: Option<String>,
}

/// A remark on a piece of the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpanLabel {
    /// What to underline.
    pub span: Span,
    /// What to say beside it, which may be nothing.
    pub message: String,
}

impl Diagnostic {
    /// A diagnostic with only a title.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), labels: Vec::new(), hint: None }
    }

    /// A diagnostic that underlines one place.
    pub fn at(span: Span, title: impl Into<String>) -> Self {
        Self::new(title).label(span, "")
    }

    /// Adds a label.
    #[must_use]
    pub fn label(mut self, span: Span, message: impl Into<String>) -> Self {
        self.labels.push(SpanLabel { span, message: message.into() });
        self
    }

    /// Sets the hint.
    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        self.maybe_hint(Some(hint.into()))
    }

    /// Points at the definition of what the error is about, if that is in the source.
    pub(crate) fn defined_at(self, definition: impl Into<Option<Span>>) -> Self {
        definition.into().into_iter().fold(self, |error, span| error.label(span, "defined here"))
    }

    pub(crate) fn maybe_hint(self, hint: Option<String>) -> Self {
        Self { hint, ..self }
    }

    /// The message as a terminal should show it, without a final line end. `source` is the text
    /// that was compiled. Of a span over several lines, only the first is shown, and of a long line
    /// only the part around the first label.
    pub fn render(&self, file_name: &str, source: &str, colour: bool) -> String {
        let text = source.strip_prefix('\u{feff}').unwrap_or(source);
        let offset = |byte: u32| {
            text.floor_char_boundary((byte as usize).saturating_sub(source.len() - text.len()))
        };
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.title));
        if let Some(primary) = self.labels.first() {
            // The renderer shows every column between two labels, however many there are.
            let column = |label: &SpanLabel| {
                let start = offset(label.span.start);
                start - text[..start].rfind('\n').unwrap_or(0)
            };
            let is_near =
                |label: &&SpanLabel| column(label).abs_diff(column(primary)) <= DEFAULT_TERM_WIDTH;
            let annotations =
                self.labels.iter().filter(is_near).enumerate().map(|(index, label)| {
                    let start = offset(label.span.start);
                    let covered = &text[start..offset(label.span.end).max(start)];
                    let length = covered.find(['\r', '\n']).unwrap_or(covered.len());
                    let kind =
                        if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
                    let message =
                        Some(label.message.as_str()).filter(|message| !message.is_empty());
                    kind.span(start..start + length).label(message)
                });
            group = group.element(Snippet::source(text).path(file_name).annotations(annotations));
        }
        if let Some(hint) = &self.hint {
            group = group.element(Level::HELP.message(hint));
        }
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group])
    }
}

/// The errors found so far, up to [`Self::MAX`].
#[derive(Default)]
pub(crate) struct DiagnosticList(Vec<Diagnostic>);

impl DiagnosticList {
    const MAX: usize = 50;

    pub fn push(&mut self, diagnostic: Diagnostic) {
        if !self.is_full() {
            self.0.push(diagnostic);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.0.len() >= Self::MAX
    }

    pub fn into_sorted(mut self) -> Vec<Diagnostic> {
        self.0.sort_by_key(|diagnostic| diagnostic.labels.first().map(|label| label.span.start));
        if self.is_full() {
            self.0.push(Diagnostic::new(format!("stopped after {} errors", Self::MAX)));
        }
        self.0
    }
}
