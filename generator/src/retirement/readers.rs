//! Frees a large result as soon as every cell that can read it has its own value.
//!
//! The ranges of tags in `reach` retire a table only from its start, and only along the first
//! dimension of its key. This proof is about one cell, so it also works behind a slow row, in a
//! table with several dimensions, and under `@ [i: 1 to 100]`. It needs each read of the variable to
//! be such that the context of the cell that is read tells the context of the reader.

use dmf_core::Value;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::reach::body_of;
use super::tag_form::{TagForms, reader_tag};
use crate::machine::{Interpreter, Tasks};
use crate::plan::{Dim, NodeId, NodeKind, Plan, ROOT, VarId, grow_stack};
use crate::rows::RowQueue;
use crate::warehouse::{Context, Word};

/// How many empty cells one proof may look at.
const MAX_VISITS: usize = 32;

/// The tags of a cell, in the order of its table's key, or of a row in the order of the axes.
type CellKey = SmallVec<[i64; 4]>;

/// One read of a variable: the variable in whose body it is, and the tags at which it reads.
type Read = (VarId, TagForms);

pub struct Readers<'a> {
    plan: &'a Plan,
    interpreter: &'a Interpreter<'a>,
    rows: &'a RowQueue,
    axes: &'a [Dim],
    reads: FxHashMap<VarId, Vec<Read>>,
    /// The variables that a function or one of its arguments reads, which it may do at any time.
    escaped: FxHashSet<VarId>,
    unfinished_rows: FxHashSet<CellKey>,
}

/// Empties the root's cells whose values have at least `least_bytes` and cannot be read again.
pub fn free_read_values(
    plan: &Plan,
    interpreter: &mut Interpreter,
    tasks: &Tasks,
    (rows, axes): (&RowQueue, &[Dim]),
    least_bytes: usize,
) {
    let code = interpreter.code;
    let mut cells = Vec::new();
    for (id, variable) in code.variables.iter_enumerated() {
        if variable.waits && variable.in_root && plan.variables.get(id).is_some_and(|it| it.cached)
        {
            let slot = interpreter.warehouse.slots[variable.table.slot as usize];
            let mut found = |key: &CellKey| cells.push((id, key.clone()));
            find_large(interpreter, slot, &mut CellKey::new(), least_bytes, &mut found);
        }
    }
    if cells.is_empty() {
        return;
    }
    let readers = Readers::new(plan, interpreter, tasks, rows, axes);
    cells.retain(|(id, key)| readers.are_done(*id, key, &mut { MAX_VISITS }));
    let mut context: Context = interpreter.context.clone();
    for (id, key) in cells {
        let table = &code.variables[id].table;
        table.key.iter().zip(key).for_each(|(level, tag)| context[level.dim] = tag);
        // The cell must still count as filled, for this proof and for the other.
        *interpreter.warehouse.cell(table, 0, &context) = Word::False;
    }
}

fn find_large(
    interpreter: &Interpreter,
    word: Word,
    key: &mut CellKey,
    least_bytes: usize,
    found: &mut impl FnMut(&CellKey),
) {
    if let Some(map) = interpreter.warehouse.map_of(word) {
        for (tag, inner) in map.cells() {
            key.push(tag);
            find_large(interpreter, inner, key, least_bytes, found);
            key.pop();
        }
    } else if word.is_value() && interpreter.heap.boxed(word).map_or(0, Value::size) >= least_bytes
    {
        found(key);
    }
}

