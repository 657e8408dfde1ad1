//! How far back from the oldest unfinished row a variable that waits can still be demanded.
//!
//! Such a value may be retired only on proof, since computing it again would run a procedure twice.

use index_vec::{IndexVec, index_vec};

use super::{Dim, Facts, Kind, NodeId, Plan, ROOT, ScopeId, Strictness, VarId, deeper};

/// The offset of a tag that could be any.
const ANYWHERE: i64 = i64::MIN;
/// An offset that has fallen this often is taken to fall for ever.
const MAX_FALLS: u32 = 64;

pub struct Reach {
    pub dim: Dim,
    /// The tag of the first row.
    pub start: i64,
    /// Each variable with a bound, and the least offset from a row at which it is demanded.
    pub variables: Vec<(VarId, i64)>,
    /// The bounds hold once the oldest unfinished row has this tag.
    pub from: i64,
}

#[derive(Clone, Copy, Default)]
struct Bound {
    offset: Option<i64>,
    falls: u32,
}

impl Bound {
    fn lower(&mut self, offset: i64) -> Option<i64> {
        if self.offset.is_some_and(|known| known <= offset) {
            return None;
        }
        self.falls += 1;
        self.offset = Some(if self.falls > MAX_FALLS { ANYWHERE } else { offset });
        self.offset
    }
}

impl Reach {
    /// For rows that ascend along `dim` from `start`. `alone`: no other dimension differs among them.
    pub fn of(
        plan: &Plan,
        facts: &Facts,
        strictness: &Strictness,
        dim: Dim,
        start: i64,
        alone: bool,
    ) -> Self {
        let mut walk = Walk {
            plan,
            facts,
            dim,
            variables: index_vec![Bound::default(); plan.variables.len()],
            scopes: index_vec![Bound::default(); plan.scopes.len()],
            fresh_from: index_vec![ANYWHERE; plan.variables.len()],
            unwalked: vec![(plan.result(), 0)],
        };
        // What every row demands is in the warehouse for all earlier rows, so its body runs only
        // for new ones. This is what stops a recurrence from reaching back without end.
        let (mut first, mut span) = (start, 0);
        for read in strictness.sure_reads(plan.result(), None) {
            let variable = &plan.variables[read.variable];
            if !alone || !variable.cached || read.floors.iter().any(|&(bounded, _)| bounded != dim)
            {
                continue;
            }
            first = read.floors.iter().filter_map(|&(_, floor)| floor).fold(first, i64::max);
            span = span.max(read.offsets.get(dim).abs());
            let fresh_from = match facts.key(plan, variable.body)[..] {
                [] => i64::MAX,
                [only] if only == dim => read.offsets.get(dim),
                _ => continue,
            };
            walk.fresh_from[read.variable] = walk.fresh_from[read.variable].max(fresh_from);
        }
        while let Some((node, offset)) = walk.unwalked.pop() {
            walk.visit(node, offset);
        }
        let mut variables = Vec::new();
        for (variable, bound) in walk.variables.iter_enumerated() {
            match bound.offset {
                // Its old cells may be missing, and computing one could demand anything older.
                Some(ANYWHERE)
                    if walk.fresh_from[variable] != ANYWHERE && walk.varies(variable) =>
                {
                    return Self { dim, start, variables: vec![], from: start };
                }
                Some(offset) if offset != ANYWHERE => {
                    span = span.max(offset.abs());
                    variables.extend(
                        (plan.variables[variable].scope == ROOT).then_some((variable, offset)),
                    );
                }
                _ => {}
            }
        }
        Self { dim, start, variables, from: first.saturating_add(2 * span + 2) }
    }
}

struct Walk<'a> {
    plan: &'a Plan,
    facts: &'a Facts,
    dim: Dim,
    variables: IndexVec<VarId, Bound>,
    scopes: IndexVec<ScopeId, Bound>,
    /// The least offset at which a variable's body still runs.
    fresh_from: IndexVec<VarId, i64>,
    unwalked: Vec<(NodeId, i64)>,
}

impl Walk<'_> {
    fn varies(&self, variable: VarId) -> bool {
        self.facts[self.plan.variables[variable].body].rank.contains(&self.dim)
    }

    fn visit(&mut self, node: NodeId, mut offset: i64) {
        if !self.facts[node].waits {
            return;
        }
        match self.plan.kind(node) {
            &Kind::Read(variable) => {
                if let Some(lowest) = self.variables[variable].lower(offset)
                    && self.fresh_from[variable] != i64::MAX
                {
                    self.unwalked.push((
                        self.plan.variables[variable].body,
                        lowest.max(self.fresh_from[variable]),
                    ));
                }
            }
            &Kind::At { body, dim, tag } if dim == self.dim => {
                let shifted = self
                    .plan
                    .shift(dim, tag)
                    .filter(|_| offset != ANYWHERE)
                    .map_or(ANYWHERE, |by| offset + by);
                self.unwalked.extend([(tag, offset), (body, shifted)]);
                return;
            }
            &Kind::Gather { dim, count, body } if dim == self.dim => {
                self.unwalked.extend([(count, offset), (body, ANYWHERE)]);
                return;
            }
            Kind::Call(call) => {
                if self.facts.moves(call.callee).contains(&self.dim) {
                    offset = ANYWHERE;
                }
                let body = self.plan.scopes[call.callee].body;
                self.unwalked
                    .extend(self.scopes[call.callee].lower(offset).map(|lowest| (body, lowest)));
            }
            _ => {}
        }
        deeper(|| {
            self.plan.kind(node).children().into_iter().for_each(|child| self.visit(child, offset))
        });
    }
}
