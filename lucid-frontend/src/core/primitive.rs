//! The pointwise operators of the core.

use crate::arity::Arity;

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
    /// `isnull(x)`
    IsNull,
    /// `[a, b]`
    Array,
    /// `a[i]`, `r["name"]` and `r.name`
    Index,
    /// `home(x, name)`: the unit to ask for that member of an object, as a string. It is empty if
    /// `x` is no object, or carries a field of that name.
    Home,
    /// `abs(x)`
    Abs,
    /// `sqrt(x)`
    Sqrt,
    /// `exp(x)`
    Exp,
    /// `log(x)`
    Log,
    /// `log10(x)`
    Log10,
    /// `sin(x)`
    Sin,
    /// `cos(x)`
    Cos,
    /// `tan(x)`
    Tan,
    /// `atan2(y, x)`
    Atan2,
    /// `floor(x)`
    Floor,
    /// `ceil(x)`
    Ceil,
    /// `round(x)`
    Round,
    /// `int(x)`
    Int,
    /// `float(x)`
    Float,
    /// `min(array)` and `min(x, y, …)`
    Min,
    /// `max(array)` and `max(x, y, …)`
    Max,
    /// `length(x)`
    Length,
    /// `str(x)`
    Str,
    /// `substr(string, from)` and `substr(string, from, to)`
    Substr,
    /// `split(string)` and `split(string, separator)`
    Split,
    /// `join(array)` and `join(array, separator)`
    Join,
    /// `lower(string)`
    Lower,
    /// `upper(string)`
    Upper,
    /// `trim(string)`
    Trim,
    /// `contains(whole, part)`
    Contains,
    /// `sort(array)`
    Sort,
    /// `keys(record)`
    Keys,
    /// `put(array or record, index or name, value)`
    Put,
    /// `failure(error)`, the record that describes it
    Failure,
    /// `flatten(array)`
    Flatten,
    /// Its operand, which is never `eod`. Only the prelude can say so, and it is not printed.
    Whole,
    /// `sum(array)`
    Sum,
    /// `product(array)`
    Product,
    /// `mean(array)`
    Mean,
    /// `text(bytes)`
    Text,
    /// `file(path)`
    File,
    /// `{a, b}`, of contexts
    Set,
    /// `\isSubContext`
    IsSubContext,
    /// `\difference`
    Difference,
    /// `\intersection`
    Intersection,
    /// `\override`
    Override,
    /// `\union`
    Union,
    /// `\projection`
    Projection,
    /// `\hiding`
    Hiding,
    /// `\undirectedRange`
    UndirectedRange,
    /// `\directedRange`
    DirectedRange,
    /// pLucid's `/`
    RealDivide,
    /// pLucid's `div`
    WholeDivide,
    /// pLucid's `::`
    Cons,
    /// pLucid's `<>`
    Append,
    /// pLucid's `^`
    Concatenate,
    /// pLucid's `hd`
    Head,
    /// pLucid's `tl`
    Tail,
    /// pLucid's `mkword`
    MakeWord,
    /// pLucid's `mkstring`
    MakeString,
    /// pLucid's `substr`
    Substring,
    /// pLucid's `isnull`
    IsEmptyList,
    /// pLucid's `isnumber`
    IsNumber,
    /// pLucid's `islist`
    IsList,
    /// pLucid's `isatom`
    IsAtom,
    /// pLucid's `isword`
    IsWord,
    /// pLucid's `isstring`
    IsString,
    /// `iserror` in pLucid or in a search's condition, which `eod` passes through
    IsErrorUntilEod,
    /// pLucid's `error`
    Error,
}

