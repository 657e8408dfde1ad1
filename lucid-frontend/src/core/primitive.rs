//! The pointwise operators of the core.

/// An operation on values. `eod` and errors pass through all but `iseod` and `iserror`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`
    Divide,
    /// `%`
    Remainder,
    /// `**`
    Power,
    /// `-x`
    Negate,
    /// `==`
    Equal,
    /// `!=`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
    /// `not`
    Not,
    /// `iseod`
    IsEod,
    /// `iserror`
    IsError,
    /// `[a, b]`
    Array,
    /// `a[i]`, `r["name"]` and `r.name`
    Index,
}
