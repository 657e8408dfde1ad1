//! The core language, GIPL, with every name resolved. It is all that the engine sees.
//!
//! Stream operators such as `fby` are gone from it: each is written with `#` and `@`.

mod dataflow;
mod display;
mod names;
mod primitive;
mod tag_set;

use std::collections::BTreeMap;
use std::ops::Index;
use std::sync::Arc;

use dmf_core::unit::Prototype;
use dmf_core::value::Span;
use dmf_core::{Language, Unit, Value};

pub use primitive::Primitive;
pub use tag_set::TagSet;

use crate::Dialect;

/// A checked program. Its expressions form a tree: none is the child of two others.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// Indexed by [`ExprId`].
    pub expressions: Vec<Expr>,
    /// Indexed by [`DefinitionId`].
    pub definitions: Vec<Definition>,
    /// The names of the dimensions, indexed by [`DimensionId`].
    pub dimensions: Vec<String>,
    /// The dimensions that declare their tags. In the core, the tag of such a dimension is a
    /// *position* in its set, and so is that of a parameter which stands for it.
    pub tag_sets: BTreeMap<DimensionId, Arc<TagSet>>,
    /// The names of the streams that whoever runs the program must supply.
    pub inputs: Vec<String>,
    /// The syntax that it was written in.
    pub dialect: Dialect,
    /// Indexed by [`ProcedureId`].
    pub procedures: Vec<Procedure>,
    /// The prototypes that give types, each with the unit of its procedure.
    pub prototypes: Vec<(Unit, Prototype)>,
    /// The text in other languages, in source order.
    pub segments: Vec<Segment>,
    /// `time`, then the dimensions of the outermost `where`. Whoever runs the program gives their
    /// tags, so no [`ExprKind::Where`] lists them.
    pub outermost: Vec<DimensionId>,
    /// The program's value.
    pub result: ExprId,
}

macro_rules! ids {
    ($($(#[$doc:meta])* $id:ident: $table:ident[$item:ty];)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $id(pub u32);

        impl Index<$id> for Program {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$table[id.0 as usize]
            }
        }
    )*};
}

ids! {
    /// An expression of a [`Program`].
    ExprId: expressions[Expr];
    /// A variable, function or parameter of a [`Program`].
    DefinitionId: definitions[Definition];
    /// A declared dimension or a dimension parameter of a [`Program`].
    DimensionId: dimensions[String];
    /// A procedure of a [`Program`].
    ProcedureId: procedures[Procedure];
}

impl DimensionId {
    /// The dimension that always exists.
    pub const TIME: Self = Self(0);
}

/// An expression, and the source that an error in it points to.
#[derive(Clone, Debug)]
pub struct Expr {
    /// What it is.
    pub kind: ExprKind,
    /// Where it came from.
    pub span: Span,
}

/// The forms of the core.
#[derive(Clone, Debug)]
pub enum ExprKind {
    /// A constant.
    Literal(Value),
    /// A variable or parameter.
    Variable(DefinitionId),
    /// A pointwise operator. Every operand is evaluated, left to right.
    Apply(Primitive, Vec<ExprId>),
    /// A record literal. It is strict like an operator.
    Record(Vec<(Arc<str>, ExprId)>),
    /// The right side is evaluated unless the left is `false`.
    And(ExprId, ExprId),
    /// The right side is evaluated unless the left is `true`.
    Or(ExprId, ExprId),
    /// A condition that is `eod` or an error is the result.
    If {
        /// A boolean.
        condition: ExprId,
        /// The value where it is true.
        then: ExprId,
        /// The value where it is false.
        otherwise: ExprId,
    },
    /// `#.d`.
    Tag(DimensionId),
    /// `body @.d tag`. A tag that is `eod` or an error is the result.
    At {
        /// What to evaluate.
        body: ExprId,
        /// The dimension to change.
        dimension: DimensionId,
        /// Its new tag, evaluated in the unchanged context.
        tag: ExprId,
    },
    /// `U where U = if condition then #.d else next.d U fi; end`: the first tag from here on at
    /// which the condition holds. It has a form of its own so that it can run as a loop.
    Search {
        /// The dimension to move along.
        dimension: DimensionId,
        /// A boolean.
        condition: ExprId,
    },
    /// The array of `body` at tags 0 to `count` − 1. It is strict like an operator.
    Gather {
        /// The dimension to move along.
        dimension: DimensionId,
        /// An integer, evaluated in the unchanged context.
        count: ExprId,
        /// An element.
        body: ExprId,
    },
    /// `[d: 1, e: 2]`, or with a range the set of such contexts. It is strict like an operator.
    Context(Vec<Pair>),
    /// `{d, e}`.
    Dimensions(Vec<DimensionId>),
    /// `body @ context`, or for a set of contexts the array of such values. A name in a computed
    /// context means a dimension around this expression, or around a call that leads to it.
    In {
        /// What to evaluate.
        body: ExprId,
        /// Evaluated in the unchanged context. Of a literal, the first tag that fails is the result.
        context: ExprId,
    },
    /// The tag at a dimension's position. Without a tag set it is [`Self::Tag`].
    DeclaredTag(DimensionId),
    /// The position of a tag in a dimension's tag set. Without one it is the tag.
    Position {
        /// Whose tag set.
        dimension: DimensionId,
        /// One outside the set is an error.
        tag: ExprId,
    },
    /// `eod` past either end of a dimension's tag set, and otherwise `body`.
    Within {
        /// Whose tag set.
        dimension: DimensionId,
        /// The value inside it.
        body: ExprId,
    },
    /// The element of an input at a dimension's tag.
    Input {
        /// A place in [`Program::inputs`].
        input: usize,
        /// The dimension that it runs along.
        dimension: DimensionId,
    },
    /// A call of a function, with as many dimensions and arguments as it takes.
    Call {
        /// A [`DefinitionKind::Function`].
        function: DefinitionId,
        /// What its dimension parameters stand for.
        dimensions: Vec<DimensionId>,
        /// Streams, passed by name.
        arguments: Vec<ExprId>,
    },
    /// A call of a procedure. It is strict like an operator.
    Procedure(ProcedureId, Vec<ExprId>),
    /// `body where … end`.
    Where {
        /// The subject.
        body: ExprId,
        /// Declared here. Their tags are 0 on entry.
        dimensions: Vec<DimensionId>,
        /// Each variable and function of a program is listed by exactly one `where`.
        definitions: Vec<DefinitionId>,
    },
}

