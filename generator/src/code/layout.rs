//! Gives every cached variable and every lasting call its place in an activation, and decides how
//! each argument is passed.

use std::cell::Cell;

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use super::{CallCode, Code, Home, ProcedureCode, VariableCode};
use crate::Optimisations;
use crate::plan::{
    Dim, Dims, Facts, INTENSIONAL, Kind, Name, NodeId, Plan, ROOT, Scope, ScopeId, Strictness,
};
use crate::warehouse::{Level, Table};

/// The slots that start an activation, after the warehouse's own.
pub mod header {
    /// The activation that defines the function.
    pub const PARENT: usize = 1;
    /// The activation that called it.
    pub const CALLER: usize = 2;
    /// Where the arguments of that call start in [`Code::arguments`](super::Code::arguments).
    pub const ARGUMENTS: usize = 3;
    /// In a function that can wait: the two halves of the signature of its call path.
    pub const PATH: usize = 4;
}

pub struct Layout {
    /// Whether any argument may be passed by value.
    enabled: bool,
    /// For each scope, whether it needs no activation, having its arguments in registers.
    pub direct: IndexVec<ScopeId, bool>,
    /// For each scope and parameter, whether every call demands it.
    strict: IndexVec<ScopeId, Vec<bool>>,
    /// The place of each call in [`Code::calls`].
    pub calls: FxHashMap<NodeId, u32>,
}

