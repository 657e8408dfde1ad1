//! Records the demands of a run, and makes the tree of those behind a row.

use std::fmt::Write;
use std::sync::Arc;

use dmf_core::Value;
use dmf_core::value::Span;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::plan::{Dim, Name, VarId, grow_stack};

/// The most demands that are recorded below one.
const MOST_RECORDED: usize = 256;
/// How many of the compiler's own variables are looked through to find the demands below one.
const MOST_HIDDEN: usize = 10_000;

/// How much an [`Explanation`] shows.
#[derive(Clone, Copy, Debug)]
pub struct Detail {
    /// Levels below the row.
    pub depth: usize,
    /// Demands below each demand.
    pub width: usize,
}

impl Default for Detail {
    fn default() -> Self {
        Self { depth: 8, width: 8 }
    }
}

/// A demand, with those that it made.
#[derive(Clone, Debug, PartialEq)]
pub struct Explanation {
    /// A variable, parameter, recursive function or procedure.
    pub name: Arc<str>,
    /// Where it is defined, or for a procedure called.
    pub span: Span,
    /// The dimensions that it depends on, each with its tag as printed.
    pub context: Vec<(String, String)>,
    /// Nothing if the row needed only to know that it is not `eod`.
    pub value: Option<Value>,
    /// In the order in which they were made.
    pub children: Vec<Explanation>,
    /// Whether its children are left out because they stand earlier in the tree.
    pub shown_before: bool,
    /// Whether some children are left out because of the [`Detail`].
    pub cut: bool,
}

impl Explanation {
    /// The tree as lines of text. `show` prints a value, and is given none that is an error.
    pub fn render(&self, show: &dyn Fn(&Value) -> String) -> String {
        let mut text = String::new();
        self.write("", show, &mut text);
        text
    }

    fn write(&self, indent: &str, show: &dyn Fn(&Value) -> String, text: &mut String) {
        const LONGEST: usize = 80;
        let pairs = Vec::from_iter(self.context.iter().map(|(name, tag)| format!("{name}: {tag}")));
        let context =
            if pairs.is_empty() { String::new() } else { format!(" @ [{}]", pairs.join(", ")) };
        let mut value = match &self.value {
            None => "(not needed)".into(),
            Some(Value::Error(failure)) => format!("error: {}", failure.cause),
            Some(value) => show(value),
        };
        if let Some((end, _)) = value.char_indices().nth(LONGEST) {
            value.replace_range(end.., "…");
        }
        let remark = if self.shown_before { " (see above)" } else { "" };
        let _ = writeln!(text, "{}{context} = {value}{remark}", self.name);
        for (index, child) in self.children.iter().enumerate() {
            let is_last = index + 1 == self.children.len() && !self.cut;
            let [branch, below] = if is_last { ["└─ ", "   "] } else { ["├─ ", "│  "] };
            text.extend([indent, branch]);
            grow_stack(|| child.write(&format!("{indent}{below}"), show, text));
        }
        if self.cut {
            text.extend([indent, "└─ …\n"]);
        }
    }
}

pub type TracedContext = SmallVec<[(Dim, i64); 2]>;

/// Gives the name and the printed tag of each dimension in a context.
type Print<'a> = &'a dyn Fn(&TracedContext) -> Vec<(String, String)>;

#[derive(PartialEq, Eq, Hash)]
pub struct Cell {
    pub variable: VarId,
    pub activation: usize,
    pub context: TracedContext,
}

struct TraceNode {
    name: Name,
    is_shown: bool,
    context: TracedContext,
    value: Option<Value>,
    children: Vec<usize>,
    cut: bool,
}

/// Every demand of a run so far.
#[derive(Default)]
pub struct DemandTrace {
    nodes: Vec<TraceNode>,
    /// The latest node of each cell. An activation that is freed leaves its number to another.
    cells: FxHashMap<Cell, usize>,
    /// The nodes being evaluated, innermost last.
    stack: Vec<usize>,
}

impl DemandTrace {
    /// Notes that a cell's unit starts. The unit of a cell that `waits` may start several times,
    /// and keeps its node. It keeps its children too if it `resumes` from where it stopped.
    pub fn begin(&mut self, cell: Cell, name: &Name, is_shown: bool, waits: bool, resumes: bool) {
        let node = match self.cells.get(&cell) {
            Some(&node) if waits => node,
            _ => self.add(name, is_shown, cell.context.clone()),
        };
        if !resumes {
            self.nodes[node].children.clear();
        }
        self.cells.insert(cell, node);
        self.stack.push(node);
    }

    pub fn call(&mut self, name: &Name, context: TracedContext) {
        let node = self.add(name, true, context);
        self.attach(node, None);
        self.stack.push(node);
    }

    pub fn read(&mut self, cell: &Cell, value: Option<Value>) {
        if let Some(&node) = self.cells.get(cell) {
            self.attach(node, value);
        }
    }

    pub fn end(&mut self, value: Option<Value>) {
        let node = self.stack.pop().expect("every unit begins before it ends");
        self.nodes[node].value = value;
    }

    fn add(&mut self, name: &Name, is_shown: bool, context: TracedContext) -> usize {
        let (name, value, children) = (name.clone(), None, vec![]);
        self.nodes.push(TraceNode { name, is_shown, context, value, children, cut: false });
        self.nodes.len() - 1
    }

    fn attach(&mut self, child: usize, value: Option<Value>) {
        self.nodes[child].value = self.nodes[child].value.take().or(value);
        let parent = &mut self.nodes[self.stack[self.stack.len() - 1]];
        if parent.children.len() == MOST_RECORDED {
            parent.cut = true;
        } else if !parent.children.contains(&child) {
            parent.children.push(child);
        }
    }

    /// The tree below a finished row.
    pub fn explain(&self, row: &Cell, value: &Value, detail: Detail, print: Print) -> Explanation {
        let tree = self.tree(self.cells[row], detail, print, &mut FxHashSet::default());
        Explanation { value: Some(value.clone()), ..tree }
    }

    fn tree(
        &self,
        id: usize,
        detail: Detail,
        print: Print,
        shown: &mut FxHashSet<usize>,
    ) -> Explanation {
        let node = &self.nodes[id];
        let (mut children, mut cut) =
            self.shown_below(id, if detail.depth == 0 { 0 } else { detail.width });
        let shown_before =
            if children.is_empty() { shown.contains(&id) } else { !shown.insert(id) };
        if shown_before {
            (children, cut) = (Vec::new(), false);
        }
        let below = Detail { depth: detail.depth.saturating_sub(1), ..detail };
        Explanation {
            name: node.name.text.clone(),
            span: node.name.span,
            context: print(&node.context),
            value: node.value.clone(),
            children: grow_stack(|| {
                children.iter().map(|&child| self.tree(child, below, print, shown)).collect()
            }),
            shown_before,
            cut,
        }
    }

    /// The first demands below a node that a user would know, and whether there may be more.
    fn shown_below(&self, id: usize, width: usize) -> (Vec<usize>, bool) {
        let (mut found, mut cut, mut seen) = (Vec::new(), self.nodes[id].cut, FxHashSet::default());
        let mut unseen = Vec::from_iter(self.nodes[id].children.iter().rev());
        while let Some(&next) = unseen.pop() {
            let node = &self.nodes[next];
            if !seen.insert(next) {
                continue;
            } else if seen.len() > MOST_HIDDEN || (node.is_shown && found.len() == width) {
                return (found, true);
            } else if node.is_shown {
                found.push(next);
            } else {
                cut |= node.cut;
                unseen.extend(node.children.iter().rev());
            }
        }
        (found, cut)
    }
}
