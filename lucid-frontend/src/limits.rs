//! The limits on a source's size and nesting, and the stack that deep nesting needs.

/// The longest source, in bytes.
pub const MAX_SOURCE_SIZE: usize = 16 << 20;
/// The deepest nesting of brackets, `if`, `where` and prefix operators.
pub const MAX_NESTING: usize = 1000;

/// Runs one step of a recursion over a tree, on a new piece of stack if this one is nearly full.
pub(crate) fn with_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 2 << 20, step)
}
