//! The tags that a dimension declares, each at a position. Evaluation starts at position 0.

use dmf_core::Value;
use num_bigint::BigInt;
use num_traits::ToPrimitive;
use rustc_hash::FxHashMap;

use crate::spelling::excerpt;

/// No position is further from 0, so that moving by one cannot overflow.
const MAX_POSITION: i128 = 1 << 61;

/// A dimension's tags.
#[derive(Debug)]
pub struct TagSet {
    members: Members,
    /// The least position, unless the set reaches down for ever.
    pub first: Option<i64>,
    /// The greatest position, unless the set goes on for ever.
    pub last: Option<i64>,
    /// The set as it was written, shortened if that is long.
    pub(crate) text: String,
}

#[derive(Debug)]
enum Members {
    Steps { origin: i64, step: i64 },
    Listed { tags: Vec<Value>, positions: FxHashMap<String, i64> },
}

impl TagSet {
    /// The set that repeats `tags` so many `times`, or for ever. It is `None` if that is empty.
    pub(crate) fn listed(tags: Vec<Value>, times: Option<i64>, text: &str) -> Option<Self> {
        let count = times.map(|times| (tags.len() as i128 * i128::from(times)).min(MAX_POSITION));
        if tags.is_empty() || count.is_some_and(|count| count < 1) {
            return None;
        }
        let numbered =
            tags.iter().enumerate().map(|(position, tag)| (lookup_key(tag), position as i64));
        let members = Members::Listed { positions: numbered.rev().collect(), tags };
        let last = count.map(|count| count as i64 - 1);
        Some(Self { members, first: Some(0), last, text: excerpt(text) })
    }

    /// The integers that are a `step` apart, or `None` if there are none. Without a `from`,
    /// position 0 has the last tag that does not pass 0, or else the tag just past 0.
    pub(crate) fn steps(from: Option<i64>, to: Option<i64>, step: i64, text: &str) -> Option<Self> {
        let origin = match (from, to) {
            (Some(from), _) => from,
            (None, Some(to)) if to.signum() == step.signum() => to.checked_rem(step)?,
            (None, to) => to.unwrap_or(0),
        };
        let steps_to = |to: i64| {
            let distance = (i128::from(to) - i128::from(origin)) * i128::from(step.signum());
            distance.div_euclid(i128::from(step).abs()).clamp(-1, MAX_POSITION) as i64
        };
        let (first, last) = (from.map(|_| 0), to.map(steps_to));
        (last != Some(-1)).then(|| Self {
            members: Members::Steps { origin, step },
            first,
            last,
            text: excerpt(text),
        })
    }

    /// The tag at position 0 and the step to the next, if the tags are evenly spaced integers.
    pub fn origin_and_step(&self) -> Option<(i64, i64)> {
        if let Members::Steps { origin, step } = self.members { Some((origin, step)) } else { None }
    }

    /// Whether there is a tag at this position.
    pub fn has(&self, position: i64) -> bool {
        self.first.is_none_or(|first| first <= position)
            && self.last.is_none_or(|last| position <= last)
    }

    /// The tag at a position, or `eod` past either end.
    pub fn tag(&self, position: i64) -> Value {
        match &self.members {
            _ if !self.has(position) => Value::Eod,
            Members::Listed { tags, .. } => tags[position as usize % tags.len()].clone(),
            Members::Steps { origin, step } => {
                let tag = i128::from(*origin) + i128::from(*step) * i128::from(position);
                i64::try_from(tag).map_or_else(|_| BigInt::from(tag).into(), Value::Int)
            }
        }
    }

    /// The first position of a tag of the dimension `name`.
    ///
    /// # Errors
    /// A message that names the tag and the set.
    pub fn position(&self, name: &str, tag: &Value) -> Result<i64, String> {
        let position = match &self.members {
            Members::Listed { positions, .. } => positions.get(&lookup_key(tag)).copied(),
            Members::Steps { origin, step } => integer(tag).and_then(|tag| {
                let (distance, step) = (i128::from(tag) - i128::from(*origin), i128::from(*step));
                (distance % step == 0 && (distance / step).abs() <= MAX_POSITION)
                    .then_some((distance / step) as i64)
            }),
        };
        position.filter(|&position| self.has(position)).ok_or_else(|| {
            let tag = excerpt(&tag.to_string());
            format!("{tag} is not a tag of `{name}`, whose tags are {}", self.text)
        })
    }
}

fn integer(tag: &Value) -> Option<i64> {
    match tag.view() {
        Value::Int(int) => Some(*int),
        Value::Float(float) if float.fract() == 0.0 => float.to_i64(),
        _ => None,
    }
}

/// The key by which a tag is looked up. `1` and `1.0` have the same one, since they are equal.
fn lookup_key(tag: &Value) -> String {
    integer(tag).map_or_else(|| tag.to_string(), |int| int.to_string())
}
