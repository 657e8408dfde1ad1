//! Chooses the contexts in which the prompt shows a value.

use dmf_core::Value;
use gipsy_generator::{Axis, Generator, Optimisations, Query, QueryError, Tags};
use lucid_frontend::core::Program;

use crate::cli::parsers::axis;

/// The most values in a table.
const MAX_VALUES: u64 = 10_000;
/// A declared tag set of up to this many tags is shown whole.
const MAX_WHOLE_TAG_SET: i64 = 50;

/// Splits `EXPRESSION over d=0..3 e` into the expression and the axes.
pub fn split(request: &str) -> Result<(&str, Vec<Axis>), String> {
    let Some((expression, axes)) = request.rsplit_once(" over ") else {
        return Ok((request, Vec::new()));
    };
    let axes = axes.replace(", ", ",");
    Ok((expression, axes.split_whitespace().map(axis).collect::<Result<_, _>>()?))
}

/// A query over the given axes, and the first `length` tags of each other dimension that the value
/// varies along.
pub fn choose(program: &Program, given: Vec<Axis>, length: u16) -> Result<Query, QueryError> {
    let varying = Generator::new(program, &Query::default(), &Optimisations::default())?;
    let others =
        varying.rank.iter().filter(|name| given.iter().all(|axis| axis.dimension != **name));
    let mut over: Vec<Axis> =
        others.map(|name| Axis { dimension: name.clone(), tags: Tags::Declared }).collect();
    over.extend(given);
    for axis in over.iter_mut().filter(|axis| axis.tags == Tags::Declared) {
        let dimension = program.outermost.iter().rfind(|&&id| program[id] == axis.dimension);
        axis.tags = match dimension.and_then(|id| program.tag_sets.get(id)) {
            Some(set) if set.last.is_some_and(|last| last < MAX_WHOLE_TAG_SET) => Tags::Declared,
            Some(set) => Tags::List(
                (0..length.into()).take_while(|&at| set.has(at)).map(|at| set.tag(at)).collect(),
            ),
            None => Tags::Range(0, i64::from(length) - 1),
        };
    }
    // In pLucid even a constant is a stream.
    let is_timeless = over.iter().all(|axis| axis.dimension != "time");
    let at = is_timeless.then(|| ("time".into(), Value::Int(0)));
    Ok(Query { at: at.into_iter().collect(), over, take: Some(MAX_VALUES), unordered: false })
}