impl Primitive {
    /// Those that programs call by name, with the argument counts that the compiler lets through.
    pub(crate) const FUNCTIONS: &[(Self, Arity)] = &[
        (Self::IsNull, Arity::exactly(1)),
        (Self::Abs, Arity::exactly(1)),
        (Self::Sqrt, Arity::exactly(1)),
        (Self::Exp, Arity::exactly(1)),
        (Self::Log, Arity::exactly(1)),
        (Self::Log10, Arity::exactly(1)),
        (Self::Sin, Arity::exactly(1)),
        (Self::Cos, Arity::exactly(1)),
        (Self::Tan, Arity::exactly(1)),
        (Self::Atan2, Arity::exactly(2)),
        (Self::Floor, Arity::exactly(1)),
        (Self::Ceil, Arity::exactly(1)),
        (Self::Round, Arity::exactly(1)),
        (Self::Int, Arity::exactly(1)),
        (Self::Float, Arity::exactly(1)),
        (Self::Min, Arity::at_least(1)),
        (Self::Max, Arity::at_least(1)),
        (Self::Length, Arity::exactly(1)),
        (Self::Str, Arity::exactly(1)),
        (Self::Substr, Arity::between(2, 3)),
        (Self::Split, Arity::between(1, 2)),
        (Self::Join, Arity::between(1, 2)),
        (Self::Lower, Arity::exactly(1)),
        (Self::Upper, Arity::exactly(1)),
        (Self::Trim, Arity::exactly(1)),
        (Self::Contains, Arity::exactly(2)),
        (Self::Sort, Arity::exactly(1)),
        (Self::Keys, Arity::exactly(1)),
        (Self::Put, Arity::exactly(3)),
        (Self::Error, Arity::exactly(1)),
        (Self::Failure, Arity::exactly(1)),
        (Self::Flatten, Arity::exactly(1)),
        (Self::Sum, Arity::exactly(1)),
        (Self::Product, Arity::exactly(1)),
        (Self::Mean, Arity::exactly(1)),
        (Self::Text, Arity::exactly(1)),
        (Self::File, Arity::exactly(1)),
    ];

    /// The operators of the context calculus.
    pub const CALCULUS: &[Self] = &[
        Self::IsSubContext,
        Self::Difference,
        Self::Intersection,
        Self::Override,
        Self::Union,
        Self::Projection,
        Self::Hiding,
        Self::UndirectedRange,
        Self::DirectedRange,
    ];

    /// Its symbol or name in source text.
    pub fn name(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract | Self::Negate => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::Power => "**",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::Not => "not",
            Self::IsEod => "iseod",
            Self::IsError => "iserror",
            Self::Array | Self::Index => "[]",
            Self::Home => "home",
            Self::Abs => "abs",
            Self::Sqrt => "sqrt",
            Self::Exp => "exp",
            Self::Log => "log",
            Self::Log10 => "log10",
            Self::Sin => "sin",
            Self::Cos => "cos",
            Self::Tan => "tan",
            Self::Atan2 => "atan2",
            Self::Floor => "floor",
            Self::Ceil => "ceil",
            Self::Round => "round",
            Self::Int => "int",
            Self::Float => "float",
            Self::Min => "min",
            Self::Max => "max",
            Self::Length => "length",
            Self::Str => "str",
            Self::Substr => "substr",
            Self::Split => "split",
            Self::Join => "join",
            Self::Lower => "lower",
            Self::Upper => "upper",
            Self::Trim => "trim",
            Self::Contains => "contains",
            Self::Sort => "sort",
            Self::Keys => "keys",
            Self::Put => "put",
            Self::Failure => "failure",
            Self::Flatten => "flatten",
            Self::Whole => "whole",
            Self::Sum => "sum",
            Self::Product => "product",
            Self::Mean => "mean",
            Self::Text => "text",
            Self::File => "file",
            Self::Set => "{}",
            Self::IsSubContext => "\\isSubContext",
            Self::Difference => "\\difference",
            Self::Intersection => "\\intersection",
            Self::Override => "\\override",
            Self::Union => "\\union",
            Self::Projection => "\\projection",
            Self::Hiding => "\\hiding",
            Self::UndirectedRange => "\\undirectedRange",
            Self::DirectedRange => "\\directedRange",
            Self::RealDivide => "/",
            Self::WholeDivide => "div",
            Self::Cons => "::",
            Self::Append => "<>",
            Self::Concatenate => "^",
            Self::Head => "hd",
            Self::Tail => "tl",
            Self::MakeWord => "mkword",
            Self::MakeString => "mkstring",
            Self::Substring => "substr",
            Self::IsNull | Self::IsEmptyList => "isnull",
            Self::IsNumber => "isnumber",
            Self::IsList => "islist",
            Self::IsAtom => "isatom",
            Self::IsWord => "isword",
            Self::IsString => "isstring",
            Self::IsErrorUntilEod => "iserror",
            Self::Error => "error",
        }
    }
}