impl ExprKind {
    /// The expressions directly below it, without the definitions of a `where`.
    pub fn operands(&self) -> Vec<ExprId> {
        match self {
            Self::Literal(_)
            | Self::Variable(_)
            | Self::Tag(_)
            | Self::DeclaredTag(_)
            | Self::Dimensions(_)
            | Self::Input { .. } => vec![],
            Self::Apply(_, all) | Self::Procedure(_, all) | Self::Call { arguments: all, .. } => {
                all.clone()
            }
            Self::Record(fields) => fields.iter().map(|(_, field)| *field).collect(),
            Self::Context(pairs) => pairs.iter().flat_map(Pair::operands).collect(),
            Self::And(left, right) | Self::Or(left, right) => vec![*left, *right],
            Self::If { condition, then, otherwise } => vec![*condition, *then, *otherwise],
            Self::At { body, tag: other, .. }
            | Self::Gather { body, count: other, .. }
            | Self::In { body, context: other } => vec![*body, *other],
            Self::Search { condition: only, .. }
            | Self::Position { tag: only, .. }
            | Self::Within { body: only, .. }
            | Self::Where { body: only, .. } => vec![*only],
        }
    }
}

/// `d: tag` or `d: tag to last`, in a context literal. These are tags, never positions.
#[derive(Clone, Debug)]
pub struct Pair {
    /// The dimension.
    pub dimension: DimensionId,
    /// Its tag, or the first of a range.
    pub tag: ExprId,
    /// The last tag of a range.
    pub last: Option<ExprId>,
}

impl Pair {
    /// Its one or two expressions.
    pub fn operands(&self) -> impl Iterator<Item = ExprId> {
        std::iter::once(self.tag).chain(self.last)
    }
}

/// Something that has a name in a `where` or a parameter list.
#[derive(Clone, Debug)]
pub struct Definition {
    /// As written, or for a generated one the operator that it serves, such as `wvr`.
    pub name: String,
    /// The name, or the operator.
    pub span: Span,
    /// Whether the compiler generated it. Messages prefer the names that users wrote.
    pub generated: bool,
    /// What it is.
    pub kind: DefinitionKind,
}

/// The kinds of [`Definition`].
#[derive(Clone, Debug)]
pub enum DefinitionKind {
    /// `x = E;`
    Variable(ExprId),
    /// `f[d, e](a, b) = E;`
    Function {
        /// Its dimension parameters.
        dimensions: Vec<DimensionId>,
        /// Each a [`DefinitionKind::Parameter`].
        parameters: Vec<DefinitionId>,
        /// Its value.
        body: ExprId,
    },
    /// A function's parameter.
    Parameter,
}

/// A procedure that the program can call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Procedure {
    /// Its name, as [`dmf_core::Procedure`] has it.
    pub name: String,
    /// Where it is written, or `None` for one built into workers.
    pub unit: Option<Unit>,
    /// Whether it runs once for each distinct argument list.
    pub immutable: bool,
    /// The names of its last arguments, sorted.
    pub keywords: Vec<String>,
    /// What its prototype asks for its calls.
    pub options: dmf_core::CallOptions,
}

/// A run of text in another language.
#[derive(Clone, Debug)]
pub struct Segment {
    /// Its language.
    pub language: Language,
    /// The line of the source, counted from 1, on which `text` starts.
    pub first_line: u32,
    /// Everything between its tag line and the next.
    pub text: String,
}