impl Layout {
    /// Fills in `code`'s variables and calls, but for their entries. `axes` are the dimensions
    /// along which rows advance, slowest first.
    pub fn new(
        plan: &Plan,
        facts: &Facts,
        strictness: &Strictness,
        axes: &[Dim],
        optimisations: &Optimisations,
        code: &mut Code,
    ) -> Self {
        let strict = plan
            .scopes
            .iter_enumerated()
            .map(|(id, scope)| (0..scope.parameters.len()).map(move |index| (id, index)));
        let strict =
            strict.map(|all| all.map(|(id, index)| strictness.is_strict(id, index)).collect());
        let mut layout = Self {
            enabled: optimisations.by_value,
            direct: IndexVec::new(),
            strict: strict.collect(),
            calls: FxHashMap::default(),
        };
        layout.find_direct(plan, facts);

        let mut tables = Tables::new(plan, facts, axes, optimisations.retained);
        let describe = |name: &Name, body: NodeId, table| VariableCode {
            name: name.clone(),
            alias: None,
            table,
            in_root: plan.nodes[body].scope == ROOT,
            rank: facts[body].rank.clone(),
            waits: facts[body].waits,
            may_end: facts[body].may_end,
            entry: 0,
            sweeps: vec![],
            advances: None,
            lookahead: None,
            procedure: match plan.kind(body) {
                Kind::Procedure { procedure, in_scope, .. } => Some(ProcedureCode {
                    id: *procedure,
                    immutable: in_scope.is_none(),
                    may_end: *procedure == INTENSIONAL && plan.intension_may_end,
                }),
                _ => None,
            },
        };
        for variable in &plan.variables {
            let (body, key) = (variable.body, facts.key(plan, variable.body));
            let table = if variable.cached {
                tables.add(variable.scope, &key, !facts[body].waits)
            } else {
                Table::default()
            };
            code.variables.push(describe(&variable.name, body, table));
        }
        code.variables.push(describe(&plan.scopes[ROOT].name, plan.result(), Table::default()));
        code.lookaheads.clone_from(&plan.lookaheads);
        for (index, lookahead) in plan.lookaheads.iter().enumerate() {
            code.variables[lookahead.search].lookahead = Some(index);
        }
        for alias in plan.variables.iter().filter(|alias| !alias.cached && !alias.name.generated) {
            if let Kind::Read(variable) = *plan.kind(alias.body)
                && code.variables[variable].procedure.is_some()
            {
                code.variables[variable].alias = Some(alias.name.clone());
            }
        }

        for (node, call) in plan.calls() {
            let (caller, callee) = (plan.nodes[node].scope, &plan.scopes[call.callee]);
            let (frozen, transient) = (facts.frozen(plan, node), facts.is_transient(plan, node));
            let key = frozen.filter(|dim| facts.moves(caller).contains(&dim));
            let by_value = callee
                .parameters
                .iter()
                .enumerate()
                .filter(|(index, _)| layout.by_value(plan, facts, node, *index));
            let call = CallCode {
                table: (!transient).then(|| tables.add(caller, &key, false)),
                parent: layout.home(plan, caller, callee.parent),
                // Nothing disturbs a frozen tag of the root, unless evaluation resumes after a wait.
                frozen: frozen
                    .filter(|dim| facts[node].waits || plan.dimensions[dim].scope != ROOT),
                waits: facts[node].waits,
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
    pub fn by_value(&self, plan: &Plan, facts: &Facts, node: NodeId, index: usize) -> bool {
        let call = plan.call(node);
        let is_free = match *plan.kind(call.arguments[index]) {
            Kind::Literal(_) | Kind::Tag(_) => true,
            Kind::Read(variable) => match plan.kind(plan.variables[variable].body) {
                Kind::Parameter(own) => {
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
            && facts[parameter].rank.is_empty()
            && facts.is_transient(plan, node)
    }

    /// How code of the scope `from` finds the activation of a scope around it.
    pub fn home(&self, plan: &Plan, from: ScopeId, to: ScopeId) -> Home {
        if to == ROOT {
            return Home::Root;
        }
        Home::Out(
            plan.ancestry(from)
                .take_while(|&scope| scope != to)
                .filter(|&scope| !self.direct[scope])
                .count() as u32,
        )
    }

    fn find_direct(&mut self, plan: &Plan, facts: &Facts) {
        let takes_values = |scope: &Scope| {
            scope.calls.iter().all(|&call| {
                (0..scope.parameters.len()).all(|index| self.by_value(plan, facts, call, index))
            })
        };
        self.direct = plan.scopes.iter().map(takes_values).collect();
        let mut indirect: Vec<ScopeId> =
            self.direct.indices().filter(|&scope| !self.direct[scope]).collect();
        indirect.extend(plan.scopes.iter().map(|scope| scope.parent));
        indirect.extend(
            plan.calls()
                .filter(|(node, _)| !facts.is_transient(plan, *node))
                .map(|(_, call)| call.callee),
        );
        let locals = plan
            .variables
            .iter()
            .filter(|local| local.cached && !matches!(plan.kind(local.body), Kind::Parameter(_)));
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

struct Tables<'a> {
    sizes: IndexVec<ScopeId, usize>,
    axes: &'a [Dim],
    /// The sum of the program's different shifts in each dimension: a guess at how far it looks back.
    lookback: IndexVec<Dim, usize>,
    retained: Option<usize>,
}

impl<'a> Tables<'a> {
    fn new(plan: &Plan, facts: &Facts, axes: &'a [Dim], retained: Option<usize>) -> Self {
        let mut shifts = std::collections::BTreeSet::new();
        for node in &plan.nodes {
            if let Kind::At { dim, tag, .. } = node.kind {
                shifts.extend(plan.shift(dim, tag).map(|by| (dim, by)));
            }
        }
        let mut lookback = index_vec![0; plan.dimensions.len()];
        shifts.into_iter().for_each(|(dim, by)| lookback[dim] += by.unsigned_abs() as usize);
        let sizes = plan
            .scopes
            .iter()
            .map(|scope| header::PATH + if facts[scope.body].waits { 2 } else { 0 })
            .collect();
        Self { sizes, axes, lookback, retained }
    }

    fn add(&mut self, scope: ScopeId, key: &Dims, can_recompute: bool) -> Table {
        let mut dims = key.to_vec();
        dims.sort_by_key(|dim| self.axes.iter().position(|axis| axis == dim).unwrap_or(usize::MAX));
        let level = |(place, &dim): (usize, &Dim)| {
            // An outer level holds whole lines, so it keeps fewer.
            let retained = self
                .retained
                .map(|cells| if place + 1 == dims.len() { cells } else { cells.div_ceil(16) });
            let limit = retained
                .filter(|_| can_recompute)
                .map_or(usize::MAX, |cells| 2 * (cells + self.lookback[dim]));
            Level {
                dim,
                limit: Cell::new(limit),
                passes: Cell::new(0),
                wanted_from: Cell::new(i64::MAX),
            }
        };
        let table = Table {
            slot: self.sizes[scope] as u32,
            key: dims.iter().enumerate().map(level).collect(),
        };
        self.sizes[scope] += 1;
        table
    }
}
