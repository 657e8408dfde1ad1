//! Decodes number literals, which are Java's except that integers have any size.

use dmf_core::Value;
use dmf_core::value::Span;
use num_bigint::BigInt;
use num_traits::ToPrimitive;

use crate::diagnostic::Diagnostic;
use crate::spelling::excerpt;

/// The longest number literal, since converting decimal digits takes quadratic time.
pub(crate) const MAX_DIGITS: usize = 1_000_000;

/// Whether a number token is a whole number with a leading zero.
pub(crate) fn is_octal(text: &str) -> bool {
    let digits = text.strip_suffix(['l', 'L']).unwrap_or(text);
    digits.len() > 1
        && digits.starts_with('0')
        && digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_')
}

pub(super) fn decode(text: &str, span: Span) -> Result<Value, Diagnostic> {
    if text.len() > MAX_DIGITS {
        let title = "this number is longer than the limit of 1,000,000 digits";
        return Err(Diagnostic::at(span, title));
    }
    let plain = text.replace('_', "").to_ascii_lowercase();
    let value = if text.ends_with('_') {
        None
    } else if let Some(hex) = plain.strip_prefix("0x") {
        integer(hex, 16).or_else(|| hex_float(hex))
    } else if let Some(binary) = plain.strip_prefix("0b") {
        integer(binary, 2)
    } else if is_octal(text) {
        integer(&plain, 8)
    } else {
        integer(&plain, 10).or_else(|| without_float_suffix(&plain).parse().ok().map(Value::Float))
    };
    let error = |what| Diagnostic::at(span, format!("`{}` is {what}", excerpt(text)));
    match value {
        Some(Value::Float(float)) if !float.is_finite() => Err(error("too large for a float")),
        Some(value) => Ok(value),
        None if is_octal(text) => {
            Err(error("not a number").hint("a leading zero makes a number octal; remove it"))
        }
        None => Err(error("not a number").hint("numbers look like `42`, `0x1F`, `2.5` or `1e-3`")),
    }
}

fn integer(text: &str, radix: u32) -> Option<Value> {
    let digits = text.strip_suffix('l').unwrap_or(text);
    BigInt::parse_bytes(digits.as_bytes(), radix).map(Value::from)
}

/// What follows `0x` in `0x1.8p3`.
fn hex_float(text: &str) -> Option<Value> {
    let (mantissa, exponent) = without_float_suffix(text).split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = BigInt::parse_bytes(format!("{whole}{fraction}").as_bytes(), 16)?.to_f64()?;
    let exponent = i32::from(exponent.parse::<i16>().ok()?) - 4 * fraction.len() as i32;
    // In two steps, because the whole power of two may be out of range when the result is not.
    Some(Value::Float(digits * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2)))
}

fn without_float_suffix(text: &str) -> &str {
    text.strip_suffix(['f', 'd']).unwrap_or(text)
}
