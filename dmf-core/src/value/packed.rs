//! Numeric arrays that are one buffer, with an element type and a shape.

use bytes::{Buf, Bytes};
use num_bigint::BigInt;

use super::limits::SizeAndDepth;
use super::{Array, Layout, MAX_SIZE, Value};

/// The most axes that NumPy allows.
const MAX_AXES: usize = 64;

/// The type of the numbers in a [`Packed`] array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    /// NumPy's letter: `b` for boolean, `i` for signed, `u` for unsigned and `f` for float.
    kind: u8,
    width: u8,
}

impl Element {
    /// The type with this letter and this width in bytes, if there is one.
    pub fn new([kind, width]: [u8; 2]) -> Option<Self> {
        matches!((kind, width), (b'b', 1) | (b'i' | b'u', 1 | 2 | 4 | 8) | (b'f', 2 | 4 | 8))
            .then_some(Self { kind, width })
    }

    /// Its letter and width.
    pub fn code(self) -> [u8; 2] {
        [self.kind, self.width]
    }

    fn read(self, mut bytes: &[u8]) -> Value {
        match (self.kind, self.width) {
            (b'b', _) => Value::Bool(bytes.get_u8() != 0),
            (b'i', width) => Value::Int(bytes.get_int_le(width.into())),
            (b'u', width) => {
                let number = bytes.get_uint_le(width.into());
                i64::try_from(number).map_or_else(|_| BigInt::from(number).into(), Value::Int)
            }
            (_, 2) => Value::Float(half_float(bytes.get_u16_le())),
            (_, 4) => Value::Float(bytes.get_f32_le().into()),
            _ => Value::Float(bytes.get_f64_le()),
        }
    }
}

/// The value of an IEEE 754 float of 16 bits.
fn half_float(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023));
    let magnitude = match exponent {
        0 => fraction * 2_f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * 2_f64.powi(exponent - 25),
    };
    if bits >> 15 == 0 { magnitude } else { -magnitude }
}

/// Little-endian numbers, with the last axis changing fastest.
#[derive(Clone, Debug, PartialEq)]
pub struct Packed {
    element: Element,
    shape: Box<[u64]>,
    data: Bytes,
}

impl Packed {
    /// `None` unless there are 1 to 64 axes, and the data has the length that they call for.
    pub fn new(element: Element, shape: &[u64], data: Bytes) -> Option<Self> {
        let length = shape.iter().fold(element.width.into(), |it: u64, n| it.saturating_mul(*n));
        let fits = (1..=MAX_AXES).contains(&shape.len()) && length == data.len() as u64;
        fits.then(|| Self { element, shape: shape.into(), data })
    }

    /// The type of its numbers.
    pub fn element(&self) -> Element {
        self.element
    }

    /// Its length along each axis.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// Its buffer.
    pub fn data(&self) -> &Bytes {
        &self.data
    }

    pub(super) fn len(&self) -> usize {
        self.shape[0] as usize
    }

    /// A number, or a row that shares the buffer.
    pub(super) fn at(&self, index: usize) -> Value {
        if self.shape.len() == 1 {
            return self.element.read(&self.data[index * usize::from(self.element.width)..]);
        }
        let stride = self.data.len() / self.len();
        let data = self.data.slice(index * stride..(index + 1) * stride);
        let row = Self { element: self.element, shape: self.shape[1..].into(), data };
        let extent = row.extent();
        Array::with_extent(Layout::Packed(row), extent).into()
    }

    /// Empty rows count a byte each, since they take time to print.
    pub(super) fn extent(&self) -> SizeAndDepth {
        let axes = self.shape.iter().take_while(|length| **length > 0);
        let rows = axes.fold(1, |rows: u64, length| rows.saturating_mul(*length));
        let size = 8 + self.data.len().max(rows.min(MAX_SIZE as u64) as usize);
        SizeAndDepth { size, depth: self.shape.len() }
    }
}
