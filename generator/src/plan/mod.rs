//! The core program as the engine wants it, and the analyses that decide how to run it.
//!
//! A plan has no `where`. Functions are inlined, except those that recurse: each of these is a
//! [`Scope`], whose variables live in an activation for each call path. Every dimension has one
//! place for its tag, and an expression needs only the tags of its rank to be right.

mod caching;
mod contexts;
mod dims;
mod distribution;
mod endless;
mod expand;
mod facts;
mod flow;
mod fold;
mod lookahead;
mod movement;
mod naming;
mod objects;
mod recursion;
mod sorts;
mod strictness;

use std::sync::Arc;

use dmf_core::Value;
use dmf_core::value::Span;
use index_vec::{IndexVec, define_index_type};
use lucid_frontend::core::{Primitive, ProcedureId};
use smallvec::{SmallVec, smallvec};

use crate::native::{Label, Native};
pub use caching::decide_caching;
pub use dims::{Dims, Offsets};
pub use distribution::{INTENSIONAL, Split};
pub use endless::endless_searches;
pub use expand::expand;
pub use facts::Facts;
pub use fold::fold_constants;
pub use lookahead::{Lookahead, find_lookaheads};
pub use sorts::Sort;
pub use strictness::{Recurrence, Strictness};

define_index_type! { pub struct NodeId = u32; }
define_index_type! { pub struct VarId = u32; }
define_index_type! { pub struct ScopeId = u32; }
define_index_type! { pub struct Dim = u32; }

/// The scope of everything outside recursive functions.
pub const ROOT: ScopeId = ScopeId::from_raw_unchecked(0);

/// Shifts beyond this are treated as arbitrary tags, so that sums of shifts cannot overflow.
const MAX_SHIFT: i64 = 1 << 24;

#[derive(Default)]
pub struct Plan {
    pub nodes: IndexVec<NodeId, Node>,
    pub variables: IndexVec<VarId, Variable>,
    pub scopes: IndexVec<ScopeId, Scope>,
    /// The program's outermost dimensions come first, in their order.
    pub dimensions: IndexVec<Dim, Dimension>,
    /// Whether an intensional demand can give `eod` though none of its arguments is.
    pub intension_may_end: bool,
    pub lookaheads: Vec<Lookahead>,
}

pub struct Node {
    pub kind: Kind,
    pub span: Span,
    pub scope: ScopeId,
}

#[derive(Clone)]
pub enum Kind {
    Literal(Value),
    Read(VarId),
    /// The body of a scope's parameter: whichever argument its activation was called with.
    Parameter(usize),
    Apply(Primitive, Vec<NodeId>),
    Record(Arc<[Arc<str>]>, Vec<NodeId>),
    /// `or` where `true` is decisive, `and` where `false` is.
    Logic {
        decisive: bool,
        left: NodeId,
        right: NodeId,
    },
    If {
        condition: NodeId,
        then: NodeId,
        otherwise: NodeId,
    },
    Tag(Dim),
    At {
        body: NodeId,
        dim: Dim,
        tag: NodeId,
    },
    Search {
        dim: Dim,
        condition: NodeId,
    },
    /// The array of `body` at tags 0 to `count` − 1.
    Gather {
        dim: Dim,
        count: NodeId,
        body: NodeId,
    },
    Native(Arc<Native>, Vec<NodeId>),
    Call(Box<Call>),
    /// Always the whole body of a variable, whose cells remember the results.
    Procedure {
        procedure: ProcedureId,
        arguments: Vec<NodeId>,
        /// The dimensions whose every context gets a call of its own. `None` if it is immutable.
        in_scope: Option<Dims>,
    },
}

#[derive(Clone)]
pub struct Call {
    pub callee: ScopeId,
    /// The caller's dimension for each of [`Scope::dims`].
    pub dims: Vec<Dim>,
    pub arguments: Vec<NodeId>,
    pub in_scope: Dims,
}

/// What messages call a variable or function.
#[derive(Clone, Debug)]
pub struct Name {
    pub text: Arc<str>,
    pub span: Span,
    pub generated: bool,
}

pub struct Variable {
    pub name: Name,
    pub scope: ScopeId,
    pub body: NodeId,
    /// If not, its body is evaluated in place wherever it is read.
    pub cached: bool,
}

pub struct Scope {
    pub name: Name,
    /// The scope that defines the function. The root is its own parent.
    pub parent: ScopeId,
    /// Its dimension parameters. None ever stands for a dimension that it can also see by name.
    pub dims: Vec<Dim>,
    pub parameters: Vec<VarId>,
    pub body: NodeId,
    pub calls: Vec<NodeId>,
}