impl<'a> Readers<'a> {
    fn new(
        plan: &'a Plan,
        interpreter: &'a Interpreter,
        tasks: &Tasks,
        rows: &'a RowQueue,
        axes: &'a [Dim],
    ) -> Self {
        let code = interpreter.code;
        let unfinished_rows = tasks.root_cells().filter(|cell| cell.variable == code.result());
        let unfinished_rows = unfinished_rows.map(|cell| {
            let tag = |axis: &Dim| cell.context(code).find(|(dim, _)| dim == axis).map(|it| it.1);
            axes.iter().filter_map(tag).collect()
        });
        let (reads, escaped) = Default::default();
        let unfinished_rows = unfinished_rows.collect();
        let mut readers = Self { plan, interpreter, rows, axes, reads, escaped, unfinished_rows };
        for (id, variable) in code.variables.iter_enumerated() {
            if variable.waits
                && variable.in_root
                && plan.variables.get(id).is_none_or(|it| it.cached)
            {
                readers.find_reads(body_of(plan, id), Some(id), &TagForms::default());
            }
        }
        for node in plan.nodes.indices().filter(|&node| plan.nodes[node].scope != ROOT) {
            if let NodeKind::Read(_) = plan.kind(node) {
                readers.find_reads(node, None, &TagForms::default());
            }
        }
        // A filter looks at these itself, to learn whether it may test later tags.
        readers.escaped.extend(plan.lookaheads.iter().flat_map(|it| &it.constants));
        readers
    }

    /// Records the reads below a node. They escape if there is no `reader`.
    fn find_reads(&mut self, node: NodeId, reader: Option<VarId>, tags: &TagForms) {
        let plan = self.plan;
        grow_stack(|| match *plan.kind(node) {
            NodeKind::Read(id) if !self.interpreter.code.variables[id].waits => {}
            NodeKind::Read(id) if plan.variables[id].scope != ROOT => {}
            NodeKind::Read(id) if !plan.variables[id].cached => {
                self.find_reads(plan.variables[id].body, reader, tags)
            }
            NodeKind::Read(id) => match reader {
                Some(reader) => self.reads.entry(id).or_default().push((reader, tags.clone())),
                None => _ = self.escaped.insert(id),
            },
            NodeKind::At { body, dim, tag } => {
                self.find_reads(tag, reader, tags);
                self.find_reads(
                    body,
                    reader,
                    &tags.with(dim, tags.of(tag, plan, self.interpreter)),
                );
            }
            NodeKind::Gather { dim, count, body } => {
                self.find_reads(count, reader, tags);
                self.find_reads(body, reader, &tags.with(dim, None));
            }
            NodeKind::Search { dim, condition } => {
                self.find_reads(condition, reader, &tags.with(dim, None))
            }
            ref kind => {
                let reader = reader.filter(|_| !matches!(kind, NodeKind::Call(_)));
                kind.children().into_iter().for_each(|child| self.find_reads(child, reader, tags));
            }
        })
    }

    fn key_dims(&self, id: VarId) -> SmallVec<[Dim; 4]> {
        let code = self.interpreter.code;
        let key = code.variables[id].table.key.iter().map(|level| level.dim);
        if id == code.result() { self.axes.into() } else { key.collect() }
    }

    /// Whether no cell or row will read this cell again.
    fn are_done(&self, id: VarId, key: &CellKey, visits: &mut usize) -> bool {
        let dims = self.key_dims(id);
        let is_done = |(reader, forms): &Read| {
            let read = || dims.iter().map(|&dim| forms.get(dim)).zip(key.iter().copied());
            let tags = self.key_dims(*reader).into_iter().map(|dim| reader_tag(dim, read()));
            tags.collect::<Option<CellKey>>().is_some_and(|key| self.is_over(*reader, &key, visits))
        };
        !self.escaped.contains(&id) && self.reads.get(&id).into_iter().flatten().all(is_done)
    }

    /// Whether a cell or row will never be evaluated again.
    fn is_over(&self, id: VarId, key: &CellKey, visits: &mut usize) -> bool {
        let Interpreter { code, warehouse, tags, .. } = self.interpreter;
        if id == code.result() {
            let values: SmallVec<[Value; 2]> = key.iter().map(|&tag| tags.value(tag)).collect();
            return !self.rows.may_start(&values) && !self.unfinished_rows.contains(key);
        }
        let slot = warehouse.slots[code.variables[id].table.slot as usize];
        let step =
            |word, tag: &i64| warehouse.map_of(word).map_or(Word::Empty, |map| map.get(*tag));
        match key.iter().fold(slot, step) {
            Word::Empty if *visits > 0 => {
                *visits -= 1;
                self.are_done(id, key, visits)
            }
            word => word.is_value(),
        }
    }
}
