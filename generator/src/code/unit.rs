//! Compiles each unit, and holds the state that its expressions are compiled in.
//!
//! A shift such as `prev.d` does not move the context. It is folded into the reads below it, which
//! is right only for an integer tag. A unit that relies on this checks its tags on entry, and has a
//! second, general version for when they are anything else.

use index_vec::IndexVec;

use super::assembler::{AsmItem, Assembler};
use super::layout::ActivationLayout;
use super::{
    Bytecode, Instruction, InstructionInfo, Pc, RecurrenceLoop, Register, TraceEvent, Tracing,
};
use crate::optimisations::Optimisations;
use crate::plan::{
    Analysis, Dim, Dims, NodeId, NodeKind, Offsets, Plan, ROOT, ScopeId, Strictness, VarId,
};
use crate::warehouse::Heap;

pub struct Compiler<'a> {
    pub plan: &'a Plan,
    pub analysis: &'a Analysis,
    strictness: Strictness<'a>,
    pub layout: ActivationLayout,
    pub code: Bytecode,
    pub heap: Heap,
    pub asm: Assembler,
    pub functions: IndexVec<ScopeId, Pc>,
    pub here: CompileState,
    pub tracing: Tracing,
    /// The dimensions that the unit must check on entry.
    guards: Dims,
    optimisations: &'a Optimisations,
}

/// What the compiler knows at one point in a unit.
#[derive(Clone, Default)]
pub struct CompileState {
    pub scope: ScopeId,
    pub offsets: Offsets,
    /// Dimensions whose tags have not changed since the unit began, so that a `Guard` can check
    /// them.
    pub checkable: Dims,
    /// Dimensions that the unit itself has set to a small integer.
    pub integers: Dims,
    /// Whether this is a slow path, where small code matters more than fast code.
    pub slow: bool,
    pub inlined: Option<u32>,
    /// The dimension of the search whose condition this is.
    pub searching: Option<Dim>,
}

/// Returns the code, and the heap that holds its constants. Rows give tags that are not numbers to
/// the dimensions `non_numeric`. Keys start with the dimensions of `axes`.
pub fn compile(
    plan: &Plan,
    analysis: &Analysis,
    non_numeric: Dims,
    axes: &[Dim],
    optimisations: &Optimisations,
    tracing: Tracing,
) -> (Bytecode, Heap) {
    let strictness = Strictness::of(plan, non_numeric);
    let dimensions = plan.dimensions.iter().map(|dimension| dimension.info.clone()).collect();
    let mut code = Bytecode { dimensions, ..Bytecode::default() };
    let layout = ActivationLayout::new(plan, analysis, &strictness, axes, optimisations, &mut code);
    let mut asm = Assembler::new();
    let functions = plan.scopes.iter().map(|_| asm.label()).collect();
    let mut compiler = Compiler {
        plan,
        analysis,
        strictness,
        layout,
        code,
        heap: Heap::default(),
        asm,
        functions,
        here: CompileState::default(),
        tracing,
        guards: Dims::default(),
        optimisations,
    };
    for scope in plan.scopes.indices() {
        compiler.function(scope);
    }
    for variable in plan.variables.indices().filter(|&variable| plan.variables[variable].cached) {
        compiler.variable(variable);
    }
    for (node, _) in plan.calls() {
        compiler.arguments(node);
    }
    let Compiler { mut code, heap, asm, functions, .. } = compiler;
    let result = code.result();
    code.variables[result].entry = functions[ROOT];
    asm.link(&mut code);
    (code, heap)
}

impl CompileState {
    /// Notes that the code has given a dimension a new tag, which no longer has an offset.
    pub fn replace(&mut self, dim: Dim, is_integer: bool) {
        self.offsets.set(dim, 0);
        self.checkable = self.checkable.filter(|other| other != dim);
        self.integers = self.integers.filter(|other| other != dim).with(is_integer.then_some(dim));
    }
}

