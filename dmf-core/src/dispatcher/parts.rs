//! Finds the large values in a call's arguments. Such a *part* may be taken out and fetched by the
//! worker separately, which leaves a *hole* in the call.

use serde::{Deserialize, Serialize};

use crate::signature::LARGE;
use crate::value::Native;
use crate::{ResourceId, Signature, Value};

/// The limits on a [wrapper](wrapped): its members, its large members, and its other bytes.
const WRAPPER_MEMBERS: usize = 1024;
const WRAPPER_PARTS: usize = 64;
const WRAPPER_BYTES: usize = 4 * LARGE;

/// Where a part is: the index of an argument, then of a member at each level.
pub type Path = Vec<usize>;

/// Where a part was taken out, and which part it is. A batch lists its holes after its demands.
#[derive(Debug, Serialize, Deserialize)]
pub struct Hole {
    pub demand: Signature,
    pub path: Path,
    pub id: ResourceId,
    pub size: usize,
    /// Whether an earlier call had the same part.
    pub shared: bool,
}

pub fn has_parts(arguments: &[Value]) -> bool {
    arguments.iter().any(|argument| argument.size() >= LARGE)
}

/// The large arguments, or their large members where they are only [wrappers](wrapped).
pub fn find(arguments: &[Value]) -> Vec<(Path, Value)> {
    let mut parts = Vec::new();
    collect(arguments.iter(), &[], &mut parts);
    parts
}

fn collect<'a>(
    values: impl Iterator<Item = &'a Value>,
    above: &[usize],
    parts: &mut Vec<(Path, Value)>,
) {
    for (index, value) in values.enumerate().filter(|(_, value)| value.size() >= LARGE) {
        let path = [above, &[index]].concat();
        match wrapped(value) {
            Some(members) => collect(members.into_iter(), &path, parts),
            None => parts.push((path, value.clone())),
        }
    }
}

/// The members of an array or record that is large only because a few of them are. Such a wrapper
/// is often made afresh for each call, around parts that are not.
fn wrapped(value: &Value) -> Option<Vec<&Value>> {
    let members: Vec<_> = match value.view() {
        Value::Array(items) if items.layout().is_none() && items.len() <= WRAPPER_MEMBERS => {
            items.iter().collect()
        }
        Value::Record(fields) if fields.len() <= WRAPPER_MEMBERS => {
            fields.iter().map(|(_, member)| member).collect()
        }
        _ => return None,
    };
    let large = members.iter().map(|member| member.size()).filter(|size| *size >= LARGE);
    let is_wrapper = (1..=WRAPPER_PARTS).contains(&large.clone().count())
        && value.size() - large.sum::<usize>() <= WRAPPER_BYTES;
    is_wrapper.then_some(members)
}

/// Puts `new` at a path. It fails if there is no such place, or a limit on values is passed.
pub fn replace(arguments: &mut [Value], path: &[usize], new: Value) -> Option<()> {
    let (index, below) = path.split_first()?;
    replace_in(arguments.get_mut(*index)?, below, new)
}

fn replace_in(value: &mut Value, path: &[usize], new: Value) -> Option<()> {
    *value = match (&*value, path) {
        (_, []) => new,
        (Value::Native(native), _) => {
            let mut native = Native::clone(native);
            replace_in(&mut native.view, path, new)?;
            native.into_value().ok()?
        }
        (Value::Array(items), _) if items.layout().is_none() => {
            let mut items = items.to_vec();
            replace(&mut items, path, new)?;
            Value::array(items).ok()?
        }
        (Value::Record(fields), [index, below @ ..]) => {
            let mut fields = fields.to_vec();
            replace_in(&mut fields.get_mut(*index)?.1, below, new)?;
            Value::record(fields).ok()?
        }
        _ => return None,
    };
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_found_inside_wrappers_and_go_back_where_they_were() {
        let text = Value::from(&*"x".repeat(LARGE));
        let table = Value::array((0..LARGE as i64).map(Value::Int).collect()).unwrap();
        let pair = Value::array(vec![Value::Int(1), table.clone()]).unwrap();
        let record = Value::record(vec![("n".into(), Value::Int(2)), ("pair".into(), pair)]);
        let whole = vec![text.clone(), Value::Int(3), record.unwrap()];
        let parts = find(&whole);
        assert!(parts == [(vec![0], text), (vec![2, 1, 1], table)]);

        let mut arguments = whole.clone();
        for (path, _) in &parts {
            replace(&mut arguments, path, Value::Eod).unwrap();
        }
        assert!(!has_parts(&arguments));
        for (path, part) in parts {
            replace(&mut arguments, &path, part).unwrap();
        }
        assert!(arguments == whole);
        assert_eq!(replace(&mut arguments, &[1, 0], Value::Eod), None);
    }
}
