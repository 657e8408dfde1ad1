//! The tags that only Python's host uses: those of native values and compact arrays.

use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};
use dmf_core::Value;
use dmf_core::value::{
    Array, Element, Labels, Layout, LimitError, MAX_SIZE, Native, Packed, PythonVersion, State,
    Table, memory_file,
};
use rustc_hash::FxHashSet;

use super::{Encoding, Numbering, ReplyError, StateArrays, ValueDecoder, put_content, put_length};
use crate::host::request::Request;

/// An array of this many strings is quicker to split than to read one by one.
const MANY_STRINGS: usize = 16;
/// A form that starts with this is a pickle of the whole value, so no view is sent with it.
const PICKLE: &[u8] = b"P";
/// The start of the form of a pandas Series.
const SERIES: &[u8] = b"S";

/// Appends a value if it has one of these tags, and says whether it has.
pub fn put(out: &mut Request, value: &Value, kept: &mut impl Numbering) -> bool {
    match value {
        Value::Object(object) if object.writer.is_some() => {
            put_state(out, b'O', &object.state, object.writer)
        }
        Value::Native(native) => put_native(out, native, kept),
        Value::Array(items) => match items.layout() {
            Some(Layout::Packed(packed)) => {
                put_packed(out, packed.data(), packed.element().code(), packed.shape())
            }
            None if items.len() >= MANY_STRINGS => return put_joined(out, items),
            _ => return false,
        },
        _ => return false,
    }
    true
}

fn put_packed(out: &mut Request, data: &[u8], element: [u8; 2], shape: &[u64]) {
    if let Some((index, offset)) = out.attach(data) {
        put_length(out, b'q', data.len());
        out.frame.put_u32_le(index as u32);
        out.frame.put_u64_le(offset as u64);
    } else {
        put_content(out, b'p', data);
    }
    out.frame.extend(element);
    out.frame.push(shape.len() as u8);
    shape.iter().for_each(|length| out.frame.put_u64_le(*length));
}

fn put_state(out: &mut Request, tag: u8, state: &State, writer: PythonVersion) {
    if !state.arrays().is_empty() {
        put_length(out, b'x', state.arrays().len());
        for (position, data) in state.arrays() {
            out.frame.put_u32_le(*position as u32);
            put_packed(out, data, *b"u\x01", &[data.len() as u64]);
        }
    }
    put_content(out, tag, state.skeleton());
    out.frame.extend(writer.unwrap_or_default());
}

fn put_native(out: &mut Request, native: &Native, kept: &mut impl Numbering) {
    let is_whole = native.form.skeleton().starts_with(PICKLE);
    put_state(out, if is_whole { b'O' } else { b'n' }, &native.form, native.writer);
    match &native.view {
        _ if is_whole => {}
        Value::Array(rows) if let Some(Layout::Table(table)) = rows.layout() => {
            put_length(out, b'a', table.columns().len());
            for (_, column) in table.columns().iter() {
                put_view(out, column, kept);
            }
        }
        view if native.form.skeleton().starts_with(SERIES) => put_view(out, view, kept),
        view => super::put(out, view, Encoding::Native, kept),
    }
}

/// Appends the view of a column. Labels are left out: the host rebuilds their objects from the form.
fn put_view(out: &mut Request, view: &Value, kept: &mut impl Numbering) {
    match view {
        Value::Array(cells) if matches!(cells.layout(), Some(Layout::Labels(_))) => {
            out.frame.push(b'N')
        }
        _ => super::put(out, view, Encoding::Native, kept),
    }
}

fn put_joined(out: &mut Request, items: &Array) -> bool {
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
            b'O' | b'n' => return self.with_state(tag, Vec::new(), depth),
            b'x' => {
                let (arrays, tag) = (self.members(0, Self::state_array)?, self.input.try_get_u8()?);
                return self.with_state(tag, arrays, depth);
            }
            b'd' => return Ok(Value::record(name_fields(self.members(depth, Self::entry)?))?),
            b'j' => return self.joined(),
            b'p' | b'q' => Some(Layout::Packed(self.packed(tag)?)),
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

    /// Reads an object or a native value, whose state or form has these large arrays.
    fn with_state(
        &mut self,
        tag: u8,
        arrays: StateArrays,
        depth: usize,
    ) -> Result<Value, ReplyError> {
        let writer = Some(self.pair()?);
        match tag {
            b'O' => self.object(depth, writer, arrays),
            b'n' => {
                let (form, names) = (self.state(arrays)?, self.text()?.into());
                let view = self.value_with_tag(|tag| !matches!(tag, b'n' | b'x'), depth)?;
                Ok(Native { view, form, names, home: self.unit.clone(), writer }.into_value()?)
            }
            _ => Err(ReplyError::Malformed),
        }
    }

    fn state_array(&mut self, _depth: usize) -> Result<(usize, Bytes), ReplyError> {
        let (position, tag) = (self.input.try_get_u32_le()?, self.input.try_get_u8()?);
        Ok((position as usize, self.packed(tag)?.data().clone()))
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

    fn packed(&mut self, tag: u8) -> Result<Packed, ReplyError> {
        let data = match tag {
            b'p' => match self.content()? {
                data if data.len() > MAX_SIZE => return Err(LimitError::TooLarge.into()),
                data => memory_file::copy(data),
            },
            b'q' => self.in_file()?,
            _ => return Err(ReplyError::Malformed),
        };
        let element = Element::new(self.pair()?);
        let lengths = (0..self.input.try_get_u8()?).map(|_| self.input.try_get_u64_le());
        let shape: Vec<_> = lengths.collect::<Result<_, _>>()?;
        element.and_then(|element| Packed::new(element, &shape, data)).ok_or(ReplyError::Malformed)
    }

    fn in_file(&mut self) -> Result<Bytes, ReplyError> {
        let (length, index) = (self.input.try_get_u32_le()?, self.input.try_get_u32_le()?);
        let offset = self.input.try_get_u64_le()? as usize;
        let file = self.files.get(index as usize).ok_or(ReplyError::Malformed)?;
        let data = file.get(offset..).and_then(|rest| rest.get(..length as usize));
        Ok(file.slice_ref(data.ok_or(ReplyError::Malformed)?))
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
