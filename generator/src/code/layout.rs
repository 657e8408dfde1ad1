//! Gives a slot in an activation to every cached variable, and to every call whose activations are
//! kept. It also decides how each argument is passed.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use super::{ActivationRef, Bytecode, CallCode, ProcedureCode, VariableCode};
use crate::optimisations::Optimisations;
use crate::plan::{
    Analysis, Dim, Dims, INTENSIONAL, Name, NodeId, NodeKind, Plan, ROOT, Scope, ScopeId,
    Strictness,
};
use crate::warehouse::{CellTable, KeyLevel};

/// The slots that start an activation, after the warehouse's own.
pub mod header {
    /// The activation that defines the function.
    pub const PARENT: usize = 1;
    /// The activation that called it.
    pub const CALLER: usize = 2;
    /// Where the arguments of that call start in [`Bytecode::arguments`](super::Code::arguments).
    pub const ARGUMENTS: usize = 3;
    /// In a function that can wait: the two halves of the signature of its call path.
    pub const PATH: usize = 4;
}

pub struct ActivationLayout {
    /// Whether any argument may be passed by value.
    enabled: bool,
    /// For each scope, whether it needs no activation, having its arguments in registers.
    pub direct: IndexVec<ScopeId, bool>,
    /// For each scope and parameter, whether every call demands it.
    strict: IndexVec<ScopeId, Vec<bool>>,
    /// The index of each call in [`Bytecode::calls`].
    pub calls: FxHashMap<NodeId, u32>,
}

impl ActivationLayout {
    /// Fills in `code`'s variables and calls, except for the addresses of their units. `axes` are
    /// the dimensions along which rows advance, slowest first.
    pub fn new(
        plan: &Plan,
        analysis: &Analysis,
        strictness: &Strictness,
        axes: &[Dim],
        optimisations: &Optimisations,
        code: &mut Bytecode,
    ) -> Self {
        let mut layout = Self {
            enabled: optimisations.by_value,
            direct: IndexVec::new(),
            strict: strictness.parameters.clone(),
            calls: FxHashMap::default(),
        };
        layout.find_direct(plan, analysis);

        let mut tables = TableBuilder::new(plan, analysis, axes, optimisations.retained);
        let describe = |name: &Name, body: NodeId, table, is_demanded: bool| VariableCode {
            name: name.clone(),
            alias: None,
            table,
            in_root: plan.nodes[body].scope == ROOT,
            is_entry: is_demanded && plan.nodes[body].scope == ROOT && !analysis[body].waits,
            rank: analysis[body].rank.clone(),
            waits: analysis[body].waits,
            may_end: analysis[body].may_end,
            entry: 0,
            loops: vec![],
            advances: None,
            lookahead: None,
            procedure: match plan.kind(body) {
                NodeKind::Procedure { procedure, in_scope, .. } => Some(ProcedureCode {
                    id: *procedure,
                    immutable: in_scope.is_none(),
                    may_end: *procedure == INTENSIONAL && plan.intension_may_end,
                }),
                _ => None,
            },
        };
        for variable in &plan.variables {
            let (body, key) = (variable.body, analysis.key(plan, variable.body));
            let table = if variable.cached {
                tables.add(variable.scope, &key, !analysis[body].waits)
            } else {
                CellTable::default()
            };
            code.variables.push(describe(&variable.name, body, table, variable.cached));
        }
        code.variables.push(describe(
            &plan.scopes[ROOT].name,
            plan.result(),
            CellTable::default(),
            true,
        ));
        code.lookaheads.clone_from(&plan.lookaheads);
        for (index, lookahead) in plan.lookaheads.iter().enumerate() {
            code.variables[lookahead.search].lookahead = Some(index);
        }
        for alias in plan.variables.iter().filter(|alias| !alias.cached && !alias.name.generated) {
            if let NodeKind::Read(variable) = *plan.kind(alias.body)
                && code.variables[variable].procedure.is_some()
            {
                code.variables[variable].alias = Some(alias.name.clone());
            }
        }

        for (node, call) in plan.calls() {
            let (caller, callee) = (plan.nodes[node].scope, &plan.scopes[call.callee]);
            let (frozen, transient) =
                (analysis.frozen(plan, node), analysis.is_transient(plan, node));
            let key = frozen.filter(|dim| analysis.moves(caller).contains(&dim));
            let parameters = callee.parameters.iter().enumerate();
            let by_value =
                parameters.filter(|(index, _)| layout.by_value(plan, analysis, node, *index));
            let call = CallCode {
                table: (!transient).then(|| tables.add(caller, &key, false)),
                parent: layout.home(plan, caller, callee.parent),
                // A frozen tag of the root need not be kept, unless evaluation resumes after a
                // wait.
                frozen: frozen
                    .filter(|dim| analysis[node].waits || plan.dimensions[dim].scope != ROOT),
                waits: analysis[node].waits,
                by_value: by_value
                    .map(|(_, &parameter)| code.variables[parameter].table.slot)
                    .collect(),
                in_root: (caller == ROOT).then_some(node),
                ..CallCode::default()
            };
            layout.calls.insert(node, code.calls.len() as u32);
            code.calls.push(call);
        }
        for ((_, call), placed) in plan.calls().zip(&mut code.calls) {
            placed.size = tables.sizes[call.callee] + placed.frozen.len();
        }
        code.root_size = tables.sizes[ROOT];
        layout
    }

