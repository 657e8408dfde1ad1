//! Strict operations that need more than their operands: a tag set, or the world outside.

use std::sync::Arc;

use dmf_core::Value;
use dmf_core::value::{LimitError, MAX_SIZE};
use lucid_frontend::core::TagSet;

use crate::operators::{as_set, check_tag, product};

/// What values and messages need to know of a dimension.
#[derive(Clone, Default)]
pub struct Label {
    /// Empty for a dimension that the engine made up.
    pub name: Arc<str>,
    pub tags: Option<Arc<TagSet>>,
}

impl Label {
    /// What a context holds for a tag.
    pub fn position(&self, tag: &Value) -> Result<Value, String> {
        check_tag(tag)?;
        let tag = if let Value::Array(_) = tag.view() { tag } else { tag.view() };
        self.tags
            .as_ref()
            .map_or_else(|| Ok(tag.clone()), |tags| tags.position(&self.name, tag).map(Value::Int))
    }

    /// The tag for what a context holds.
    pub fn tag(&self, position: Value) -> Value {
        match (&self.tags, position) {
            (Some(tags), Value::Int(position)) => tags.tag(position),
            (_, tag) => tag,
        }
    }
}

#[derive(Clone)]
pub enum Native {
    /// The element of this input at an index.
    Input(usize),
    /// The bytes at a path.
    File,
    /// This one of the values that came with an intensional demand. Its operands only give it a rank.
    Given(usize),
    Pure(Pure),
}

#[derive(Clone)]
pub enum Pure {
    Tag(Label),
    Position(Label),
    /// A context literal. A dimension that has a range takes two operands.
    Context(Vec<(Label, bool)>),
    /// How many integers lie from one to another.
    RangeLength,
    /// How many contexts a context or set holds.
    Count,
    /// Of a context or set, an index and a default: that member's position in a dimension.
    Pick(Label),
    /// Of a context or set and the array of values in its contexts: what `@` gives.
    Unwrap,
}

impl Pure {
    /// No operand is `eod` or an error.
    pub fn apply(&self, operands: &[Value]) -> Value {
        self.attempt(operands).unwrap_or_else(Value::error)
    }

    fn attempt(&self, operands: &[Value]) -> Result<Value, String> {
        match (self, operands) {
            (Self::Tag(label), [position]) => Ok(label.tag(position.clone())),
            (Self::Position(label), [tag]) => label.position(tag),
            (Self::Context(entries), _) => context(entries, operands),
            (Self::RangeLength, [from, to]) => {
                range(from, to).map(|(_, length)| Value::Int(length))
            }
            (Self::Count, [contexts]) => members(contexts).map(|all| Value::Int(all.len() as i64)),
            (Self::Pick(label), [contexts, Value::Int(index), default]) => {
                match &members(contexts)?[*index as usize] {
                    Value::Context(pairs) if let Some(tag) = pairs.field(&label.name) => {
                        label.position(tag)
                    }
                    _ => Ok(default.clone()),
                }
            }
            (Self::Unwrap, [Value::Context(_), Value::Array(values)]) => Ok(values[0].clone()),
            (Self::Unwrap, [_, values]) => Ok(values.clone()),
            _ => unreachable!("the plan gives each operation its operands"),
        }
    }
}

fn members(contexts: &Value) -> Result<&[Value], String> {
    match as_set(contexts) {
        Some([Value::Word(_), ..]) => {
            Err("`@` needs contexts, and this is a set of dimensions".into())
        }
        Some(members) => Ok(members),
        None => {
            Err(format!("`@` needs a context or a set of them, and this is {}", contexts.kind()))
        }
    }
}

/// The start and the length.
fn range(from: &Value, to: &Value) -> Result<(i64, i64), String> {
    match (from.view(), to.view()) {
        (Value::Int(from), Value::Int(to)) => {
            Ok((*from, to.saturating_sub(*from).saturating_add(1).max(0)))
        }
        _ => Err(format!(
            "a range runs between integers of at most 64 bits, and this one from {} to {}",
            from.kind(),
            to.kind()
        )),
    }
}

fn context(entries: &[(Label, bool)], operands: &[Value]) -> Result<Value, String> {
    let mut choices: Vec<(_, Vec<_>)> = Vec::new();
    let mut rest = operands;
    for (label, is_range) in entries {
        let first = label.position(&rest[0])?;
        let tags = if *is_range {
            let (from, length) = range(&first, &label.position(&rest[1])?)?;
            if length as usize > MAX_SIZE / 16 {
                return Err(LimitError::TooLarge.to_string());
            }
            (0..length).map(|step| label.tag(Value::Int(from + step))).collect()
        } else {
            vec![label.tag(first)]
        };
        rest = &rest[1 + usize::from(*is_range)..];
        // Two parameters may stand for one dimension. The later counts, but no range is less empty.
        choices.retain(|(name, earlier)| *name != label.name || earlier.is_empty());
        choices.push((label.name.clone(), tags));
    }
    match product(&choices).map_err(|limit| limit.to_string())? {
        Value::Set(only) if entries.len() == operands.len() => Ok(only[0].clone()),
        set => Ok(set),
    }
}
