//! Builds declared tag sets, and checks the tags that a program spells out.

use std::sync::Arc;

use dmf_core::Value;
use dmf_core::value::Span;

use super::Lowering;
use crate::core::{DimensionId, ExprId, ExprKind, TagSet};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{self, Clause, DeclaredTags, Name, NodeId, NodeKind};

/// The most tags in a range of floats, which is spelt out.
const MAX_FLOAT_TAGS: f64 = 1e6;

impl<'a> Lowering<'a> {
    /// Builds a clause's tag sets. Its dimensions and definitions must be in scope.
    pub(super) fn declare_tag_sets(&mut self, clause: &Clause<'a>) {
        for declared in &clause.tag_sets {
            match self.tag_set(declared) {
                Ok(tags) => {
                    let dimension = self.dimension(declared.dimension);
                    self.program.tag_sets.insert(dimension, Arc::new(tags));
                }
                Err(diagnostic) => self.diagnostics.push(diagnostic),
            }
        }
    }

    pub(super) fn can_stand_for_tag_set(&self, dimension: DimensionId) -> bool {
        self.program.tag_sets.contains_key(&dimension)
            || self.tag_set_parameters.as_ref().is_some_and(|known| known.contains(&dimension))
    }

    /// Whether tags may differ from positions here. They never do inside the prelude, which counts
    /// in positions.
    pub(super) fn may_have_tag_set(&self, dimension: DimensionId) -> bool {
        self.prelude_call.is_none() && self.can_stand_for_tag_set(dimension)
    }

    /// `body`, made `eod` past the ends of the dimension's tag set if it may have one.
    pub(super) fn within(&mut self, dimension: DimensionId, body: ExprId, span: Span) -> ExprId {
        if !self.may_have_tag_set(dimension) {
            return body;
        }
        self.add(ExprKind::Within { dimension, body }, span)
    }

    /// Reports a literal that is outside its dimension's tag set.
    pub(super) fn check_tag(&mut self, dimension: DimensionId, tag: ExprId) {
        if let ExprKind::Literal(value) = &self.program[tag].kind
            && *value != Value::Eod
            && let Some(tags) = self.program.tag_sets.get(&dimension)
            && let Err(title) = tags.position(&self.program[dimension], value)
        {
            self.diagnostics.push(Diagnostic::at(self.program[tag].span, title));
        }
    }

    /// A name that nothing defines is a string if a dimension in scope has that tag.
    pub(super) fn bare_tag(&self, name: Name<'a>) -> Option<Value> {
        let (tag, visible) = (Value::from(name.text), &self.scope.dimensions);
        let mut sets =
            visible.names().filter_map(|name| self.program.tag_sets.get(&visible.get(name)?));
        sets.any(|tags| tags.position("", &tag).is_ok()).then_some(tag)
    }

    fn tag_set(&mut self, declared: &ast::TagSet<'a>) -> Result<TagSet, Diagnostic> {
        let tags = match &declared.tags {
            DeclaredTags::Listed(tags) => {
                TagSet::listed(self.members(tags)?, Some(1), declared.text)
            }
            DeclaredTags::Repeated(tags, times) => {
                let times = match times.map(|times| self.number(times)).transpose()? {
                    None => None,
                    Some(Value::Int(times)) => Some(times),
                    Some(_) => {
                        let title = "tags repeat a whole number of times";
                        return Err(Diagnostic::at(declared.span, title));
                    }
                };
                TagSet::listed(self.members(tags)?, times, declared.text)
            }
            DeclaredTags::Range { from, to, step } => {
                let [from, to, step] =
                    [from, to, step].map(|part| part.map(|part| self.number(part)).transpose());
                range(from?, to?, step?.unwrap_or(Value::Int(1)), declared)?
            }
        };
        tags.ok_or_else(|| Diagnostic::at(declared.span, "this tag set is empty"))
    }

    fn members(&self, tags: &[NodeId]) -> Result<Vec<Value>, Diagnostic> {
        let member = |&tag: &NodeId| match self.nodes[tag].kind {
            NodeKind::Name(name) => Ok(name.text.into()),
            _ => self.literal(tag).filter(|tag| *tag != Value::Eod).ok_or_else(|| {
                Diagnostic::at(
                    self.nodes[tag].span,
                    "a declared tag is a number, a string, a boolean or a bare name",
                )
            }),
        };
        tags.iter().map(member).collect()
    }

    fn number(&mut self, node: NodeId) -> Result<Value, Diagnostic> {
        let value = match self.nodes[node].kind {
            NodeKind::Name(name) => self.scope.streams.get(name.text).and_then(|stream| {
                self.unused_settings.remove(&stream.id);
                self.constants.get(&stream.id).cloned()
            }),
            _ => self.literal(node),
        };
        value.filter(|value| matches!(value, Value::Int(_) | Value::Float(_))).ok_or_else(|| {
            Diagnostic::at(self.nodes[node].span, "a tag set needs a number here")
                .hint("write one of at most 64 bits, or a name that is defined as one")
        })
    }
}

fn range(
    from: Option<Value>,
    to: Option<Value>,
    step: Value,
    declared: &ast::TagSet<'_>,
) -> Result<Option<TagSet>, Diagnostic> {
    let real = |number: &Value| match *number {
        Value::Int(int) => int as f64,
        Value::Float(float) => float,
        _ => unreachable!("the parts of a range are numbers"),
    };
    let whole = |end: &Option<Value>| match *end {
        None => Some(None),
        Some(Value::Int(int)) => Some(Some(int)),
        Some(_) => None,
    };
    if real(&step) == 0.0 {
        return Err(Diagnostic::at(declared.span, "the step of a tag set cannot be 0"));
    }
    if let (Some(from), Some(to), Value::Int(step)) = (whole(&from), whole(&to), &step) {
        return Ok(TagSet::steps(from, to, *step, declared.text));
    }
    let (from, step) = (from.as_ref().map_or(f64::NAN, real), real(&step));
    // The margin and the rounding keep `0 to 0.3 step 0.1` to the four tags that it seems to have.
    let steps = ((to.as_ref().map_or(f64::NAN, real) - from) / step + 1e-9).floor();
    if steps.is_nan() || steps >= MAX_FLOAT_TAGS {
        let title = "a range of floats is limited to 1,000,000 tags";
        return Err(Diagnostic::at(declared.span, title));
    }
    let decimals =
        |number: f64| number.to_string().split_once('.').map_or(0, |(_, digits)| digits.len());
    let decimals = decimals(from).max(decimals(step));
    let tag = |position: i64| {
        let tag = from + step * position as f64;
        Value::Float(format!("{tag:.decimals$}").parse().unwrap_or(tag) + 0.0)
    };
    Ok(TagSet::listed((0..=steps as i64).map(tag).collect(), Some(1), declared.text))
}
