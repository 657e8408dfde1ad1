//! The tags that only Python's host uses: those of native values and compact arrays.

use std::sync::Arc;

use bytes::{Buf, BufMut};
use dmf_core::Value;
use dmf_core::value::{
    Array, Element, Labels, Layout, LimitError, MAX_SIZE, Native, Packed, Table,
};
use rustc_hash::FxHashSet;

use super::{Encoding, Numbering, ReplyError, ValueDecoder, put_content, put_length};

/// An array of this many strings is quicker to split than to read one by one.
const MANY_STRINGS: usize = 16;
/// A form that starts with this is a pickle of the whole value, so no view is sent with it.
const PICKLE: &[u8] = b"P";
/// The start of the form of a pandas Series.
const SERIES: &[u8] = b"S";

/// Appends a value if it has one of these tags, and says whether it has.
pub fn put(out: &mut Vec<u8>, value: &Value, kept: &mut impl Numbering) -> bool {
    match value {
        Value::Object(object) if let Some(version) = object.writer => {
            put_content(out, b'O', &object.state);
            out.extend(version);
        }
        Value::Native(native) => put_native(out, native, kept),
        Value::Array(items) => match items.layout() {
            Some(Layout::Packed(packed)) => {
                put_content(out, b'p', packed.data());
                out.extend(packed.element().code());
                out.push(packed.shape().len() as u8);
                packed.shape().iter().for_each(|length| out.put_u64_le(*length));
            }
            None if items.len() >= MANY_STRINGS => return put_joined(out, items),
            _ => return false,
        },
        _ => return false,
    }
    true
}

fn put_native(out: &mut Vec<u8>, native: &Native, kept: &mut impl Numbering) {
    let is_whole = native.form.starts_with(PICKLE);
    put_content(out, if is_whole { b'O' } else { b'n' }, &native.form);
    out.extend(native.writer.unwrap_or_default());
    match &native.view {
        _ if is_whole => {}
        Value::Array(rows) if let Some(Layout::Table(table)) = rows.layout() => {
            put_length(out, b'a', table.columns().len());
            for (_, column) in table.columns().iter() {
                put_view(out, column, kept);
            }
        }
        view if native.form.starts_with(SERIES) => put_view(out, view, kept),
        view => super::put(out, view, Encoding::Native, kept),
    }
}

/// Appends the view of a column. Labels are left out: the host rebuilds their objects from the form.
fn put_view(out: &mut Vec<u8>, view: &Value, kept: &mut impl Numbering) {
    match view {
        Value::Array(cells) if matches!(cells.layout(), Some(Layout::Labels(_))) => out.push(b'N'),
        _ => super::put(out, view, Encoding::Native, kept),
    }
}

fn put_joined(out: &mut Vec<u8>, items: &Array) -> bool {
    let texts = items.iter().map(|item| match item {
        Value::Str(text) if !text.contains('\0') => Some(&**text),
        _ => None,
    });
    let Some(texts) = texts.collect::<Option<Vec<_>>>() else { return false };
    put_content(out, b'j', texts.join("\0").as_bytes());
    true
}

impl ValueDecoder<'_, '_> {
    /// Reads what follows one of these tags.
    pub(super) fn native(&mut self, tag: u8, depth: usize) -> Result<Value, ReplyError> {
        let layout = match tag {
            b'O' => {
                let writer = Some(self.pair()?);
                return self.object(depth, writer);
            }
            b'n' => return Ok(self.native_value(depth)?.into_value()?),
            b'd' => return Ok(Value::record(name_fields(self.members(depth, Self::entry)?))?),
            b'j' => return self.joined(),
            b'p' => self.packed()?.map(Layout::Packed),
            b't' => {
                let columns = Value::record(name_fields(self.members(depth, Self::entry)?))?;
                Table::new(columns).map(Layout::Table)
            }
            b'l' => {
                let prefix = self.text()?.into();
                let texts = self.value_with_tag(|tag| matches!(tag, b'a' | b'j'), depth)?;
                Labels::new(prefix, self.unit.clone(), texts).map(Layout::Labels)
            }
            _ => None,
        };
        Ok(Value::compact(layout.ok_or(ReplyError::Malformed)?)?)
    }

    fn native_value(&mut self, depth: usize) -> Result<Native, ReplyError> {
        let (writer, form, names) =
            (Some(self.pair()?), self.content()?.into(), self.text()?.into());
        let view = self.value_with_tag(|tag| tag != b'n', depth)?;
        Ok(Native { view, form, names, home: self.unit.clone(), writer })
    }

    fn value_with_tag(&mut self, fits: fn(u8) -> bool, depth: usize) -> Result<Value, ReplyError> {
        self.input.first().filter(|tag| fits(**tag)).ok_or(ReplyError::Malformed)?;
        self.value(depth)
    }

    fn joined(&mut self) -> Result<Value, ReplyError> {
        let texts = self.text()?.split('\0');
        let left = self.members_left.checked_sub(texts.clone().count());
        self.members_left = left.ok_or(LimitError::TooLarge)?;
        Ok(Value::array(texts.map(Value::from).collect())?)
    }

    fn packed(&mut self) -> Result<Option<Packed>, ReplyError> {
        let (data, element) = (self.content()?, Element::new(self.pair()?));
        if data.len() > MAX_SIZE {
            return Err(LimitError::TooLarge.into());
        }
        let lengths = (0..self.input.try_get_u8()?).map(|_| self.input.try_get_u64_le());
        let shape: Vec<_> = lengths.collect::<Result<_, _>>()?;
        Ok(element.and_then(|element| Packed::new(element, &shape, data.to_vec().into())))
    }

    fn entry(&mut self, depth: usize) -> Result<(Value, Value), ReplyError> {
        Ok((self.value(depth)?, self.value(depth)?))
    }

    fn pair(&mut self) -> Result<[u8; 2], ReplyError> {
        Ok(self.input.try_get_u16()?.to_be_bytes())
    }
}

/// Turns the keys of a Python dict into distinct field names, each as its key prints. Another key
/// that prints like a string key is put in brackets, and a name that is still taken gets its index.
fn name_fields(entries: Vec<(Value, Value)>) -> Vec<(Arc<str>, Value)> {
    let text =
        |key: &Value| if let Value::Str(text) = key.view() { Some(text.clone()) } else { None };
    let strings: FxHashSet<_> = entries.iter().filter_map(|(key, _)| text(key)).collect();
    let mut taken = FxHashSet::default();
    let name = |(index, (key, value)): (usize, (Value, Value))| {
        let mut name = text(&key).unwrap_or_else(|| match key.to_string() {
            printed if strings.contains(&*printed) => format!("({printed})").into(),
            printed => printed.into(),
        });
        while !taken.insert(name.clone()) {
            name = format!("{name}.{index}").into();
        }
        (name, value)
    };
    entries.into_iter().enumerate().map(name).collect()
}
