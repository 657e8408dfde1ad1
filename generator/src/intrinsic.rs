//! Intrinsics: the strict operations that need more than their operands, such as a dimension's tag
//! set or an input.

use std::sync::Arc;

use dmf_core::Value;
use dmf_core::value::{LimitError, MAX_SIZE};
use lucid_frontend::core::TagSet;

use crate::operators::{as_set, check_tag, product};

/// What values and messages need to know of a dimension.
#[derive(Clone, Default)]
pub struct DimensionInfo {
    /// Empty for a dimension that the engine made up.
    pub name: Arc<str>,
    pub tags: Option<Arc<TagSet>>,
}

impl DimensionInfo {
    /// What a context holds for a tag: its position if the dimension has a tag set, or else the tag
    /// itself.
    pub fn position(&self, tag: &Value) -> Result<Value, String> {
        check_tag(tag)?;
        let tag = if let Value::Array(_) = tag.view() { tag } else { tag.view() };
        self.tags
            .as_ref()
            .map_or_else(|| Ok(tag.clone()), |tags| tags.position(&self.name, tag).map(Value::Int))
    }

    /// The inverse of [`Self::position`].
    pub fn tag(&self, position: Value) -> Value {
        match (&self.tags, position) {
            (Some(tags), Value::Int(position)) => tags.tag(position),
            (_, tag) => tag,
        }
    }
}

#[derive(Clone)]
pub enum Intrinsic {
    /// The element of this input at an index.
    Input(usize),
    /// The bytes at a path.
    File,
    /// This one of the values that came with an intensional demand. Its operands only give it a rank.
    Given(usize),
    Pure(ContextOp),
}

#[derive(Clone)]
pub enum ContextOp {
    Tag(DimensionInfo),
    Position(DimensionInfo),
    /// A context literal. A dimension that has a range takes two operands.
    Context(Vec<(DimensionInfo, bool)>),
    /// How many integers lie from one to another.
    RangeLength,
    /// How many contexts a context or set holds.
    Count,
    /// Takes a context or set, an index and a default. Gives that member's position in a dimension.
    Pick(DimensionInfo),
    /// Takes a context or set, and the array of values in its contexts. Gives the value of the `@`.
    Unwrap,
}

impl Intrinsic {
    /// The tag set, its origin and its step, if this converts to or from evenly spaced integers.
    pub fn range(&self) -> Option<(&TagSet, i64, i64)> {
        let Self::Pure(ContextOp::Tag(info) | ContextOp::Position(info)) = self else {
            return None;
        };
        let tags = info.tags.as_deref()?;
        tags.origin_and_step().map(|(origin, step)| (tags, origin, step))
    }
}

impl ContextOp {
    /// No operand is `eod` or an error.
    pub fn apply(&self, operands: &[Value]) -> Result<Value, String> {
        match (self, operands) {
            (Self::Tag(info), [position]) => Ok(info.tag(position.clone())),
            (Self::Position(info), [tag]) => info.position(tag),
            (Self::Context(entries), _) => context(entries, operands),
            (Self::RangeLength, [from, to]) => {
                range(from, to).map(|(_, length)| Value::Int(length))
            }
            (Self::Count, [contexts]) => members(contexts).map(|all| Value::Int(all.len() as i64)),
            (Self::Pick(info), [contexts, Value::Int(index), default]) => {
                match &members(contexts)?[*index as usize] {
                    Value::Context(pairs) if let Some(tag) = pairs.field(&info.name) => {
                        info.position(tag)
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

/// The first integer of a range, and its length.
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

fn context(entries: &[(DimensionInfo, bool)], operands: &[Value]) -> Result<Value, String> {
    let mut choices: Vec<(_, Vec<_>)> = Vec::new();
    let mut rest = operands;
    for (info, is_range) in entries {
        let first = info.position(&rest[0])?;
        let tags = if *is_range {
            let (from, length) = range(&first, &info.position(&rest[1])?)?;
            if length as usize > MAX_SIZE / 16 {
                return Err(LimitError::TooLarge.to_string());
            }
            (0..length).map(|step| info.tag(Value::Int(from + step))).collect()
        } else {
            vec![info.tag(first)]
        };
        rest = &rest[1 + usize::from(*is_range)..];
        // Two parameters may stand for one dimension. The later one counts, but an empty range
        // always makes the set empty.
        choices.retain(|(name, earlier)| *name != info.name || earlier.is_empty());
        choices.push((info.name.clone(), tags));
    }
    match product(&choices).map_err(|limit| limit.to_string())? {
        Value::Set(only) if entries.len() == operands.len() => Ok(only[0].clone()),
        set => Ok(set),
    }
}
