//! How one procedure is called: its name in its own language, and the conversions that its
//! prototype and its language make to arguments and results.

use std::borrow::Cow;
use std::mem::discriminant;
use std::sync::Arc;

use dmf_core::unit::{BaseType, Prototype, Type};
use dmf_core::value::Array;
use dmf_core::{Language, Value};
use num_bigint::BigInt;
use num_traits::{FromPrimitive, ToPrimitive};

use crate::host::Encoding;
use crate::language::{self, Support};

/// A message quotes no value larger than this.
const MOST_QUOTED: usize = 60;

pub struct Calling<'a> {
    support: &'static dyn Support,
    language: Language,
    name: &'a str,
    prototype: Option<Prototype>,
}

impl<'a> Calling<'a> {
    pub fn new(language: Language, name: &'a str, prototypes: &[Prototype]) -> Self {
        let prototype = prototypes.iter().find(|prototype| prototype.name == name).cloned();
        Self { support: language::support(language), language, name, prototype }
    }

    /// What the host knows the procedure as.
    pub fn target(&self) -> &str {
        match &self.prototype {
            Some(prototype) => self.support.entry(prototype),
            None => self.name.rsplit_once(':').map_or(self.name, |(_file, function)| function),
        }
    }

    /// What the program calls the procedure.
    pub fn name(&self) -> &str {
        self.name
    }

    /// How the host takes values.
    pub fn encoding(&self) -> Encoding {
        if self.language == Language::Python { Encoding::Native } else { Encoding::Plain }
    }

    /// Why these arguments cannot make a call, whatever their types.
    pub fn check(&self, given: &[Value]) -> Result<(), String> {
        self.check_receiver(given)?;
        match self.prototype.as_ref().map(|prototype| prototype.parameters.len()) {
            Some(count) if count != given.len() => Err(format!(
                "{} has {count} parameters, but the call has {}",
                self.name,
                given.len()
            )),
            _ => Ok(()),
        }
    }

    /// One argument of a call that has been checked, as the host takes it, or why it does not fit.
    pub fn argument<'v>(&self, index: usize, value: &'v Value) -> Result<Cow<'v, Value>, String> {
        let fault = |why| format!("argument {} of {} {why}", index + 1, self.name);
        let value = if self.encoding() == Encoding::Plain { value.view() } else { value };
        let Some(prototype) = &self.prototype else {
            return self.support.argument(index, value, None).map_err(fault);
        };
        let value = conform(value, prototype.parameters[index])
            .map_err(|misfit| fault(format!("is {misfit}")))?;
        let adapted = self.support.argument(index, &value, Some(prototype)).map_err(fault)?;
        Ok(Cow::Owned(adapted.into_owned()))
    }

    /// The value of a call that the host answered so.
    pub fn result(&self, answer: Value) -> Value {
        let value = self.support.result(answer, self.prototype.as_ref());
        let Some(prototype) = &self.prototype else { return value };
        conform(&value, prototype.result)
            .unwrap_or_else(|misfit| Value::error(format!("{} returned {misfit}", self.name)))
    }

    fn check_receiver(&self, given: &[Value]) -> Result<(), String> {
        let is_member = self.name.starts_with('.') && !self.name.contains(':');
        match given.first().filter(|_| is_member) {
            None | Some(Value::Object(_) | Value::Native(_)) => Ok(()),
            Some(Value::Array(items))
                if items.layout().is_some() && self.language == Language::Python =>
            {
                Ok(())
            }
            Some(other) => {
                let hint = match other {
                    Value::Null => {
                        "; a method that returns nothing gives null, so have it return its object"
                    }
                    _ => "",
                };
                Err(format!("{} needs an object, but got {}{hint}", self.name, described(other)))
            }
        }
    }
}

/// Converts a value to a declared type, or says what it is and what was declared. A value that has
/// the type already keeps its native form.
fn conform(value: &Value, declared: Type) -> Result<Value, String> {
    let misfit = |wanted: &str| format!("{}, where its prototype has {wanted}", described(value));
    if let Some(rank) = declared.rank.checked_sub(1) {
        return match (value.view(), declared.base) {
            (Value::Bytes(_), BaseType::Integer { bits: 8, .. }) if rank == 0 => Ok(value.clone()),
            (Value::Array(items), base) => {
                let converted = conform_elements(items, Type { base, rank })?;
                Ok(converted.unwrap_or_else(|| value.clone()))
            }
            _ => Err(misfit("an array")),
        };
    }
    let (whole, value) = (value, value.view());
    let (converted, wanted) = match declared.base {
        BaseType::Any => return Ok(whole.clone()),
        BaseType::Void => return Ok(Value::Bool(true)),
        BaseType::Boolean => (matches!(value, Value::Bool(_)).then(|| value.clone()), "a boolean"),
        BaseType::Integer { .. } => (as_integer(value), "an integer"),
        BaseType::Float | BaseType::Double => (as_float(value).map(Value::Float), "a float"),
        BaseType::Text => (as_text(value).map(|_| value.clone()), "a string"),
        BaseType::Character => {
            let single = as_text(value).filter(|text| text.chars().count() == 1);
            (single.map(|_| value.clone()), "one character")
        }
    };
    let converted = converted.ok_or_else(|| misfit(wanted))?;
    Ok(if is_unchanged(value, &converted) { whole.clone() } else { converted })
}

/// The array with its elements converted, or `None` if they all have the type already.
fn conform_elements(items: &Array, declared: Type) -> Result<Option<Value>, String> {
    let convert = |item: &Value| {
        conform(item, declared).map_err(|misfit| format!("an array that holds {misfit}"))
    };
    let mut is_same = true;
    for item in items.values() {
        is_same &= is_unchanged(&item, &convert(&item)?);
    }
    if is_same {
        return Ok(None);
    }
    let mut all = Vec::new();
    items.append_to(&mut all).map_err(|limit| limit.to_string())?;
    let all = all.iter().map(convert).collect::<Result<_, _>>()?;
    Value::array(all).map(Some).map_err(|limit| limit.to_string())
}

/// A conversion changes a number's kind, or makes a new array.
fn is_unchanged(before: &Value, after: &Value) -> bool {
    match (before.view(), after.view()) {
        (Value::Array(before), Value::Array(after)) => Arc::ptr_eq(before, after),
        (before, after) => discriminant(before) == discriminant(after),
    }
}

fn as_integer(value: &Value) -> Option<Value> {
    match value {
        Value::Int(_) | Value::Big(_) => Some(value.clone()),
        Value::Float(float) if float.fract() == 0.0 => BigInt::from_f64(*float).map(Value::from),
        _ => None,
    }
}

fn as_float(value: &Value) -> Option<f64> {
    match value {
        Value::Float(float) => Some(*float),
        Value::Int(int) => Some(*int as f64),
        Value::Big(big) => big.to_f64().filter(|float| float.is_finite()),
        _ => None,
    }
}

fn as_text(value: &Value) -> Option<&str> {
    match value {
        Value::Str(text) | Value::Word(text) => Some(text),
        _ => None,
    }
}

/// A value's kind, and the value too if it is short.
pub fn described(value: &Value) -> String {
    let kind = value.kind();
    if value.view().size() <= MOST_QUOTED && *value.view() != Value::Null {
        format!("{kind} ({value})")
    } else {
        kind.into()
    }
}
