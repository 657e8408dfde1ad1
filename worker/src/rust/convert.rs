//! Converts between values and the Rust types of a procedure's parameters and result.

use std::fmt::Display;
use std::sync::Arc;

use dmf_core::Value;
use num_bigint::BigInt;
use num_traits::ToPrimitive;

use crate::conform::described;

/// A type that a Rust procedure can take. [`Value`], `Arc<str>` and `Arc<[u8]>` copy nothing.
pub trait FromValue: Sized {
    /// The value as this type, or else what was wanted, such as "a string".
    fn from_value(value: &Value) -> Result<Self, String>;
}

/// A type that a Rust procedure can return. An `Err` becomes an error value.
pub trait IntoValue {
    /// This as a value.
    fn into_value(self) -> Value;
}

/// A function of up to eight [`FromValue`] parameters that returns an [`IntoValue`].
pub trait Function<Parameters>: Send + Sync + 'static {
    /// How many parameters it has.
    const PARAMETERS: usize;

    /// Calls it, or says why the arguments do not fit the procedure `name`.
    fn call(&self, name: &str, arguments: &[Value]) -> Result<Value, String>;
}

macro_rules! function {
    ($($index:literal $argument:ident $Type:ident),*) => {
        impl<Body, Returned, $($Type),*> Function<($($Type,)*)> for Body
        where
            Body: Fn($($Type),*) -> Returned + Send + Sync + 'static,
            Returned: IntoValue,
            $($Type: FromValue),*
        {
            const PARAMETERS: usize = <[usize]>::len(&[$($index),*]);

            fn call(&self, name: &str, arguments: &[Value]) -> Result<Value, String> {
                let [$($argument),*] = arguments else {
                    return Err(format!("{name} cannot take {} arguments", arguments.len()));
                };
                Ok(self($(argument(name, $index, $argument)?),*).into_value())
            }
        }
    };
}

function!();
function!(1 a A);
function!(1 a A, 2 b B);
function!(1 a A, 2 b B, 3 c C);
function!(1 a A, 2 b B, 3 c C, 4 d D);
function!(1 a A, 2 b B, 3 c C, 4 d D, 5 e E);
function!(1 a A, 2 b B, 3 c C, 4 d D, 5 e E, 6 f F);
function!(1 a A, 2 b B, 3 c C, 4 d D, 5 e E, 6 f F, 7 g G);
function!(1 a A, 2 b B, 3 c C, 4 d D, 5 e E, 6 f F, 7 g G, 8 h H);

fn argument<T: FromValue>(name: &str, position: usize, value: &Value) -> Result<T, String> {
    T::from_value(value).map_err(|wanted| {
        format!("argument {position} of {name} is {}, where it needs {wanted}", described(value))
    })
}

/// Implements both conversions for a type. It takes the type's description for messages, the
/// patterns of the values that convert to it, and the function that makes a value of it.
macro_rules! convert {
    ($Type:ty, $wanted:literal, $($pattern:pat => $taken:expr),+; $made:expr) => {
        impl FromValue for $Type {
            fn from_value(value: &Value) -> Result<Self, String> {
                match value.view() {
                    $($pattern => Ok($taken),)+
                    _ => Err($wanted.into()),
                }
            }
        }

        impl IntoValue for $Type {
            fn into_value(self) -> Value {
                $made(self)
            }
        }
    };
}

convert!(bool, "a boolean", Value::Bool(truth) => *truth; Value::Bool);
convert!(Arc<str>, "a string", Value::Str(text) => text.clone(); Value::Str);
convert!(String, "a string", Value::Str(text) => text.to_string(); |text: String| Value::Str(text.into()));
convert!(Arc<[u8]>, "bytes", Value::Bytes(bytes) => bytes.clone(); Value::Bytes);
convert!(BigInt, "an integer", Value::Int(int) => (*int).into(), Value::Big(big) => (**big).clone(); Value::from);
convert!(
    f64,
    "a number",
    Value::Float(float) => *float,
    Value::Int(int) => *int as f64,
    Value::Big(big) => big.to_f64().filter(|float| float.is_finite()).ok_or("a smaller number")?;
    Value::Float
);

macro_rules! integers {
    ($($Type:ty),*) => {$(
        impl FromValue for $Type {
            fn from_value(value: &Value) -> Result<Self, String> {
                let fitted = match value.view() {
                    Value::Int(int) => num_traits::cast(*int),
                    Value::Big(big) => Self::try_from(&**big).ok(),
                    _ => return Err("an integer".into()),
                };
                fitted.ok_or_else(|| format!("an integer from {} to {}", Self::MIN, Self::MAX))
            }
        }

        impl IntoValue for $Type {
            fn into_value(self) -> Value {
                self.to_i64().map_or_else(|| BigInt::from(self).into(), Value::Int)
            }
        }
    )*};
}

integers!(i32, i64, u32, u64, usize);

impl FromValue for Value {
    fn from_value(value: &Value) -> Result<Self, String> {
        Ok(value.clone())
    }
}

impl IntoValue for Value {
    fn into_value(self) -> Value {
        self
    }
}

/// `None` is null.
impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: &Value) -> Result<Self, String> {
        match value.view() {
            Value::Null => Ok(None),
            _ => T::from_value(value).map(Some).map_err(|wanted| format!("{wanted} or null")),
        }
    }
}

impl<T: IntoValue> IntoValue for Option<T> {
    fn into_value(self) -> Value {
        self.map_or(Value::Null, T::into_value)
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: &Value) -> Result<Self, String> {
        let Value::Array(items) = value.view() else { return Err("an array".into()) };
        let items = items.values().map(|item| T::from_value(&item)).collect::<Result<_, _>>();
        items.map_err(|wanted| format!("an array in which each is {wanted}"))
    }
}

/// As in Lucid, an array with an error in it is that error.
impl<T: IntoValue> IntoValue for Vec<T> {
    fn into_value(self) -> Value {
        let items: Vec<_> = self.into_iter().map(T::into_value).collect();
        match items.iter().find(|item| matches!(item, Value::Error(_) | Value::Eod)) {
            Some(failed) => failed.clone(),
            None => Value::array(items).into_value(),
        }
    }
}

impl<T: IntoValue, E: Display> IntoValue for Result<T, E> {
    fn into_value(self) -> Value {
        self.map_or_else(|error| Value::error(error.to_string()), T::into_value)
    }
}

impl IntoValue for &str {
    fn into_value(self) -> Value {
        self.into()
    }
}

impl IntoValue for () {
    fn into_value(self) -> Value {
        Value::Bool(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_null_or_its_value() {
        let items = vec![Some(1), None];
        let value = items.clone().into_value();
        assert_eq!(value.to_string(), "[1, null]");
        assert_eq!(Vec::<Option<i64>>::from_value(&value), Ok(items));
        assert_eq!(Option::<bool>::from_value(&value), Err("a boolean or null".into()));
    }
}
