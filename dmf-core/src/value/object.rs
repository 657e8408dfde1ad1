//! Java and Python objects as values.

use std::sync::Arc;

use super::{Record, State, Value};

/// The major and minor version of Python that wrote a state, if that is known. It serves only to
/// explain a state that does not load, and is no part of a value's identity.
pub type PythonVersion = Option<[u8; 2]>;

/// The contents of [`Value::Object`]: a state that only a host can read, and a view of its fields.
///
/// In that view, an object without a state is an *outline*. It stands for a nested object
/// or something large, which prints but which only a host can take out.
#[derive(Debug)]
pub struct Object {
    /// The name of its class, or its whole printed form if it shows no fields.
    pub label: Arc<str>,
    /// The [`Unit`](crate::Unit) that has its methods, as printed.
    pub home: Arc<str>,
    /// The object and all that it refers to, serialized by its language.
    pub state: State,
    /// The version of Python that wrote the state.
    pub writer: PythonVersion,
    /// Its fields.
    pub fields: Arc<Record>,
}

impl Object {
    /// The value of a field, unless only a host can tell.
    pub fn field(&self, name: &str) -> Option<&Value> {
        self.fields.field(name).filter(|value| !holds_outline(value))
    }
}

/// The label and the fields follow from the state, unless it is an outline.
impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.state == other.state && (!self.state.is_empty() || self.label == other.label)
    }
}

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        Self::Object(Arc::new(object))
    }
}

fn holds_outline(value: &Value) -> bool {
    match value.view() {
        Value::Object(object) => object.state.is_empty(),
        Value::Array(items) => items.layout().is_none() && items.iter().any(holds_outline),
        Value::Record(fields) => fields.iter().any(|(_, value)| holds_outline(value)),
        _ => false,
    }
}
