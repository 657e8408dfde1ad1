//! How a value of any kind fits one word.
//!
//! A float stands for itself. Every other value is a NaN whose top 16 bits give its kind, so a NaN
//! that a program computes cannot be boxed, and native code leaves it to the interpreter.

/// The bits below the kind.
pub const PAYLOAD_BITS: i64 = 48;

/// An integer that fits the payload. A larger one is a handle.
pub const INT: u64 = 0x7FF9 << PAYLOAD_BITS;
pub const BOOL: u64 = 0x7FFA << PAYLOAD_BITS;
/// A string of one character.
pub const LETTER: u64 = 0x7FFB << PAYLOAD_BITS;
/// Any other value. The payload has its kind from [`KIND_SHIFT`] up, and below that the address of
/// its [`handle`] record.
pub const HANDLE: u64 = 0x7FFC << PAYLOAD_BITS;
pub const KIND_SHIFT: u32 = 32;
pub const PAYLOAD: u64 = (1 << PAYLOAD_BITS) - 1;

// These two also stand beside plain integers in cells, so they are unlikely integers.
/// A cell that has not been computed, or whose computation failed.
pub const EMPTY: u64 = 0x7FFD_9E37_79B9_7F4A;
pub const EOD: u64 = 0x7FFE_9E37_79B9_7F4A;

/// The words of the record that a handle leads to.
pub mod handle {
    /// The value's length, or -1 if that must be requested.
    pub const LENGTH: u16 = 0;
    /// How many of its elements are in memory, boxed. That is all or none.
    pub const COUNT: u16 = 1;
    /// Where they are.
    pub const ELEMENTS: u16 = 2;
    /// The value's index among those that have handles.
    pub const INDEX: u16 = 3;
    pub const SIZE: usize = 4;
}

pub fn fits_payload(int: i64) -> bool {
    int << (64 - PAYLOAD_BITS) >> (64 - PAYLOAD_BITS) == int
}
