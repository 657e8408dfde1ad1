//! Gives each of a program's inputs its source.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::sync::Arc;

use dmf_core::Value;
use encoding_rs_io::DecodeReaderBytesBuilder;
use gipsy_generator::{Console, Source, Tags};
use lucid_frontend::core::Program;
use lucid_frontend::{Dialect, Input};

use crate::cli::Failure;
use crate::input::{Origin, TableOptions};

pub type Inputs = BTreeMap<String, Arc<dyn Source>>;

/// The sources, and whether someone will type the values of any.
pub fn open(
    program: &Program,
    given: &[(Input, Origin)],
    tables: &TableOptions,
) -> Result<(Inputs, bool), Failure> {
    let console = Console::new(io::stdin(), |name, index| {
        if io::stdin().is_terminal() {
            eprint!("{name}({index}): ");
        }
    });
    let mut inputs = Inputs::new();
    // The inputs that read standard input, each with whether it shares the console.
    let mut readers: Vec<(&str, bool)> = Vec::new();
    for name in &program.inputs {
        let origin = given.iter().find(|(input, _)| input.name == *name).map(|(_, origin)| origin);
        let on_console =
            |origin: &&Origin| origin.is_standard_input() && is_notation(origin, program.dialect);
        let origin = origin.filter(|origin| !on_console(origin));
        if origin.is_none_or(Origin::is_standard_input) {
            if let Some((other, _)) = readers.iter().find(|(_, shares)| !shares || origin.is_some())
            {
                return Err(Failure::usage(format!(
                    "`{other}` and `{name}` cannot both read standard input; give one of them a file with --input"
                )));
            }
            readers.push((name, origin.is_none()));
        }
        let source = match origin {
            Some(origin) => source(name, origin, program.dialect, tables)?,
            None => console.source(name),
        };
        inputs.insert(name.clone(), source);
    }
    Ok((inputs, !readers.is_empty() && io::stdin().is_terminal()))
}

/// The tags at which the inputs along a dimension have rows, if there are such inputs.
pub fn tags_along(
    dimension: &str,
    program: &Program,
    given: &[(Input, Origin)],
    inputs: &Inputs,
) -> Option<Tags> {
    let implied = program.outermost.last().map(|&only| &*program[only]);
    let along =
        given.iter().filter(|(input, _)| input.dimension.as_deref().or(implied) == Some(dimension));
    let mut longest = None;
    for source in along.filter_map(|(input, _)| inputs.get(&input.name)) {
        // Steps grow while they find rows, so that few of a folder's files are read.
        let (mut rows, mut step) = (0, 1);
        while step > 0 {
            let index = rows + step - 1;
            if source.would_block(index) {
                return Some(Tags::From(0));
            }
            match source.get(index) {
                Ok(Value::Eod) => step /= 2,
                Ok(_) => (rows, step) = (rows + step, 2 * step),
                // The run reports it, after the rows before it.
                Err(_) => return Some(Tags::From(0)),
            }
        }
        longest = longest.max(Some(rows));
    }
    longest.map(|rows| Tags::Range(0, rows as i64 - 1))
}

pub fn source(
    name: &str,
    origin: &Origin,
    dialect: Dialect,
    tables: &TableOptions,
) -> Result<Arc<dyn Source>, Failure> {
    if !is_notation(origin, dialect) {
        return origin.open(tables).map_err(Failure::usage);
    }
    if origin.is_pattern() {
        let why =
            "pLucid's notation is read from one file; give a pattern a prefix such as `lines:`";
        return Err(Failure::file("read", &origin.path, why));
    }
    let file = origin.contents().map_err(|error| Failure::file("read", &origin.path, error))?;
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(file);
    Ok(Console::new(text, |_, _| {}).source(name))
}

/// In pLucid, text of no other format holds values in pLucid's notation.
fn is_notation(origin: &Origin, dialect: Dialect) -> bool {
    dialect == Dialect::PLucid && origin.format.is_none() && !origin.path.is_dir()
}
