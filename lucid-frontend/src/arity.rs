//! How many arguments something takes.

use std::fmt;

/// An inclusive range of argument counts. It prints as "2 arguments" or "at least 1 argument".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Arity {
    least: usize,
    most: usize,
}

impl Arity {
    pub const ANY: Self = Self::at_least(0);

    pub const fn between(least: usize, most: usize) -> Self {
        Self { least, most }
    }

    pub const fn exactly(count: usize) -> Self {
        Self::between(count, count)
    }

    pub const fn at_least(least: usize) -> Self {
        Self::between(least, usize::MAX)
    }

    /// The least range that covers both.
    pub fn or(self, other: Self) -> Self {
        Self::between(self.least.min(other.least), self.most.max(other.most))
    }

    pub fn allows(self, count: usize) -> bool {
        (self.least..=self.most).contains(&count)
    }
}

impl fmt::Display for Arity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.least, self.most) {
            (least, usize::MAX) => write!(out, "at least {}", counted(least, "argument")),
            (least, most) if least == most => out.write_str(&counted(least, "argument")),
            (least, most) => write!(out, "{least} to {most} arguments"),
        }
    }
}

/// "no dimensions", "1 dimension", "2 dimensions".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    match count {
        0 => format!("no {noun}s"),
        1 => format!("1 {noun}"),
        _ => format!("{count} {noun}s"),
    }
}
