//! Lucid source text to a checked core program.
//!
//! [`compile`] splits a source into segments, parses the Lucid in them, resolves every name and
//! lowers the result to the [`core`] language. It does no I/O.
//!
//! ```
//! let program = lucid_frontend::compile("next.d #.d where dimension d; end", &Default::default());
//! assert!(program.unwrap().to_string().starts_with("#.d @.d (#.d + 1)"));
//! ```

mod arity;
pub mod core;
mod diagnostic;
mod entry;
mod literal;
mod lower;
mod outline;
mod parameters;
pub mod plucid;
mod procedures;
mod segments;
mod spelling;
mod syntax;

use dmf_core::Value;

pub use diagnostic::{Diagnostic, Label};
pub use entry::{Declaration, Entry, classify};
pub use literal::literal;
pub use outline::{Outline, outline};
pub use spelling::closest;

use diagnostic::Diagnostics;
use procedures::Procedures;
use segments::Parts;

/// The longest source, in bytes.
pub const MAX_SOURCE_SIZE: usize = 16 << 20;
/// The deepest nesting of brackets, `if`, `where` and prefix operators.
pub const MAX_NESTING: usize = 1000;

/// What a compilation takes besides the source.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Options {
    /// Each defines a name, or replaces a variable of the outermost `where`. Of two for one name
    /// the last counts. One that the program has no use for is an error.
    pub settings: Vec<(String, Value)>,
    /// Each defines a name, or replaces a variable of the outermost `where`, as a setting does.
    pub inputs: Vec<Input>,
    /// The syntax of the source.
    pub dialect: Dialect,
    /// Procedures that workers have beside the built-in ones.
    pub procedures: Vec<Registered>,
}

/// A procedure that a program may call without defining it.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Registered {
    /// What programs call it.
    pub name: String,
    /// How many arguments it takes.
    pub parameters: usize,
    /// Whether they alone decide its result.
    pub immutable: bool,
}

/// A stream whose values come from whoever runs the program.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Input {
    /// The variable that it defines.
    pub name: String,
    /// The outermost dimension that it runs along. The default is that of the stream operators.
    pub dimension: Option<String>,
}

/// A surface syntax.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Dialect {
    /// GIPL, Indexical Lucid and Lucx, as one language.
    #[default]
    Ipl,
    /// The language of Wadge and Ashcroft's book.
    PLucid,
}

/// Checks a program and lowers it to the core.
///
/// # Errors
/// At least one diagnostic, in source order.
pub fn compile(source: &str, options: &Options) -> Result<core::Program, Vec<Diagnostic>> {
    let parts = split(source, options.dialect).map_err(|refusal| vec![refusal])?;
    let mut diagnostics = Diagnostics::default();
    let prototypes = syntax::parse_prototypes(source, &parts.prototypes, &mut diagnostics);
    let types = syntax::parse_types(source, &parts.types, &mut diagnostics);
    let tree = syntax::parse_program(source, &parts.lucid, options.dialect, &mut diagnostics);
    let (Some(prototypes), Some(types), Some(tree)) = (prototypes, types, tree) else {
        return Err(diagnostics.into_sorted());
    };
    let procedures =
        Procedures::new(source, &parts, &prototypes, &types, &options.procedures, &mut diagnostics);
    let program = lower::program(&tree, procedures, parts.foreign, options, &mut diagnostics);
    if diagnostics.is_empty() { Ok(program) } else { Err(diagnostics.into_sorted()) }
}

fn split(source: &str, dialect: Dialect) -> Result<Parts<'_>, Diagnostic> {
    if source.len() > MAX_SOURCE_SIZE {
        let title = format!("the source is larger than the limit of {} MiB", MAX_SOURCE_SIZE >> 20);
        return Err(Diagnostic::new(title));
    }
    match dialect {
        Dialect::Ipl => Ok(segments::split(source)),
        Dialect::PLucid => Ok(Parts { lucid: plucid::lex(source), ..Parts::default() }),
    }
}

/// Runs one step of a recursion over a tree, on a new piece of stack if this one is nearly full.
fn with_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 2 << 20, step)
}
