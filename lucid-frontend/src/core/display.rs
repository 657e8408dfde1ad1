//! Prints a core program as source text that compiles to the same meaning.
//!
//! Inputs, positions in tag sets, pLucid's operators and the members of objects have no such text.
//! They print as calls. Prototypes print only as `immutable` names.

use std::fmt::{Display, Formatter, Result};

use dmf_core::Value;

use super::names::Names;
use super::{DefinitionId, DefinitionKind, DimensionId, ExprId, ExprKind, Primitive, Program};
use crate::with_stack;

/// Deeper clauses are not indented further, or the text would grow with the square of their depth.
const DEEPEST_INDENT: usize = 20;

impl Display for Program {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        write_segments(self, out)?;
        let mut printer = Printer { program: self, names: &Names::of(self), out, depth: 0 };
        let declared = &self.outermost[1..];
        match &self[self.result].kind {
            ExprKind::Where { body, definitions, .. } => {
                printer.clause(*body, declared, definitions)
            }
            _ => printer.expression(self.result, Level::Where),
        }
    }
}

fn write_segments(program: &Program, out: &mut Formatter<'_>) -> Result {
    let immutable = program.procedures.iter().filter(|procedure| procedure.immutable);
    let immutable: Vec<_> = immutable.map(|procedure| procedure.name.as_str()).collect();
    if !immutable.is_empty() {
        writeln!(out, "#funcdecl\nimmutable {};", immutable.join(", "))?;
    }
    for segment in &program.segments {
        let line_end = if segment.text.ends_with('\n') { "" } else { "\n" };
        write!(
            out,
            "#{}\n{}{line_end}",
            segment.language.to_string().to_uppercase(),
            segment.text
        )?;
    }
    if !immutable.is_empty() || !program.segments.is_empty() {
        out.write_str("#GIPL\n")?;
    }
    Ok(())
}

/// How tightly a printed form holds together, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Where,
    Or,
    And,
    Not,
    Comparison,
    At,
    Sum,
    Product,
    Sign,
    Power,
    In,
    Calculus,
    Operand,
}

/// For an infix operator: its level, and the loosest that its left and right operands may have.
fn infix(primitive: Primitive) -> Option<[Level; 3]> {
    use Primitive::*;
    Some(match primitive {
        Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual => {
            [Level::Comparison, Level::Sum, Level::Sum]
        }
        Add | Subtract => [Level::Sum, Level::Sum, Level::Product],
        Multiply | Divide | Remainder => [Level::Product, Level::Product, Level::Sign],
        Power => [Level::Power, Level::Operand, Level::Power],
        _ if Primitive::CALCULUS.contains(&primitive) => {
            [Level::Calculus, Level::Calculus, Level::Operand]
        }
        _ => return None,
    })
}

fn level(kind: &ExprKind) -> Level {
    match kind {
        ExprKind::Where { .. } | ExprKind::Search { .. } => Level::Where,
        ExprKind::Or(..) => Level::Or,
        ExprKind::And(..) => Level::And,
        ExprKind::At { .. } => Level::At,
        ExprKind::In { .. } => Level::In,
        ExprKind::Apply(Primitive::Not, _) => Level::Not,
        ExprKind::Apply(Primitive::Negate | Primitive::IsEod | Primitive::IsError, _) => {
            Level::Sign
        }
        ExprKind::Apply(primitive, _) => infix(*primitive).map_or(Level::Operand, |[own, ..]| own),
        ExprKind::Literal(number @ (Value::Int(_) | Value::Big(_) | Value::Float(_)))
            if number.to_string().starts_with('-') =>
        {
            Level::Sign
        }
        _ => Level::Operand,
    }
}

struct Printer<'p, 'f> {
    program: &'p Program,
    names: &'p Names,
    out: &'p mut Formatter<'f>,
    depth: usize,
}

