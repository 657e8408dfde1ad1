//! Serde for values. Reading checks depth and size as it goes, so that no input can overflow the
//! stack or build more than the largest value.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use num_bigint::BigInt;
use serde::de::{DeserializeSeed, Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::Bytes;

use super::buffer::Buffer;
use super::{
    Element, Failure, Labels, Layout, LimitError, MAX_DEPTH, MAX_SIZE, Native, Object, Packed,
    PythonVersion, State, Table, Value,
};

/// A value is written as a pair: its kind, then its contents.
#[derive(Serialize, Deserialize)]
enum Variant {
    Int,
    Big,
    Float,
    Bool,
    Str,
    Bytes,
    Array,
    Record,
    Eod,
    Error,
    Word,
    Context,
    Set,
    Object,
    Null,
    Native,
    Packed,
    Table,
    Labels,
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Int(int) => (Variant::Int, int).serialize(out),
            Self::Big(big) => (Variant::Big, Bytes::new(&big.to_signed_bytes_le())).serialize(out),
            Self::Float(float) => (Variant::Float, float).serialize(out),
            Self::Bool(truth) => (Variant::Bool, truth).serialize(out),
            Self::Str(text) => (Variant::Str, text).serialize(out),
            Self::Bytes(bytes) => (Variant::Bytes, Bytes::new(bytes)).serialize(out),
            Self::Array(items) => match items.layout() {
                None => (Variant::Array, &items[..]).serialize(out),
                Some(Layout::Packed(packed)) => {
                    let contents =
                        (packed.element().code(), packed.shape(), Buffer(packed.data().clone()));
                    (Variant::Packed, contents).serialize(out)
                }
                Some(Layout::Table(table)) => (Variant::Table, &table.columns()[..]).serialize(out),
                Some(Layout::Labels(Labels { prefix, home, texts })) => {
                    (Variant::Labels, ((prefix, home), &texts[..])).serialize(out)
                }
            },
            Self::Native(native) => {
                let head = (encoded(&native.form), &native.names, &native.home, native.writer);
                (Variant::Native, (head, &native.view)).serialize(out)
            }
            Self::Record(fields) => (Variant::Record, &fields[..]).serialize(out),
            Self::Null => (Variant::Null, ()).serialize(out),
            Self::Eod => (Variant::Eod, ()).serialize(out),
            Self::Error(failure) => (Variant::Error, failure).serialize(out),
            Self::Word(word) => (Variant::Word, word).serialize(out),
            Self::Context(pairs) => (Variant::Context, &pairs[..]).serialize(out),
            Self::Set(members) => (Variant::Set, &members[..]).serialize(out),
            Self::Object(object) => {
                let head = (&object.label, &object.home, encoded(&object.state), object.writer);
                (Variant::Object, (head, &object.fields[..])).serialize(out)
            }
        }
    }
}

/// The skeleton of a [`State`], and its arrays with their positions.
type EncodedState<'a> = (&'a Bytes, Vec<(usize, Buffer)>);

fn encoded(state: &State) -> EncodedState<'_> {
    let arrays = state.arrays().iter().map(|(position, data)| (*position, Buffer(data.clone())));
    (Bytes::new(state.skeleton()), arrays.collect())
}

fn decoded<E: Error>((skeleton, arrays): EncodedState<'_>) -> Result<State, E> {
    let arrays = arrays.into_iter().map(|(position, Buffer(data))| (position, data));
    State::new(skeleton[..].into(), arrays.collect()).ok_or_else(malformed)
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let bytes_left = Cell::new(MAX_SIZE);
        ValueSeed { shape: Shape::Value, depth: 0, bytes_left: &bytes_left }
            .deserialize(input)
            .map(|(_, value)| value)
    }
}

/// The kinds of sequence in the encoding of a value.
#[derive(Clone, Copy)]
enum Shape {
    Value,
    /// A value that is not a [`Native`].
    View,
    Field,
    Object,
    Native,
    Labels,
    Items(Constructor<Value>),
    Fields(Constructor<(Arc<str>, Value)>),
}

type Constructor<Part> = fn(Vec<Part>) -> Result<Value, LimitError>;

/// Decodes one sequence, and counts its depth and bytes. The name that it gives is a field's.
#[derive(Clone, Copy)]
struct ValueSeed<'a> {
    shape: Shape,
    depth: usize,
    bytes_left: &'a Cell<usize>,
}

type NamedValue = (Option<Arc<str>>, Value);

impl<'de> DeserializeSeed<'de> for ValueSeed<'_> {
    type Value = NamedValue;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<NamedValue, D::Error> {
        match self.shape {
            Shape::Value
            | Shape::View
            | Shape::Field
            | Shape::Object
            | Shape::Native
            | Shape::Labels => input.deserialize_tuple(2, self),
            _ if self.depth == MAX_DEPTH => Err(Error::custom(LimitError::TooDeep)),
            // In a debug build, the deepest value needs more stack than a thread starts with.
            _ => stacker::maybe_grow(64 << 10, 1 << 20, || {
                input.deserialize_seq(Self { depth: self.depth + 1, ..self })
            }),
        }
    }
}