    /// Whether a call evaluates an argument first: one that is sure to be demanded, or costs nothing.
    pub fn by_value(&self, plan: &Plan, analysis: &Analysis, node: NodeId, index: usize) -> bool {
        let call = plan.call(node);
        let is_free = match *plan.kind(call.arguments[index]) {
            NodeKind::Literal(_) | NodeKind::Tag(_) => true,
            NodeKind::Read(variable) => match plan.kind(plan.variables[variable].body) {
                NodeKind::Parameter(own) => {
                    plan.variables[variable].scope == call.callee
                        && plan.nodes[node].scope == call.callee
                        && self.strict[call.callee][*own]
                }
                _ => false,
            },
            _ => false,
        };
        let parameter = plan.variables[plan.scopes[call.callee].parameters[index]].body;
        self.enabled
            && (is_free || self.strict[call.callee][index])
            && analysis[parameter].rank.is_empty()
            && analysis.is_transient(plan, node)
    }

    /// How code of the scope `from` finds the activation of a scope around it.
    pub fn home(&self, plan: &Plan, from: ScopeId, to: ScopeId) -> ActivationRef {
        if to == ROOT {
            return ActivationRef::Root;
        }
        let between = plan.ancestry(from).take_while(|&scope| scope != to);
        ActivationRef::Out(between.filter(|&scope| !self.direct[scope]).count() as u32)
    }

    fn find_direct(&mut self, plan: &Plan, analysis: &Analysis) {
        let takes_values = |scope: &Scope| {
            scope.calls.iter().all(|&call| {
                (0..scope.parameters.len()).all(|index| self.by_value(plan, analysis, call, index))
            })
        };
        self.direct = plan.scopes.iter().map(takes_values).collect();
        let mut indirect: Vec<ScopeId> =
            self.direct.indices().filter(|&scope| !self.direct[scope]).collect();
        indirect.extend(plan.scopes.iter().map(|scope| scope.parent));
        let lasting = plan.calls().filter(|(node, _)| !analysis.is_transient(plan, *node));
        indirect.extend(lasting.map(|(_, call)| call.callee));
        let cached = plan.variables.iter().filter(|variable| variable.cached);
        let locals = cached.filter(|it| !matches!(plan.kind(it.body), NodeKind::Parameter(_)));
        indirect.extend(locals.map(|local| local.scope));
        // An activation records its caller's, so the caller needs one too.
        let mut seen = index_vec![false; plan.scopes.len()];
        while let Some(scope) = indirect.pop() {
            if !std::mem::replace(&mut seen[scope], true) {
                self.direct[scope] = false;
                indirect
                    .extend(plan.scopes[scope].calls.iter().map(|&call| plan.nodes[call].scope));
            }
        }
    }
}

struct TableBuilder<'a> {
    sizes: IndexVec<ScopeId, usize>,
    axes: &'a [Dim],
    /// The sum of the program's different shifts in each dimension: a guess at how far it looks back.
    lookback: IndexVec<Dim, usize>,
    retained: Option<usize>,
}

impl<'a> TableBuilder<'a> {
    fn new(plan: &Plan, analysis: &Analysis, axes: &'a [Dim], retained: Option<usize>) -> Self {
        let mut shifts = std::collections::BTreeSet::new();
        for node in &plan.nodes {
            if let NodeKind::At { dim, tag, .. } = node.kind {
                shifts.extend(plan.shift(dim, tag).map(|by| (dim, by)));
            }
        }
        let mut lookback = index_vec![0; plan.dimensions.len()];
        shifts.into_iter().for_each(|(dim, by)| lookback[dim] += by.unsigned_abs() as usize);
        let size = |scope: &Scope| header::PATH + if analysis[scope.body].waits { 2 } else { 0 };
        let sizes = plan.scopes.iter().map(size).collect();
        Self { sizes, axes, lookback, retained }
    }

    fn add(&mut self, scope: ScopeId, key: &Dims, can_recompute: bool) -> CellTable {
        let mut dims = key.to_vec();
        dims.sort_by_key(|dim| self.axes.iter().position(|axis| axis == dim).unwrap_or(usize::MAX));
        let level = |(index, &dim): (usize, &Dim)| {
            // Each cell of an outer level holds a whole map, so such a level keeps fewer.
            let share = if index + 1 == dims.len() { 1 } else { 16 };
            let retained = self.retained.filter(|_| can_recompute);
            let limit = retained.map(|cells| 2 * (cells.div_ceil(share) + self.lookback[dim]));
            KeyLevel::new(dim, limit.unwrap_or(usize::MAX))
        };
        let table = CellTable {
            slot: self.sizes[scope] as u32,
            key: dims.iter().enumerate().map(level).collect(),
        };
        self.sizes[scope] += 1;
        table
    }
}
