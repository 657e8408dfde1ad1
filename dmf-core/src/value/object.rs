//! Java and Python objects as values.

use std::sync::Arc;

use super::{Record, Value};

/// The contents of [`Value::Object`]: a state that only a host can read, and a view of its fields.
///
/// In that view, an object without a state is an *outline*. It stands for a nested object, a null
/// or something large, which prints but which only a host can take out.
#[derive(Debug)]
pub struct Object {
    /// The name of its class, or its whole printed form if it shows no fields.
    pub label: Arc<str>,
    /// The [`Unit`](crate::Unit) that has its methods, as printed.
    pub home: Arc<str>,
    /// The object and all that it refers to, serialized by its language.
    pub state: Arc<[u8]>,
    /// Its fields.
    pub fields: Arc<Record>,
}

impl Object {
    /// The value of a field, unless only a host can tell.
    pub fn field(&self, name: &str) -> Option<&Value> {
        self.fields.field(name).filter(|value| !holds_outline(value))
    }

    /// The bytes that count toward the limit on a value, beside those of its fields.
    pub(super) fn own_size(&self) -> usize {
        self.label.len() + self.state.len()
    }
}

/// The fields follow from the state.
impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.label == other.label && self.state == other.state
    }
}

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        Self::Object(Arc::new(object))
    }
}

fn holds_outline(value: &Value) -> bool {
    match value {
        Value::Object(object) => object.state.is_empty(),
        Value::Array(items) => items.iter().any(holds_outline),
        Value::Record(fields) => fields.iter().any(|(_, value)| holds_outline(value)),
        _ => false,
    }
}
