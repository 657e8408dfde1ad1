//! A program as it was written, with names not yet resolved.
//!
//! Nodes live in one vector and a run of operators is one node, so the depth of a tree follows the
//! nesting of its source and not its length.

use std::fmt;
use std::ops::Index;
use std::sync::Arc;

use dmf_core::Value;
use dmf_core::value::Span;

use crate::core::Primitive;
use crate::spelling::excerpt;

pub(crate) struct Tree<'a> {
    pub nodes: Nodes<'a>,
    pub root: NodeId,
}

#[derive(Default)]
pub(crate) struct Nodes<'a>(Vec<Node<'a>>);

#[derive(Clone, Copy)]
pub(crate) struct NodeId(u32);

impl<'a> Nodes<'a> {
    pub fn add(&mut self, kind: NodeKind<'a>, span: Span) -> NodeId {
        self.0.push(Node { kind, span });
        NodeId(self.0.len() as u32 - 1)
    }

    /// The node inside any number of brackets.
    pub fn unbracketed(&self, mut id: NodeId) -> &Node<'a> {
        while let NodeKind::Brackets(inner) = self[id].kind {
            id = inner;
        }
        &self[id]
    }
}

impl<'a> Index<NodeId> for Nodes<'a> {
    type Output = Node<'a>;

    fn index(&self, id: NodeId) -> &Node<'a> {
        &self.0[id.0 as usize]
    }
}

pub(crate) struct Node<'a> {
    pub kind: NodeKind<'a>,
    pub span: Span,
}

pub(crate) enum NodeKind<'a> {
    /// In place of text whose fault has been reported.
    Invalid,
    Literal(Value),
    Name(Name<'a>),
    Tag(Name<'a>),
    Brackets(NodeId),
    Array(Vec<NodeId>),
    Record(Vec<(Arc<str>, NodeId)>),
    Prefix(Operation<'a, Prefix>),
    /// An operand, then operators of one level, each with its right operand.
    Chain(NodeId, Vec<Operation<'a, Infix>>),
    /// Each condition with its value, then the value after `else`.
    If(Vec<(NodeId, NodeId)>, NodeId),
    Call(Box<Call<'a>>),
    Where(NodeId, Box<Clause<'a>>),
}

/// It prints in backquotes, ready for a message.
#[derive(Clone, Copy)]
pub(crate) struct Name<'a> {
    pub text: &'a str,
    pub span: Span,
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "`{}`", excerpt(self.text))
    }
}

/// An operator and the operand on its right.
#[derive(Clone, Copy)]
pub(crate) struct Operation<'a, O> {
    pub operator: O,
    pub dimension: Option<Name<'a>>,
    /// The operator with its dimension. For an index it covers both brackets.
    pub span: Span,
    pub operand: NodeId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Prefix {
    Pointwise(Primitive),
    Plus,
    First,
    Next,
    Prev,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Infix {
    Pointwise(Primitive),
    And,
    Or,
    At,
    Fby,
    Wvr,
    Asa,
    Upon,
}

impl Infix {
    pub fn groups_right(self) -> bool {
        matches!(self, Self::Fby | Self::Pointwise(Primitive::Power))
    }
}

pub(crate) struct Call<'a> {
    pub name: Name<'a>,
    pub dimensions: Vec<Name<'a>>,
    pub arguments: Vec<NodeId>,
}

/// What stands between `where` and `end`.
#[derive(Default)]
pub(crate) struct Clause<'a> {
    pub dimensions: Vec<Name<'a>>,
    pub definitions: Vec<Definition<'a>>,
}

pub(crate) struct Definition<'a> {
    pub name: Name<'a>,
    /// A variable has none.
    pub parameters: Option<Parameters<'a>>,
    pub body: NodeId,
}

pub(crate) struct Parameters<'a> {
    pub dimensions: Vec<Name<'a>>,
    pub streams: Vec<Name<'a>>,
}

/// What a `#funcdecl` segment says of one procedure.
pub(crate) struct Prototype<'a> {
    pub name: Name<'a>,
    pub immutable: bool,
    /// How many, unless only the name is given.
    pub parameters: Option<usize>,
}
