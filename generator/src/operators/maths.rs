//! Functions of one number, and conversions to numbers.

use dmf_core::Value;
use num_bigint::BigInt;
use num_traits::{FromPrimitive, Signed};

use super::arithmetic::{as_float, log2, negate};
use super::error::{OpError, OpResult};

const A_NUMBER: OpError = OpError::Needs("a number");
const CONVERTIBLE: OpError = OpError::Needs("a number, a boolean or a string");

pub(super) fn abs(number: &Value) -> OpResult {
    let is_negative = as_float(number).ok_or(A_NUMBER)?.is_sign_negative();
    if is_negative { negate(number) } else { Ok(number.clone()) }
}

pub(super) fn real(number: &Value, function: fn(f64) -> f64) -> OpResult {
    as_float(number).map(|float| Value::Float(function(float))).ok_or(A_NUMBER)
}

/// An integer too large for a float still has a modest logarithm.
pub(super) fn logarithm(number: &Value, function: fn(f64) -> f64) -> OpResult {
    match number {
        Value::Big(big) if big.is_positive() && big.bits() >= f64::MAX_EXP as u64 => {
            Ok(Value::Float(log2(big) * function(2.0)))
        }
        _ => real(number, function),
    }
}

/// The integer that `rounding` takes a number to.
pub(super) fn whole(number: &Value, rounding: fn(f64) -> f64) -> OpResult {
    match number {
        Value::Int(_) | Value::Big(_) => Ok(number.clone()),
        Value::Float(float) => {
            let rounded = rounding(*float);
            let small = i64::from_f64(rounded).map(Value::Int);
            small
                .or_else(|| BigInt::from_f64(rounded).map(Value::from))
                .ok_or(OpError::Needs("a finite number"))
        }
        _ => Err(A_NUMBER),
    }
}

/// Halves go toward positive infinity, as with Java's `Math.round`.
pub(super) fn round_half_up(float: f64) -> f64 {
    let floor = float.floor();
    if float - floor >= 0.5 { floor + 1.0 } else { floor }
}

pub(super) fn int(value: &Value) -> OpResult {
    match value {
        Value::Bool(truth) => Ok(Value::Int((*truth).into())),
        Value::Str(text) => text
            .trim()
            .parse::<BigInt>()
            .map(Value::from)
            .map_err(|_| OpError::Needs("a string that spells a whole number")),
        Value::Int(_) | Value::Big(_) | Value::Float(_) => whole(value, f64::trunc),
        _ => Err(CONVERTIBLE),
    }
}

pub(super) fn float(value: &Value) -> OpResult {
    let float = match value {
        Value::Bool(truth) => f64::from(*truth),
        Value::Str(text) => {
            text.trim().parse().map_err(|_| OpError::Needs("a string that spells a number"))?
        }
        _ => as_float(value).ok_or(CONVERTIBLE)?,
    };
    Ok(Value::Float(float))
}
