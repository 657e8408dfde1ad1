//! Says where things went wrong: the place and the demands behind an error, the members of a cycle,
//! and the variable that has used up the memory.
//!
//! Nothing is recorded for this as a program runs. It is all read from the stack and the tasks.

mod chain;

use std::sync::Arc;

use dmf_core::Value;
use dmf_core::value::{Failure, Span};
use rustc_hash::FxHashMap;

use super::{Interpreter, Tasks};
use crate::RunError;
use crate::code::{Bytecode, Instruction};
use crate::plan::{Name, VarId};

/// The most names that the message for a cycle lists.
const MAX_NAMES: usize = 12;
/// How many frames of a deep stack are looked at.
const MAX_FRAMES: usize = 4096;

pub struct ErrorTrace<'m> {
    code: &'m Bytecode,
    interpreter: &'m Interpreter<'m>,
    tasks: &'m Tasks,
}

impl<'m> ErrorTrace<'m> {
    pub fn new(interpreter: &'m Interpreter, tasks: &'m Tasks) -> Self {
        Self { code: interpreter.code, interpreter, tasks }
    }

    /// Gives a new error the place and context of the instruction at `pc`.
    pub fn locate_at_instruction(&self, failure: &mut Arc<Failure>, pc: usize) {
        if failure.span.is_none() {
            let (failure, site) = (Arc::make_mut(failure), self.code.site(pc));
            let tag = |dim| (dim, self.interpreter.context[dim] + site.offsets.get(dim));
            failure.span = Some(site.span);
            failure.context = self.interpreter.printed(site.rank.iter().map(tag));
            failure.chain = self.chain(Some(pc), None);
        }
    }

    /// Gives a new error the place of a variable, and the current context. `idle_task` is the
    /// variable's task, unless that is the running one.
    pub fn locate_at_variable(
        &self,
        failure: &mut Arc<Failure>,
        id: VarId,
        idle_task: Option<usize>,
    ) {
        if failure.span.is_none() {
            let (failure, variable) = (Arc::make_mut(failure), &self.code.variables[id]);
            if variable.procedure.is_some() {
                failure.procedure = variable.name.text.to_string();
            }
            let tag = |dim| (dim, self.interpreter.context[dim]);
            failure.span = Some(variable.name.span);
            failure.context = self.interpreter.printed(variable.rank.iter().map(tag));
            failure.chain = self.chain(None, idle_task);
        }
    }

    /// The variable that the instruction at `pc` demands, and then those that it evaluates in place.
    fn entered_at(&self, pc: usize) -> Vec<VarId> {
        self.demanded_at(pc).into_iter().chain(self.code.inlined_at(pc)).collect()
    }

    fn demanded_at(&self, pc: usize) -> Option<VarId> {
        let Instruction::Demand { variable, .. } = self.code.instructions[pc] else { return None };
        Some(variable)
    }

    /// The instructions that made the frames from `depth` up.
    fn callers_from(&self, depth: usize) -> impl DoubleEndedIterator<Item = usize> {
        let frames = self.interpreter.frames[depth..].iter();
        frames.filter_map(|frame| (frame.pc as usize).checked_sub(1))
    }

    /// The error for the demand at `pc`, whose cell the frame at `depth` is computing.
    pub fn cycle_on_stack(&self, pc: usize, depth: usize) -> Value {
        let path = self.callers_from(depth + 1).take(MAX_FRAMES).chain([pc]);
        let mut variables =
            Vec::from_iter(path.flat_map(|pc| self.entered_at(pc).into_iter().rev()));
        variables.rotate_right(1);
        self.cycle(variables.into_iter())
    }

    /// The error for variables that each demand the next, and the last the first.
    pub fn cycle(&self, variables: impl Iterator<Item = VarId>) -> Value {
        let mut members: Vec<&Name> = variables.map(|id| &self.code.variables[id].name).collect();
        if members.iter().any(|name| !name.generated) {
            members.retain(|name| !name.generated);
        }
        let mut names: Vec<&str> = members.iter().map(|name| &*name.text).collect();
        names.dedup();
        if names.len() > MAX_NAMES {
            names.truncate(MAX_NAMES);
            names.push("...");
        }
        let (first, path) = (names[0], names.join(" -> "));
        Value::error(format!(
            "cycle: `{first}` depends on itself in the same context: {path} -> {first}"
        ))
    }

    pub fn out_of_memory(&self) -> RunError {
        let (name, depth) = self.largest_memory_user();
        RunError::OutOfMemory { name: name.text.to_string(), span: name.span, depth }
    }

    /// What most of the memory is spent on, and the depth of the stack if that is where it went.
    /// Names that the user wrote weigh more than generated ones, since they help more.
    fn largest_memory_user(&self) -> (&Name, Option<usize>) {
        let Interpreter { warehouse, heap, frames, .. } = self.interpreter;
        let variables = self.code.variables.iter().filter(|it| it.in_root && it.table.slot != 0);
        let tables = variables.map(|it| (warehouse.footprint(&it.table, heap), &it.name));
        let largest =
            tables.max_by_key(|(bytes, name)| if name.generated { *bytes } else { 2 * bytes });
        let is_deep = frames.len() > MAX_FRAMES;
        if !is_deep && let Some((_, name)) = largest.filter(|(bytes, _)| *bytes > 1 << 20) {
            return (name, None);
        }
        let name_of = |variable: VarId| &self.code.variables[variable].name;
        let mut counts: FxHashMap<Span, (usize, &Name)> = FxHashMap::default();
        for pc in self.callers_from(0).rev().take(MAX_FRAMES) {
            let variables = self.entered_at(pc).into_iter().rev().map(name_of);
            for name in variables.chain(self.code.site(pc).callee.as_ref()) {
                let weight = if name.generated { 1 } else { 8 };
                counts.entry(name.span).or_insert((0, name)).0 += weight;
            }
        }
        let commonest = counts.into_values().max_by_key(|(count, name)| (*count, name.span.start));
        let name = commonest.or(largest).map_or(name_of(self.code.result()), |(_, name)| name);
        (name, is_deep.then_some(frames.len()))
    }
}
