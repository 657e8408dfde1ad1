//! Values that have a type in their own language which Lucid lacks, such as Python's tuples.

use std::sync::Arc;

use super::object::PythonVersion;
use super::{LimitError, MAX_SIZE, State, Value};

/// The contents of [`Value::Native`]: what Lucid sees, and what a host needs to rebuild the original.
#[derive(Clone, Debug)]
pub struct Native {
    /// What operators, output and other languages see. It is never itself a [`Value::Native`].
    pub view: Value,
    /// What the view leaves out. Only a host reads it.
    pub form: State,
    /// The names of the view's elements, with commas between them, or nothing.
    pub names: Arc<str>,
    /// The [`Unit`](crate::Unit) that has its methods, as printed.
    pub home: Arc<str>,
    /// The version of Python that wrote the form.
    pub writer: PythonVersion,
}

impl Native {
    /// This as a value, unless it would pass the limit on size.
    pub fn into_value(self) -> Result<Value, LimitError> {
        let value = Value::Native(Arc::new(self));
        if value.size() > MAX_SIZE { Err(LimitError::TooLarge) } else { Ok(value) }
    }

    /// The field of the view with this name, or the element of a named tuple.
    pub fn field(&self, name: &str) -> Option<&Value> {
        match &self.view {
            Value::Record(fields) => fields.field(name),
            Value::Array(items) => {
                items.get(self.names.split_terminator(',').position(|known| known == name)?)
            }
            _ => None,
        }
    }
}

/// The names follow from the form.
impl PartialEq for Native {
    fn eq(&self, other: &Self) -> bool {
        self.form == other.form && self.view == other.view
    }
}
