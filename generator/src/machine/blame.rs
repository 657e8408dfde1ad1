//! Says where things went wrong: the place of an error, the members of a cycle, and the variable
//! that has used up the memory.

use std::sync::Arc;

use dmf_core::Value;
use dmf_core::value::Span;
use rustc_hash::FxHashMap;

use super::Machine;
use super::chain::Origin;
use crate::code::Instruction;
use crate::plan::{Dims, Name, Offsets, VarId};
use crate::warehouse::Word;

/// The most names that the message for a cycle lists.
const MAX_NAMES: usize = 12;
/// How many frames show what a deep stack is doing.
const SAMPLE: usize = 4096;

impl Machine<'_> {
    /// The word for what the instruction at `pc` has computed.
    #[inline]
    pub(super) fn outcome(&mut self, pc: usize, value: Value) -> Word {
        if !matches!(value, Value::Error(_)) {
            return self.word(value);
        }
        let site = self.code.site(pc);
        self.located(value, site.span, &site.rank, &site.offsets, Origin::Instruction(pc))
    }

    /// The word for a value. A new error is given this place and the current context.
    pub(super) fn located(
        &mut self,
        mut value: Value,
        span: Span,
        rank: &Dims,
        offsets: &Offsets,
        origin: Origin,
    ) -> Word {
        if let Value::Error(failure) = &mut value
            && failure.span.is_none()
        {
            let failure = Arc::make_mut(failure);
            failure.span = Some(span);
            failure.context =
                self.printed(rank.iter().map(|dim| (dim, self.context[dim] + offsets.get(dim))));
            failure.chain = self.chain(origin);
        }
        self.word(value)
    }

    /// The variables that the instruction at `pc` has gone into, outermost first.
    fn entered_at(&self, pc: usize) -> Vec<VarId> {
        let demanded = match self.code.instructions[pc] {
            Instruction::Demand { variable, .. } => Some(variable),
            _ => None,
        };
        let mut variables: Vec<VarId> =
            demanded.into_iter().chain(self.code.inlined_at(pc)).collect();
        variables.reverse();
        variables
    }

    /// The instructions that made the frames from `depth` up.
    fn demands_from(&self, depth: usize) -> impl DoubleEndedIterator<Item = usize> {
        self.frames[depth..].iter().filter_map(|frame| (frame.pc as usize).checked_sub(1))
    }

    /// The error for the demand at `pc`, whose cell the frame at `depth` is computing.
    #[cold]
    pub(super) fn cycle_on_stack(&mut self, pc: usize, depth: usize) -> Word {
        let path = self.demands_from(depth + 1).take(SAMPLE).chain([pc]);
        let mut variables: Vec<VarId> = path.flat_map(|pc| self.entered_at(pc)).collect();
        variables.rotate_right(1);
        let cycle = self.cycle(variables.into_iter());
        self.outcome(pc, cycle)
    }

    pub(super) fn cycle(&self, variables: impl Iterator<Item = VarId>) -> Value {
        let mut members: Vec<&Name> =
            variables.map(|variable| &self.code.variables[variable].name).collect();
        if members.iter().any(|name| !name.generated) {
            members.retain(|name| !name.generated);
        }
        let mut names: Vec<&str> = members.iter().map(|name| &*name.text).collect();
        names.dedup();
        if names.len() > MAX_NAMES {
            names.truncate(MAX_NAMES);
            names.push("...");
        }
        Value::error(format!(
            "cycle: `{0}` depends on itself in the same context: {1} -> {0}",
            names[0],
            names.join(" -> ")
        ))
    }

    /// What most of the memory is spent on, and the depth of the stack if that is where it went.
    pub fn glutton(&self) -> (Name, Option<usize>) {
        let variables = self
            .code
            .variables
            .iter()
            .filter(|variable| variable.in_root && variable.table.slot != 0);
        let tables = variables.map(|variable| {
            (self.warehouse.footprint(&variable.table, &self.heap), &variable.name)
        });
        let largest =
            tables.max_by_key(|(bytes, name)| if name.generated { *bytes } else { 2 * bytes });
        let is_deep = self.frames.len() > SAMPLE;
        if !is_deep && let Some((_, name)) = largest.filter(|(bytes, _)| *bytes > 1 << 20) {
            return (name.clone(), None);
        }
        let mut counts: FxHashMap<Span, (usize, &Name)> = FxHashMap::default();
        for pc in self.demands_from(0).rev().take(SAMPLE) {
            let variables =
                self.entered_at(pc).into_iter().map(|variable| &self.code.variables[variable].name);
            for name in variables.chain(self.code.function_called_at(pc)) {
                counts.entry(name.span).or_insert((0, name)).0 +=
                    if name.generated { 1 } else { 8 };
            }
        }
        let commonest = counts.into_values().max_by_key(|(count, name)| (*count, name.span.start));
        let name = commonest
            .or(largest)
            .map_or(&self.code.variables[self.code.result()].name, |(_, name)| name);
        (name.clone(), is_deep.then_some(self.frames.len()))
    }
}
