//! Where a program's procedures are written, and what its prototypes say of them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A language that procedures are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Language {
    /// `#PYTHON`.
    Python,
    /// `#JAVA`.
    Java,
    /// `#C`.
    C,
    /// `#CPP`.
    Cpp,
    /// `#SHELL`.
    Shell,
}

/// Code that one host loads: a program's segments in one language, or a file beside the program.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Unit {
    /// Its language.
    pub language: Language,
    /// The file's path from the program's folder, or `None` for the segments.
    pub file: Option<String>,
}

impl From<Language> for Unit {
    fn from(language: Language) -> Self {
        Self { language, file: None }
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(file) => write!(out, "{}:{file}", self.language),
            None => self.language.fmt(out),
        }
    }
}

/// The declared types of a procedure, to which a worker holds its arguments and result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prototype {
    /// What the program calls the procedure.
    pub name: String,
    /// What its own language calls it.
    pub target: String,
    /// One for each argument.
    pub parameters: Vec<Type>,
    /// What it returns.
    pub result: Type,
    /// The prototype's line in the program, counted from 1.
    pub line: u32,
}

/// A type in a [`Prototype`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Type {
    /// What is inside all its arrays.
    pub base: BaseType,
    /// How many arrays enclose that: 2 for `int[][]`.
    pub rank: u8,
}

/// A type that is not an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BaseType {
    /// A class, or any other name that only the procedure's language knows.
    Any,
    /// No result.
    Void,
    /// `true` or `false`.
    Boolean,
    /// A whole number. Its width matters only to C and C++.
    Integer {
        /// 8, 16, 32 or 64.
        bits: u8,
        /// Whether it may be negative.
        signed: bool,
    },
    /// A float that C and C++ hold in 32 bits.
    Float,
    /// A 64-bit float.
    Double,
    /// A string of one character.
    Character,
    /// A string.
    Text,
}
