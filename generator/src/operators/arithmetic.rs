//! `+ - * / % **`. Integers grow instead of wrapping, and one float operand makes a float result.

use std::borrow::Cow;

use dmf_core::Value;
use num_bigint::BigInt;
use num_traits::{Pow, Signed, ToPrimitive};

use super::error::{OpError, OpResult, check_size};

pub(super) fn as_integer(value: &Value) -> Option<Cow<'_, BigInt>> {
    match value {
        Value::Int(int) => Some(Cow::Owned((*int).into())),
        Value::Big(big) => Some(Cow::Borrowed(big)),
        _ => None,
    }
}

/// The float nearest to a number.
pub(super) fn as_float(value: &Value) -> Option<f64> {
    match value {
        Value::Int(int) => Some(*int as f64),
        Value::Big(big) => big.to_f64(),
        Value::Float(float) => Some(*float),
        _ => None,
    }
}

pub(super) fn floats(left: &Value, right: &Value) -> Result<(f64, f64), OpError> {
    as_float(left).zip(as_float(right)).ok_or(OpError::Needs("two numbers"))
}

/// An integer's base-2 logarithm, ignoring its sign. It may be past the range of a float.
pub(super) fn log2(integer: &BigInt) -> f64 {
    let dropped = integer.bits().saturating_sub(64);
    (integer.magnitude() >> dropped).to_f64().map_or(0.0, f64::log2) + dropped as f64
}

fn binary(
    left: &Value,
    right: &Value,
    small: impl FnOnce(i64, i64) -> Option<i64>,
    big: impl FnOnce(&BigInt, &BigInt) -> BigInt,
    float: impl FnOnce(f64, f64) -> f64,
) -> OpResult {
    match (left, right) {
        (Value::Int(left), Value::Int(right)) if let Some(int) = small(*left, *right) => {
            Ok(Value::Int(int))
        }
        _ if let Some((left, right)) = integers(left, right) => {
            let result = Value::from(big(&left, &right));
            check_size(result.size())?;
            Ok(result)
        }
        _ => floats(left, right).map(|(left, right)| Value::Float(float(left, right))),
    }
}

fn integers<'a>(left: &'a Value, right: &'a Value) -> Option<(Cow<'a, BigInt>, Cow<'a, BigInt>)> {
    // Looking first spares mixed arithmetic an allocation.
    if matches!(right, Value::Float(_)) {
        None
    } else {
        Some((as_integer(left)?, as_integer(right)?))
    }
}

pub(super) fn add(left: &Value, right: &Value) -> OpResult {
    binary(left, right, i64::checked_add, |a, b| a + b, |a, b| a + b)
}

pub(super) fn subtract(left: &Value, right: &Value) -> OpResult {
    binary(left, right, i64::checked_sub, |a, b| a - b, |a, b| a - b)
}

pub(super) fn multiply(left: &Value, right: &Value) -> OpResult {
    if let (Value::Big(_), Value::Big(_)) = (left, right) {
        check_size(left.size() + right.size() - 1)?;
    }
    binary(left, right, i64::checked_mul, |a, b| a * b, |a, b| a * b)
}

pub(super) fn divide(left: &Value, right: &Value) -> OpResult {
    check_divisor(left, right)?;
    binary(left, right, i64::checked_div, |a, b| a / b, |a, b| a / b)
}

pub(super) fn remainder(left: &Value, right: &Value) -> OpResult {
    check_divisor(left, right)?;
    binary(left, right, i64::checked_rem, |a, b| a % b, |a, b| a % b)
}

/// Dividing by a float zero fails too, where IEEE 754 would carry on with an infinity.
fn check_divisor(left: &Value, right: &Value) -> Result<(), OpError> {
    if floats(left, right)?.1 == 0.0 { Err(OpError::DivisionByZero) } else { Ok(()) }
}

/// An integer to a negative power is a float.
pub(super) fn power(base: &Value, exponent: &Value) -> OpResult {
    if let (Value::Int(base), Value::Int(exponent)) = (base, exponent)
        && let Some(int) =
            u32::try_from(*exponent).ok().and_then(|exponent| base.checked_pow(exponent))
    {
        return Ok(Value::Int(int));
    }
    let (real_base, real_exponent) = floats(base, exponent)?;
    match integers(base, exponent) {
        Some((base, exponent)) if !exponent.is_negative() => {
            if base.bits() > 1 {
                check_size(((log2(&base) * real_exponent + 1.0) / 8.0).ceil() as usize)?;
            }
            Ok(Value::from(Pow::pow(&*base, exponent.magnitude())))
        }
        _ if real_base == 0.0 && real_exponent < 0.0 => Err(OpError::DivisionByZero),
        _ => Ok(Value::Float(real_base.powf(real_exponent))),
    }
}

pub(super) fn negate(number: &Value) -> OpResult {
    match number {
        Value::Float(float) => Ok(Value::Float(-float)),
        _ => subtract(&Value::Int(0), number).map_err(|_| OpError::Needs("a number")),
    }
}
