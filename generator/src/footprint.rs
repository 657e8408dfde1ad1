//! Estimates the memory that a value takes. For one made of many small parts, that is several times
//! its [size](Value::size).

use dmf_core::Value;

/// What an allocation costs beside its contents, and what a member of an array or record does.
const ALLOCATION: usize = 32;
const ELEMENT: usize = size_of::<Value>() - 8;
const FIELD: usize = ELEMENT + 16 + ALLOCATION;
/// How many members are looked at. Half as many are at each level below.
const SAMPLES: usize = 8;

pub fn footprint(value: &Value) -> usize {
    value.size() + overhead(value, SAMPLES)
}

fn overhead(value: &Value, samples: usize) -> usize {
    let inside = |member: &Value| overhead(member, samples.div_ceil(2));
    match value.view() {
        Value::Int(_) | Value::Float(_) | Value::Bool(_) | Value::Null | Value::Eod => 0,
        Value::Array(items) if items.layout().is_none() => {
            let sampled = items.values().take(samples).map(|item| inside(&item));
            of_members(items.len(), ELEMENT, sampled)
        }
        Value::Record(record) => {
            let sampled = record.fields().take(samples).map(|(_, value)| inside(value));
            of_members(record.len(), FIELD, sampled)
        }
        _ => ALLOCATION,
    }
}

/// The overhead of `count` members, given that of a few of them.
fn of_members(count: usize, each: usize, sampled: impl Iterator<Item = usize>) -> usize {
    let (samples, sum) = sampled.fold((0, 0), |(samples, sum), bytes| (samples + 1, sum + bytes));
    3 * ALLOCATION + count * each + count * sum / usize::max(samples, 1)
}
