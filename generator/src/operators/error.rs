//! Why an operation fails, and the message that says so.

use std::fmt::{self, Write};

use dmf_core::Value;
use dmf_core::value::{LimitError, MAX_SIZE};
use lucid_frontend::core::Primitive;

pub(super) type OpResult = Result<Value, OpError>;

pub(super) enum OpError {
    /// The operands are not these, such as "two numbers".
    Needs(&'static str),
    /// These members of the operands are not what is named.
    Members(&'static str, Vec<Value>),
    DivisionByZero,
    Empty,
    Limit(LimitError),
    /// A complete message.
    Other(String),
}

impl From<LimitError> for OpError {
    fn from(limit: LimitError) -> Self {
        Self::Limit(limit)
    }
}

impl OpError {
    /// Changes what a [`Self::Needs`] says that the operands must be.
    pub fn needing(self, wanted: &'static str) -> Self {
        if matches!(self, Self::Needs(_)) { Self::Needs(wanted) } else { self }
    }

    pub fn cause(self, primitive: Primitive, operands: &[Value]) -> String {
        let name = primitive.name();
        match self {
            Self::Needs(wanted)
                if matches!(primitive, Primitive::Sum | Primitive::Product)
                    && matches!(operands, [Value::Int(_) | Value::Float(_)]) =>
            {
                format!(
                    "`{name}` needs {wanted}, but got {}; for a stream, name its dimension, as in `{name}.time(…)`",
                    listed(operands)
                )
            }
            Self::Needs(wanted) => format!("`{name}` needs {wanted}, but got {}", listed(operands)),
            Self::Members(wanted, members) => Self::Needs(wanted).cause(primitive, &members),
            Self::DivisionByZero => {
                let operands: Vec<_> = operands.iter().map(brief).collect();
                format!("division by zero in {}", operands.join(&format!(" {name} ")))
            }
            Self::Empty => format!("`{name}` needs at least one element, but got none"),
            Self::Limit(limit) => format!("`{name}` failed: {limit}"),
            Self::Other(cause) => cause,
        }
    }
}

/// Refuses a result of this many bytes if that is past the limit.
pub(super) fn check_size(bytes: usize) -> Result<(), OpError> {
    if bytes > MAX_SIZE { Err(LimitError::TooLarge.into()) } else { Ok(()) }
}

/// `an integer (1) and a string ("a")`
fn listed(values: &[Value]) -> String {
    values.iter().map(described).collect::<Vec<_>>().join(" and ")
}

pub(super) fn described(value: &Value) -> String {
    match value.view() {
        Value::Null => "null".into(),
        _ => format!("{} ({})", value.kind(), brief(value)),
    }
}

/// The start of a value as printed.
pub(super) fn brief(value: &Value) -> String {
    // Printing an integer converts all of its digits before it writes the first.
    if has_huge_integer(value) {
        return format!("a {}-byte value", value.size());
    }
    let mut start = CutText(String::new());
    if write!(start, "{value}").is_err() {
        start.0.push('…');
    }
    start.0
}

fn has_huge_integer(value: &Value) -> bool {
    match value.view() {
        Value::Big(_) => value.size() > 1000,
        Value::Array(items) | Value::Set(items) => {
            items.layout().is_none()
                && items.values().take(CutText::LONGEST).any(|item| has_huge_integer(&item))
        }
        Value::Record(fields) | Value::Context(fields) => {
            fields.fields().take(CutText::LONGEST).any(|(_, value)| has_huge_integer(value))
        }
        _ => false,
    }
}

/// Takes text until it is full, and then fails, which stops the printing.
struct CutText(String);

impl CutText {
    const LONGEST: usize = 40;
}

impl Write for CutText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fits = text.floor_char_boundary(Self::LONGEST - self.0.len());
        self.0.push_str(&text[..fits]);
        if fits == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}
