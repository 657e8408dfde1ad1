//! The compiler's stages in order: split into segments, parse, collect the procedures, and lower.

use crate::core::Program;
use crate::diagnostic::{Diagnostic, DiagnosticList};
use crate::procedures::Procedures;
use crate::segments::split;
use crate::syntax::Parser;
use crate::{Dialect, Options, lower};

/// Checks a program and lowers it to the core.
///
/// # Errors
/// At least one diagnostic, in source order.
pub fn compile(source: &str, options: &Options) -> Result<Program, Vec<Diagnostic>> {
    let parts = split(source, options.dialect).map_err(|refusal| vec![refusal])?;
    let mut diagnostics = DiagnosticList::default();
    let prototypes =
        Parser::new(source, &parts.prototypes, Dialect::Ipl, &mut diagnostics).prototypes();
    let types = Parser::new(source, &parts.types, Dialect::Ipl, &mut diagnostics).types();
    let tree = Parser::new(source, &parts.lucid, options.dialect, &mut diagnostics).tree();
    let (Some(prototypes), Some(types), Some(tree)) = (prototypes, types, tree) else {
        return Err(diagnostics.into_sorted());
    };
    let procedures =
        Procedures::new(source, &parts, &prototypes, &types, &options.procedures, &mut diagnostics);
    let program = lower::program(&tree, procedures, parts.foreign, options, &mut diagnostics);
    if diagnostics.is_empty() { Ok(program) } else { Err(diagnostics.into_sorted()) }
}
