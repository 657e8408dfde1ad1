//! The six comparisons as sets of orderings, so that one instruction serves them all.

use std::cmp::Ordering;

use lucid_frontend::core::Primitive;

/// One bit each for less, equal and greater.
#[derive(Clone, Copy, Debug)]
pub struct Comparison(u8);

impl Comparison {
    pub fn of(primitive: Primitive) -> Option<Self> {
        Some(Self(match primitive {
            Primitive::Less => 0b001,
            Primitive::Equal => 0b010,
            Primitive::LessOrEqual => 0b011,
            Primitive::Greater => 0b100,
            Primitive::NotEqual => 0b101,
            Primitive::GreaterOrEqual => 0b110,
            _ => return None,
        }))
    }

    /// The comparison that holds where this one has the value `sense`.
    pub fn for_sense(self, sense: bool) -> Self {
        if sense { self } else { Self(!self.0) }
    }

    #[inline(always)]
    pub fn holds(self, ordering: Ordering) -> bool {
        self.0 >> (ordering as i8 + 1) & 1 != 0
    }
}
