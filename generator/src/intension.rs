//! Intensional demands: a variable that workers evaluate, one context for each demand.

use dmf_core::Value;
use lucid_frontend::core::{DefinitionKind, ExprKind, Program};

use crate::plan::{Plan, Split, VarId};
use crate::{Environment, Generator, Optimisations, QueryError, RunError, Sink, schedule};

/// Whether and how a variable is evaluated by workers.
#[derive(Clone, Debug)]
pub enum Distribution {
    /// Demands for it call the procedure that [`Link::procedures`](crate::Link::procedures) has for
    /// [`INTENSIONAL`](crate::INTENSIONAL). A worker answers them with an [`Intension`].
    Split(Split),
    /// The result does not use it.
    Unused,
    /// It stays in the generator. It uses a procedure's result or an input that other cells share,
    /// and which of them it needs is known only as it runs.
    Entangled,
}

/// The plan's variable for a definition of the outermost `where`, if the result uses it.
pub fn outermost_variable(
    program: &Program,
    plan: &Plan,
    name: &str,
) -> Result<Option<VarId>, QueryError> {
    let listed = match &program[program.result].kind {
        ExprKind::Where { definitions, .. } => &definitions[..],
        _ => &[],
    };
    let definitions = listed.iter().map(|&definition| &program[definition]);
    let variables: Vec<_> = definitions
        .filter(|definition| {
            matches!(definition.kind, DefinitionKind::Variable(_)) && !definition.generated
        })
        .collect();
    let Some(definition) = variables.iter().find(|definition| definition.name == name) else {
        let known = variables.iter().map(|definition| definition.name.clone()).collect();
        return Err(QueryError::UnknownVariable { name: name.into(), known });
    };
    Ok(plan
        .variables
        .position(|variable| variable.name.span == definition.span && *variable.name.text == *name))
}

/// A distributed variable, compiled for a worker.
pub struct Intension(Generator);

impl Intension {
    /// `program` must have been compiled from the same text, with the same options and the same
    /// version of this crate, as the one that was split.
    pub fn new(program: &Program, split: &Split) -> Self {
        Self(Generator::serving(program, split, &Optimisations::default()))
    }

    /// Answers each demand, given as its arguments, with one row, which may be `eod`. What it
    /// computes without procedures is kept from one to the next.
    pub fn serve(
        self,
        environment: &Environment,
        demands: &mut dyn Iterator<Item = Vec<Value>>,
        sink: &mut dyn Sink,
    ) -> Result<(), RunError> {
        schedule::run(self.0, environment, sink, Some(demands)).map(drop)
    }
}
