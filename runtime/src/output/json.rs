//! Values as JSON. Integers keep all their digits, and what JSON has no form for becomes a string.

use dmf_core::Value;

use super::cells::bare;

pub fn object<'a>(members: impl Iterator<Item = (impl AsRef<str>, &'a Value)>, out: &mut Vec<u8>) {
    out.push(b'{');
    for (index, (name, member)) in members.enumerate() {
        out.extend((index > 0).then_some(b','));
        string(name.as_ref(), out);
        out.push(b':');
        value(member, out);
    }
    out.push(b'}');
}

fn value(item: &Value, out: &mut Vec<u8>) {
    match item.view() {
        Value::Int(_) | Value::Big(_) | Value::Bool(_) => bare(item, out),
        Value::Float(float) if float.is_finite() => bare(item, out),
        Value::Null | Value::Error(_) => out.extend(b"null"),
        Value::Str(text) | Value::Word(text) => string(text, out),
        Value::Array(items) | Value::Set(items) => {
            out.push(b'[');
            for (index, item) in items.values().enumerate() {
                out.extend((index > 0).then_some(b','));
                value(&item, out);
            }
            out.push(b']');
        }
        Value::Record(fields) | Value::Context(fields) => {
            object(fields.iter().map(|(name, field)| (name, field)), out)
        }
        _ => string(&item.to_string(), out),
    }
}

fn string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("writing to memory cannot fail");
}