impl<'p> Printer<'p, '_> {
    /// Prints an expression, in brackets if it is looser than `loosest`.
    fn expression(&mut self, id: ExprId, loosest: Level) -> Result {
        let kind = &self.program[id].kind;
        if let ExprKind::Apply(Primitive::Whole, whole) = kind {
            return self.expression(whole[0], loosest);
        }
        let (open, close) = if level(kind) < loosest { ("(", ")") } else { ("", "") };
        self.out.write_str(open)?;
        with_stack(|| self.form(kind))?;
        self.out.write_str(close)
    }

    fn after(&mut self, text: &str, id: ExprId, loosest: Level) -> Result {
        self.out.write_str(text)?;
        self.expression(id, loosest)
    }

    fn form(&mut self, kind: &'p ExprKind) -> Result {
        match kind {
            ExprKind::Literal(value) => write!(self.out, "{value}"),
            ExprKind::Variable(id) => self.out.write_str(self.name(*id)),
            ExprKind::Apply(primitive, operands) => self.apply(*primitive, operands),
            ExprKind::Record(fields) => self.list(["{", "}"], fields, |this, (name, value)| {
                this.after(&format!("{}: ", Value::Str(name.clone())), *value, Level::Or)
            }),
            ExprKind::And(left, right) => {
                self.expression(*left, Level::And)?;
                self.after(" and ", *right, Level::Not)
            }
            ExprKind::Or(left, right) => {
                self.expression(*left, Level::Or)?;
                self.after(" or ", *right, Level::And)
            }
            ExprKind::If { .. } => self.conditional(kind),
            ExprKind::Tag(dimension) => write!(self.out, "#.{}", self.dimension(*dimension)),
            ExprKind::At { body, dimension, tag } => {
                let is_chained = level(&self.program[*body].kind) == Level::At;
                self.expression(*body, if is_chained { Level::At } else { Level::Operand })?;
                self.after(&format!(" @.{} ", self.dimension(*dimension)), *tag, Level::Sign)
            }
            ExprKind::Search { dimension, condition } => {
                let (search, d) = (&self.names.search, self.dimension(*dimension));
                self.after(&format!("{search} where {search} = if "), *condition, Level::Or)?;
                write!(self.out, " then #.{d} else {search} @.{d} (#.{d} + 1) fi; end")
            }
            ExprKind::Gather { dimension, count, body } => {
                self.along("gather", *dimension, &[*body, *count])
            }
            ExprKind::Context(pairs) if pairs.is_empty() => self.out.write_str("[:]"),
            ExprKind::Context(pairs) => self.list(["[", "]"], pairs, |this, pair| {
                this.after(&format!("{}: ", this.dimension(pair.dimension)), pair.tag, Level::Or)?;
                pair.last.map_or(Ok(()), |last| this.after(" to ", last, Level::Or))
            }),
            ExprKind::Dimensions(dimensions) => self.dimensions(["{", "}"], dimensions),
            ExprKind::In { body, context } => {
                self.expression(*body, Level::In)?;
                self.after(" @ ", *context, Level::Calculus)
            }
            ExprKind::DeclaredTag(dimension) => self.along("tag", *dimension, &[]),
            ExprKind::Position { dimension, tag } => self.along("position", *dimension, &[*tag]),
            ExprKind::Within { dimension, body } => self.along("within", *dimension, &[*body]),
            ExprKind::Input { input, dimension } => {
                write!(
                    self.out,
                    "input.{}({:?})",
                    self.dimension(*dimension),
                    self.program.inputs[*input]
                )
            }
            ExprKind::Call { function, dimensions, arguments } => {
                self.function(*function, dimensions)?;
                self.operands(["(", ")"], arguments)
            }
            ExprKind::Procedure(id, arguments) => {
                let name = &self.program[*id].name;
                self.out.write_str(name.strip_suffix("()").unwrap_or(name))?;
                if let keywords @ [_, ..] = &self.program[*id].keywords[..] {
                    write!(self.out, "<{}>", keywords.join(", "))?;
                }
                self.operands(["(", ")"], arguments)
            }
            ExprKind::Where { body, dimensions, definitions } => {
                self.clause(*body, dimensions, definitions)
            }
        }
    }

    fn along(&mut self, name: &str, dimension: DimensionId, operands: &[ExprId]) -> Result {
        write!(self.out, "{name}.{}", self.dimension(dimension))?;
        self.operands(["(", ")"], operands)
    }

    fn apply(&mut self, primitive: Primitive, operands: &[ExprId]) -> Result {
        if let Some([_, left, right]) = infix(primitive) {
            self.expression(operands[0], left)?;
            return self.after(&format!(" {} ", primitive.name()), operands[1], right);
        }
        match primitive {
            Primitive::Not => self.after("not ", operands[0], Level::Sign),
            Primitive::Negate => self.after("-", operands[0], Level::Operand),
            Primitive::Array => self.operands(["[", "]"], operands),
            Primitive::Set => self.operands(["{", "}"], operands),
            Primitive::Index => {
                self.expression(operands[0], Level::Operand)?;
                self.operands(["[", "]"], &operands[1..])
            }
            _ => {
                self.out.write_str(primitive.name())?;
                self.operands(["(", ")"], operands)
            }
        }
    }

    fn conditional(&mut self, mut kind: &'p ExprKind) -> Result {
        let mut keyword = "if ";
        while let ExprKind::If { condition, then, otherwise } = kind {
            self.after(keyword, *condition, Level::Or)?;
            self.after(" then ", *then, Level::Or)?;
            (keyword, kind) = (" elseif ", &self.program[*otherwise].kind);
            if !matches!(kind, ExprKind::If { .. }) {
                self.after(" else ", *otherwise, Level::Or)?;
            }
        }
        self.out.write_str(" fi")
    }

    fn clause(
        &mut self,
        body: ExprId,
        dimensions: &[DimensionId],
        definitions: &[DefinitionId],
    ) -> Result {
        self.expression(body, Level::Or)?;
        self.line("where")?;
        self.depth += 1;
        let tag_sets = &self.program.tag_sets;
        for run in
            dimensions.chunk_by(|a, b| !tag_sets.contains_key(a) && !tag_sets.contains_key(b))
        {
            let tags = tag_sets.get(&run[0]).map(|tags| format!(" : {tags}")).unwrap_or_default();
            self.line("dimension ")?;
            self.dimensions(["", &format!("{tags};")], run)?;
        }
        for &id in definitions {
            self.line("")?;
            self.definition(id)?;
        }
        self.depth -= 1;
        self.line("end")
    }

    fn definition(&mut self, id: DefinitionId) -> Result {
        let body = match &self.program[id].kind {
            DefinitionKind::Variable(body) => {
                self.out.write_str(self.name(id))?;
                body
            }
            DefinitionKind::Function { dimensions, parameters, body } => {
                self.function(id, dimensions)?;
                self.list(["(", ")"], parameters, |this, &id| this.out.write_str(this.name(id)))?;
                body
            }
            DefinitionKind::Parameter => unreachable!("no `where` lists a parameter"),
        };
        self.after(" = ", *body, Level::Where)?;
        self.out.write_str(";")
    }

    fn function(&mut self, id: DefinitionId, dimensions: &[DimensionId]) -> Result {
        self.out.write_str(self.name(id))?;
        if dimensions.is_empty() { Ok(()) } else { self.dimensions(["[", "]"], dimensions) }
    }

    fn dimensions(&mut self, brackets: [&str; 2], dimensions: &[DimensionId]) -> Result {
        self.list(brackets, dimensions, |this, &id| this.out.write_str(this.dimension(id)))
    }

    fn operands(&mut self, brackets: [&str; 2], operands: &[ExprId]) -> Result {
        self.list(brackets, operands, |this, &operand| this.expression(operand, Level::Or))
    }

    fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        items: &[T],
        mut print: impl FnMut(&mut Self, &T) -> Result,
    ) -> Result {
        self.out.write_str(open)?;
        for (index, item) in items.iter().enumerate() {
            self.out.write_str(if index == 0 { "" } else { ", " })?;
            print(self, item)?;
        }
        self.out.write_str(close)
    }

    fn line(&mut self, text: &str) -> Result {
        write!(self.out, "\n{:indent$}{text}", "", indent = 2 * self.depth.min(DEEPEST_INDENT))
    }

    fn name(&self, id: DefinitionId) -> &'p str {
        &self.names.definitions[id.0 as usize]
    }

    fn dimension(&self, id: DimensionId) -> &'p str {
        &self.names.dimensions[id.0 as usize]
    }
}