impl<'de> Visitor<'de> for ValueSeed<'_> {
    type Value = NamedValue;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a value")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<NamedValue, A::Error> {
        let value = match self.shape {
            Shape::Value | Shape::View => Ok(self.value(parts)?),
            Shape::Native => self.native(parts)?.into_value(),
            Shape::Labels => Value::compact(Layout::Labels(self.labels(parts)?)),
            Shape::Field => {
                let name: &str = part(&mut parts)?;
                self.count_bytes(name.len())?;
                return Ok((Some(name.into()), self.nested(Shape::Value, parts)?));
            }
            Shape::Object => Ok(self.object(parts)?),
            Shape::Items(build) => {
                let mut items = Vec::with_capacity(parts.size_hint().unwrap_or(0).min(256));
                while let Some((_, item)) = parts.next_element_seed(self.of(Shape::Value))? {
                    items.push(item);
                }
                build(items)
            }
            Shape::Fields(build) => {
                let mut fields = Vec::new();
                while let Some((name, value)) = parts.next_element_seed(self.of(Shape::Field))? {
                    fields.push((name.unwrap_or_default(), value));
                }
                build(fields)
            }
        };
        Ok((None, value.map_err(Error::custom)?))
    }
}

impl ValueSeed<'_> {
    fn of(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    fn count_bytes<E: Error>(self, size: usize) -> Result<(), E> {
        let left = self.bytes_left.get().checked_sub(size);
        self.bytes_left.set(left.ok_or_else(|| E::custom(LimitError::TooLarge))?);
        Ok(())
    }

    fn nested<'de, A: SeqAccess<'de>>(self, shape: Shape, mut parts: A) -> Result<Value, A::Error> {
        let (_, value) = parts.next_element_seed(self.of(shape))?.ok_or_else(cut_short)?;
        Ok(value)
    }

    fn container<'de, A: SeqAccess<'de>>(self, shape: Shape, parts: A) -> Result<Value, A::Error> {
        self.count_bytes(8).and_then(|()| self.nested(shape, parts))
    }

    fn object<'de, A: SeqAccess<'de>>(self, mut parts: A) -> Result<Value, A::Error> {
        let (label, home, state, writer): (&str, &str, _, PythonVersion) = part(&mut parts)?;
        let state = decoded(state)?;
        self.count_bytes(label.len() + state.len())?;
        let Value::Record(fields) = self.nested(Shape::Fields(Value::record), parts)? else {
            return Err(cut_short());
        };
        Ok(Object { label: label.into(), home: home.into(), state, writer, fields }.into())
    }

    fn native<'de, A: SeqAccess<'de>>(self, mut parts: A) -> Result<Native, A::Error> {
        let (form, names, home, writer): (_, &str, &str, PythonVersion) = part(&mut parts)?;
        let form = decoded(form)?;
        self.count_bytes(form.len() + names.len())?;
        let view = self.nested(Shape::View, parts)?;
        Ok(Native { view, form, names: names.into(), home: home.into(), writer })
    }

    fn labels<'de, A: SeqAccess<'de>>(self, mut parts: A) -> Result<Labels, A::Error> {
        let (prefix, home): (&str, &str) = part(&mut parts)?;
        self.count_bytes(prefix.len())?;
        let texts = self.nested(Shape::Items(Value::array), parts)?;
        Labels::new(prefix.into(), home.into(), texts).ok_or_else(malformed)
    }

    fn value<'de, A: SeqAccess<'de>>(self, mut parts: A) -> Result<Value, A::Error> {
        let value = match part(&mut parts)? {
            Variant::Int => Value::Int(part(&mut parts)?),
            Variant::Big => BigInt::from_signed_bytes_le(part(&mut parts)?).into(),
            Variant::Float => Value::Float(part(&mut parts)?),
            Variant::Bool => Value::Bool(part(&mut parts)?),
            Variant::Str => Value::from(part::<&str, A>(&mut parts)?),
            Variant::Bytes => Value::Bytes(part::<&[u8], A>(&mut parts)?.into()),
            Variant::Word => Value::Word(part::<&str, A>(&mut parts)?.into()),
            Variant::Array => return self.container(Shape::Items(Value::array), parts),
            Variant::Set => return self.container(Shape::Items(Value::set), parts),
            Variant::Record => return self.container(Shape::Fields(Value::record), parts),
            Variant::Context => return self.container(Shape::Fields(Value::context), parts),
            Variant::Object => return self.container(Shape::Object, parts),
            Variant::Native if matches!(self.shape, Shape::View) => return Err(malformed()),
            Variant::Native => return self.nested(Shape::Native, parts),
            Variant::Labels => return self.container(Shape::Labels, parts),
            Variant::Table => {
                let columns = self.container(Shape::Fields(Value::record), parts)?;
                return compact(Table::new(columns).map(Layout::Table));
            }
            Variant::Packed => {
                let (code, shape, Buffer(data)): ([u8; 2], Vec<u64>, _) = part(&mut parts)?;
                let packed =
                    Element::new(code).and_then(|element| Packed::new(element, &shape, data));
                compact(packed.map(Layout::Packed))?
            }
            Variant::Null => part(&mut parts).map(|()| Value::Null)?,
            Variant::Eod => part(&mut parts).map(|()| Value::Eod)?,
            Variant::Error => part::<Failure, A>(&mut parts)?.into(),
        };
        self.count_bytes(value.size().max(8))?;
        Ok(value)
    }
}

fn part<'de, T: Deserialize<'de>, A: SeqAccess<'de>>(parts: &mut A) -> Result<T, A::Error> {
    parts.next_element()?.ok_or_else(cut_short)
}

fn compact<E: Error>(layout: Option<Layout>) -> Result<Value, E> {
    Value::compact(layout.ok_or_else(malformed)?).map_err(E::custom)
}

fn malformed<E: Error>() -> E {
    E::custom("the parts of the value do not fit together")
}

fn cut_short<E: Error>() -> E {
    E::custom("the value is cut short")
}
