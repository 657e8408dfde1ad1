//! How the tags at which a variable is read depend on the tags of its reader, and the reverse.

use lucid_frontend::core::Primitive;
use smallvec::SmallVec;

use crate::machine::Interpreter;
use crate::plan::{Dim, NodeId, NodeKind, Plan};
use crate::warehouse::Word;
use crate::warehouse::tags::is_shiftable;

/// How many variables deep the expression of a tag is followed.
const MAX_DEPTH: usize = 16;

/// The tag `#.dim / divisor % modulus + offset`, where `#.dim` is the reader's. A set of contexts,
/// such as `[x: 1 to 9, y: 1 to 9]`, gives each of its dimensions one such digit of an index.
#[derive(Clone, Copy)]
pub struct TagForm {
    dim: Dim,
    divisor: i64,
    modulus: Option<i64>,
    offset: i64,
    /// Whether it is the reader's tag itself, which may then be of any kind.
    is_unmoved: bool,
}

/// The dimensions that an `@` has moved, each with its form if that is known. The last one counts.
#[derive(Clone, Default)]
pub struct TagForms(SmallVec<[(Dim, Option<TagForm>); 2]>);

impl TagForms {
    pub fn get(&self, dim: Dim) -> Option<TagForm> {
        let unmoved = TagForm { dim, divisor: 1, modulus: None, offset: 0, is_unmoved: true };
        self.0.iter().rfind(|(moved, _)| *moved == dim).map_or(Some(unmoved), |(_, form)| *form)
    }

    pub fn with(&self, dim: Dim, form: Option<TagForm>) -> Self {
        Self(self.0.iter().copied().filter(|it| it.0 != dim).chain([(dim, form)]).collect())
    }

    /// The form of the value of a node that is evaluated at these tags.
    pub fn of(&self, node: NodeId, plan: &Plan, interpreter: &Interpreter) -> Option<TagForm> {
        self.follow(node, plan, interpreter, MAX_DEPTH)
    }

    fn follow(
        &self,
        node: NodeId,
        plan: &Plan,
        interpreter: &Interpreter,
        depth: usize,
    ) -> Option<TagForm> {
        let inner = |node| self.follow(node, plan, interpreter, depth.checked_sub(1)?);
        let (primitive, both) = match plan.kind(node) {
            NodeKind::Tag(dim) => return self.get(*dim),
            NodeKind::Read(variable) => return inner(plan.variables[*variable].body),
            NodeKind::Apply(primitive, both) if both.len() == 2 => (*primitive, both),
            _ => return None,
        };
        let by = constant(both[1], plan, interpreter, MAX_DEPTH)?;
        let form = TagForm { is_unmoved: false, ..inner(both[0])? };
        let is_bare = by > 0 && form.offset == 0 && form.modulus.is_none();
        Some(match primitive {
            Primitive::Add => TagForm { offset: form.offset.checked_add(by)?, ..form },
            Primitive::Subtract => TagForm { offset: form.offset.checked_sub(by)?, ..form },
            Primitive::Divide if is_bare => {
                TagForm { divisor: form.divisor.checked_mul(by)?, ..form }
            }
            Primitive::Remainder if is_bare => TagForm { modulus: Some(by), ..form },
            _ => return None,
        })
    }
}

/// The integer that a node has in every context, if that is known.
fn constant(node: NodeId, plan: &Plan, interpreter: &Interpreter, depth: usize) -> Option<i64> {
    let NodeKind::Read(id) = *plan.kind(node) else { return plan.integer(node) };
    let (variable, table) = (&plan.variables[id], &interpreter.code.variables[id].table);
    match interpreter.warehouse.slots[table.slot as usize] {
        Word::Int(value) if variable.cached && table.key.is_empty() => Some(value),
        _ => constant(variable.body, plan, interpreter, depth.checked_sub(1)?),
    }
}

/// The only tag in `dim` that a reader can have, given the form of each tag that it has read at.
pub fn reader_tag(dim: Dim, read: impl Iterator<Item = (Option<TagForm>, i64)>) -> Option<i64> {
    let of_dim = read.filter_map(|(form, tag)| Some((form.filter(|it| it.dim == dim)?, tag)));
    let mut digits: SmallVec<[(TagForm, i64); 2]> = of_dim.collect();
    digits.sort_by_key(|(form, _)| {
        (!form.is_unmoved, form.divisor, form.modulus.unwrap_or(i64::MAX))
    });
    let (mut sum, mut divisor) = (0_i64, 1);
    for (form, tag) in digits {
        if form.is_unmoved {
            return Some(tag);
        }
        if form.divisor != divisor || !is_shiftable(tag) {
            return None;
        }
        sum = sum.checked_add(tag.checked_sub(form.offset)?.checked_mul(divisor)?)?;
        let Some(modulus) = form.modulus else { return is_shiftable(sum).then_some(sum) };
        divisor = divisor.checked_mul(modulus)?;
    }
    None
}
