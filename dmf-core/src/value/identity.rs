//! Recognises a value that has been seen before, without reading it.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Weak};

use super::Value;

/// What a value and its clones have in common, and no other value has while this exists.
///
/// It does not keep the value alive, but it does keep the memory of a string or of bytes allocated.
/// So drop an identity once its value [is gone](Self::is_gone).
pub struct Identity {
    address: usize,
    kind: std::mem::Discriminant<Value>,
    holders: Box<dyn Fn() -> usize + Send + Sync>,
}

impl Identity {
    /// Small scalars have none.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Big(big) => Some(Self::new(value, big)),
            Value::Str(text) | Value::Word(text) => Some(Self::new(value, text)),
            Value::Bytes(bytes) => Some(Self::new(value, bytes)),
            Value::Array(items) | Value::Set(items) => Some(Self::new(value, items)),
            Value::Record(fields) | Value::Context(fields) => Some(Self::new(value, fields)),
            Value::Object(object) => Some(Self::new(value, object)),
            Value::Native(native) => Some(Self::new(value, native)),
            Value::Error(failure) => Some(Self::new(value, failure)),
            Value::Int(_) | Value::Float(_) | Value::Bool(_) | Value::Null | Value::Eod => None,
        }
    }

    fn new<T: ?Sized + Send + Sync + 'static>(value: &Value, contents: &Arc<T>) -> Self {
        let weak: Weak<T> = Arc::downgrade(contents);
        Self {
            address: Arc::as_ptr(contents).addr(),
            kind: std::mem::discriminant(value),
            holders: Box::new(move || weak.strong_count()),
        }
    }

    /// Whether the value and all its clones have been dropped.
    pub fn is_gone(&self) -> bool {
        (self.holders)() == 0
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        (self.address, self.kind) == (other.address, other.kind)
    }
}

impl Eq for Identity {}

impl Hash for Identity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address.hash(state);
    }
}