pub struct Dimension {
    pub label: Label,
    pub scope: ScopeId,
}

impl Kind {
    pub fn children(&self) -> SmallVec<[NodeId; 4]> {
        match self {
            Self::Literal(_) | Self::Read(_) | Self::Parameter(_) | Self::Tag(_) => smallvec![],
            Self::Apply(_, all)
            | Self::Record(_, all)
            | Self::Native(_, all)
            | Self::Procedure { arguments: all, .. } => all[..].into(),
            Self::Call(call) => call.arguments[..].into(),
            Self::Logic { left, right, .. } => smallvec![*left, *right],
            Self::If { condition, then, otherwise } => smallvec![*condition, *then, *otherwise],
            Self::At { body, tag: first, .. } | Self::Gather { body, count: first, .. } => {
                smallvec![*first, *body]
            }
            Self::Search { condition, .. } => smallvec![*condition],
        }
    }
}

impl Plan {
    pub fn kind(&self, node: NodeId) -> &Kind {
        &self.nodes[node].kind
    }

    /// The program's value.
    pub fn result(&self) -> NodeId {
        self.scopes[ROOT].body
    }

    /// Every call of a scope, with its node.
    pub fn calls(&self) -> impl Iterator<Item = (NodeId, &Call)> {
        self.scopes.iter().flat_map(|scope| &scope.calls).map(|&node| (node, self.call(node)))
    }

    /// The call at a node that [`Scope::calls`] lists.
    pub fn call(&self, node: NodeId) -> &Call {
        match self.kind(node) {
            Kind::Call(call) => call,
            _ => unreachable!("a scope lists only calls"),
        }
    }

    pub fn is_read(&self, variable: VarId) -> bool {
        self.nodes.iter().any(|node| matches!(node.kind, Kind::Read(read) if read == variable))
    }

    /// Gives a node another kind, and returns a new node with its old one.
    pub fn displace(&mut self, node: NodeId, kind: Kind) -> NodeId {
        let (Node { span, scope, .. }, moved) = (&self.nodes[node], self.nodes.next_idx());
        let (span, scope, kind) =
            (*span, *scope, std::mem::replace(&mut self.nodes[node].kind, kind));
        if let Kind::Call(call) = &kind {
            self.scopes[call.callee]
                .calls
                .iter_mut()
                .filter(|call| **call == node)
                .for_each(|call| *call = moved);
        }
        self.nodes.push(Node { kind, span, scope })
    }

    /// `scope`, then the scopes around it, out to the root.
    pub fn ancestry(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&inner| {
            (inner != ROOT).then(|| self.scopes[inner].parent)
        })
    }

    /// Whether code in `scope` can name `dim`.
    pub fn sees(&self, scope: ScopeId, dim: Dim) -> bool {
        self.ancestry(scope).any(|outer| outer == self.dimensions[dim].scope)
    }

    /// What the caller calls a dimension of the callee, unless it is local to the callee.
    pub fn outside(&self, call: &Call, dim: Dim) -> Option<Dim> {
        match self.scopes[call.callee].dims.iter().position(|&parameter| parameter == dim) {
            Some(index) => Some(call.dims[index]),
            None => (self.dimensions[dim].scope != call.callee).then_some(dim),
        }
    }

    pub fn integer(&self, node: NodeId) -> Option<i64> {
        match self.kind(node) {
            Kind::Literal(Value::Int(int)) => Some(*int),
            _ => None,
        }
    }

    /// `d` if `node` is `#.d`.
    pub fn tag(&self, node: NodeId) -> Option<Dim> {
        match self.kind(node) {
            Kind::Tag(dim) => Some(*dim),
            _ => None,
        }
    }

    /// `k` if `tag` is `#.dim + k`.
    pub fn shift(&self, dim: Dim, tag: NodeId) -> Option<i64> {
        let is_tag = |node| self.tag(node) == Some(dim);
        let by = match self.kind(tag) {
            Kind::Apply(Primitive::Add, both) if is_tag(both[0]) => self.integer(both[1])?,
            Kind::Apply(Primitive::Subtract, both) if is_tag(both[0]) => {
                self.integer(both[1])?.checked_neg()?
            }
            _ => return None,
        };
        (-MAX_SHIFT..MAX_SHIFT).contains(&by).then_some(by)
    }
}

/// Runs one level of a recursion over the program's text, on the heap once the stack runs low.
pub fn deeper<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 4 << 20, level)
}