impl Compiler<'_> {
    fn function(&mut self, id: ScopeId) {
        let body = self.plan.scopes[id].body;
        let parameters = self.plan.scopes[id].parameters.len() as Register;
        let first_free = if self.layout.direct[id] { parameters } else { 0 };
        let is_task = id == ROOT && self.analysis[body].waits;
        self.asm.place(self.functions[id]);
        if id == ROOT {
            if !is_task {
                self.asm.emit(Instruction::BeginResult);
            }
            self.trace(TraceEvent::Begin(self.code.result()), 0);
        } else if self.tracing == Tracing::Demands {
            let site = InstructionInfo {
                callee: Some(self.plan.scopes[id].name.clone()),
                ..self.site(body)
            };
            self.asm.emit_at(Instruction::Trace { dst: 0, event: TraceEvent::Call }, site);
        }
        let end =
            if is_task { Instruction::FinishOrWait } else { Instruction::Return { a: first_free } };
        self.unit(body, first_free, &|_| vec![end]);
    }

    fn variable(&mut self, variable: VarId) {
        let body = self.plan.variables[variable].body;
        let entry = self.asm.label();
        self.code.variables[variable].entry = entry;
        if self.optimisations.loops {
            self.loops(variable);
        }
        self.asm.place(entry);
        self.trace(TraceEvent::Begin(variable), 0);
        if let NodeKind::Parameter(index) = self.plan.kind(body) {
            return self.asm.emit(Instruction::Argument { index: *index as u32 });
        }
        match self.code.variables[variable].advances {
            Some(dim) => self.unit(body, 1, &|to| vec![Instruction::Advance { variable, dim, to }]),
            None => {
                let end = self.ending(variable);
                self.unit(body, 0, &|_| vec![end]);
            }
        }
    }

    /// The instruction that fills a variable's cell from register 0.
    pub fn ending(&self, variable: VarId) -> Instruction {
        let waits = self.code.variables[variable].waits;
        if waits { Instruction::FinishOrWait } else { Instruction::Store { variable } }
    }

    fn loops(&mut self, variable: VarId) {
        let key = self.code.variables[variable].table.key.clone();
        for (level, dim) in key.iter().map(|level| level.dim).enumerate() {
            let Some(recurrence) = self.strictness.recurrence(variable, dim) else { continue };
            let compiled = &mut self.code.variables[variable];
            let mut entry = compiled.entry;
            if level + 1 == key.len() && !compiled.waits {
                compiled.advances = Some(dim);
            } else {
                entry = self.asm.label();
                let scope = self.plan.variables[variable].scope;
                self.asm.place(entry);
                self.trace(TraceEvent::Step, 0);
                let home = self.layout.home(self.plan, scope, scope);
                self.asm.emit(Instruction::Demand { dst: 1, variable, home });
                self.asm.emit(Instruction::Loop { dim, to: entry });
                self.uses(1);
            }
            self.code.variables[variable].loops.push(RecurrenceLoop { recurrence, level, entry });
        }
    }

    /// Evaluates `body` into `dst`, then runs `ending`, which is given the place to loop to.
    pub fn unit(&mut self, body: NodeId, dst: Register, ending: &dyn Fn(Pc) -> Vec<Instruction>) {
        let mut lookaheads = self.plan.lookaheads.iter();
        let searching = lookaheads
            .find(|search| self.plan.variables[search.condition].body == body)
            .map(|search| search.dim);
        let version = |this: &mut Self, checkable: Dims| {
            let scope = this.plan.nodes[body].scope;
            this.here = CompileState { scope, checkable, searching, ..CompileState::default() };
            let start = this.asm.label();
            this.asm.place(start);
            this.trace(TraceEvent::Step, 0);
            this.value(body, dst);
            this.trace(TraceEvent::End, dst);
            ending(start).into_iter().for_each(|instruction| this.asm.emit(instruction));
        };
        let checkable = self.analysis[body].rank.filter(|_| self.optimisations.shifts);
        let fast = self.block(|this| version(this, checkable));
        let guards = std::mem::take(&mut self.guards);
        if !guards.is_empty() {
            let general = self.out_of_line(|this| version(this, Dims::default()));
            guards.iter().for_each(|dim| self.asm.emit(Instruction::Guard { dim, to: general }));
        }
        self.asm.block.extend(fast);
    }

    fn block(&mut self, write: impl FnOnce(&mut Self)) -> Vec<AsmItem> {
        let outer = std::mem::take(&mut self.asm.block);
        write(self);
        std::mem::replace(&mut self.asm.block, outer)
    }

    /// Writes a slow path out of line, and returns its label. It must end in a jump or a return.
    pub fn out_of_line(&mut self, write: impl FnOnce(&mut Self)) -> Pc {
        let label = self.asm.label();
        let block = self.block(|this| {
            this.asm.place(label);
            write(this);
        });
        self.asm.out_of_line.extend(block);
        label
    }

    /// Calls `write` with a changed state, and then restores the state.
    pub fn within(
        &mut self,
        change: impl FnOnce(&mut CompileState),
        write: impl FnOnce(&mut Self),
    ) {
        let outer = self.here.clone();
        change(&mut self.here);
        write(self);
        self.here = outer;
    }

    /// Whether the code may assume that a tag is a small integer. If need be, this has the unit
    /// check that on entry.
    pub fn assume_integer(&mut self, dim: Dim) -> bool {
        let checkable = self.here.checkable.contains(&dim);
        if checkable {
            self.guards.insert(dim);
        }
        checkable || self.here.integers.contains(&dim)
    }

    /// Applies the folded shifts of the dimensions in `rank` to the context while `write`'s code
    /// runs.
    pub fn in_real_context(&mut self, rank: &Dims, write: impl FnOnce(&mut Self)) {
        let shifts: Vec<_> =
            self.here.offsets.iter().filter(|(dim, _)| rank.contains(dim)).collect();
        shifts.iter().for_each(|&(dim, by)| self.asm.emit(Instruction::Shift { dim, by }));
        self.within(|here| shifts.iter().for_each(|&(dim, _)| here.offsets.set(dim, 0)), write);
        shifts.iter().for_each(|&(dim, by)| self.asm.emit(Instruction::Shift { dim, by: -by }));
    }

    pub fn trace(&mut self, event: TraceEvent, dst: Register) {
        let wanted = if let TraceEvent::Step = event { Tracing::Steps } else { Tracing::Demands };
        if self.tracing == wanted {
            self.asm.emit(Instruction::Trace { dst, event });
        }
    }

    /// Notes that the code uses a register, and may use the next.
    pub fn uses(&mut self, register: Register) {
        self.code.registers = self.code.registers.max(register as usize + 2);
    }

    pub fn site(&self, node: NodeId) -> InstructionInfo {
        let (span, rank) = (self.plan.nodes[node].span, self.analysis[node].rank.clone());
        let callee = match self.plan.kind(node) {
            NodeKind::Call(call) => Some(self.plan.scopes[call.callee].name.clone()),
            _ => None,
        };
        let (offsets, inlined) = (self.here.offsets.clone(), self.here.inlined);
        InstructionInfo { node: Some(node), span, rank, offsets, test: None, callee, inlined }
    }

    /// Adds an instruction whose errors point to `node`.
    pub fn emit_for(&mut self, node: NodeId, instruction: Instruction) {
        self.asm.emit_at(instruction, self.site(node));
    }
}
