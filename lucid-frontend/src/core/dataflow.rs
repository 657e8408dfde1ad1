//! Draws a program as a graph, with an arrow from each stream to those that are made from it.

use std::collections::BTreeSet;

use dmf_core::Value;

use super::{DefinitionId, DefinitionKind, DimensionId, ExprId, ExprKind, Program};

/// An expression to visit, the graph node that it belongs to, and the dimensions whose tags change
/// between the two.
type Visit = (ExprId, String, BTreeSet<String>);

impl Program {
    /// The dataflow graph in Graphviz's language. Variables are ellipses, functions boxes and
    /// procedures double boxes. An arrow is dashed, and names the dimensions, where the value is
    /// taken from another context.
    pub fn to_dot(&self) -> String {
        let mut nodes = BTreeSet::from(["result [shape=doublecircle]".to_owned()]);
        let mut edges = BTreeSet::new();
        let mut seen = BTreeSet::new();
        let mut visits: Vec<Visit> = vec![(self.result, "result".into(), BTreeSet::new())];
        while let Some((expr, user, moves)) = visits.pop() {
            let kind = &self[expr].kind;
            match kind {
                ExprKind::Variable(id) | ExprKind::Call { function: id, .. } => {
                    // A generated definition is drawn as part of the definition that uses it.
                    let generated = self[*id].generated;
                    let node = if generated { user.clone() } else { format!("v{}", id.0) };
                    if !generated {
                        nodes.insert(self.node(&node, *id));
                        edges.insert(edge(&node, &user, &moves));
                    }
                    let inner = if generated { moves.clone() } else { BTreeSet::new() };
                    if seen.insert(*id) {
                        visits.extend(self.body(*id).map(|body| (body, node, inner)));
                    }
                }
                ExprKind::Procedure(id, _) => {
                    let (node, label) = (format!("p{}", id.0), quoted(&self[*id].name));
                    nodes.insert(format!("{node} [label={label}, shape=box, peripheries=2]"));
                    edges.insert(edge(&node, &user, &moves));
                }
                _ => {}
            }
            for (position, operand) in kind.operands().into_iter().enumerate() {
                let moved = if position == 0 { self.moves(kind) } else { vec![] };
                visits.push((operand, user.clone(), moves.iter().cloned().chain(moved).collect()));
            }
        }
        let lines: String = nodes.iter().chain(&edges).map(|line| format!("  {line};\n")).collect();
        format!("digraph dataflow {{\n  rankdir=LR;\n{lines}}}\n")
    }

    fn body(&self, id: DefinitionId) -> Option<ExprId> {
        match self[id].kind {
            DefinitionKind::Variable(body) | DefinitionKind::Function { body, .. } => Some(body),
            DefinitionKind::Parameter => None,
        }
    }

    fn node(&self, node: &str, id: DefinitionId) -> String {
        let shape = match self[id].kind {
            DefinitionKind::Variable(body) if matches!(self[body].kind, ExprKind::Input { .. }) => {
                "cylinder"
            }
            DefinitionKind::Variable(_) => "ellipse",
            DefinitionKind::Function { .. } => "box",
            DefinitionKind::Parameter => "plaintext",
        };
        format!("{node} [label={}, shape={shape}]", quoted(&self[id].name))
    }

    /// The dimensions in which an expression changes the context of its first operand.
    fn moves(&self, kind: &ExprKind) -> Vec<String> {
        let name = |dimension: DimensionId| self[dimension].clone();
        match kind {
            ExprKind::At { dimension, .. }
            | ExprKind::Search { dimension, .. }
            | ExprKind::Gather { dimension, .. } => vec![name(*dimension)],
            ExprKind::In { context, .. } => match &self[*context].kind {
                ExprKind::Context(pairs) => pairs.iter().map(|pair| name(pair.dimension)).collect(),
                _ => vec!["@".into()],
            },
            _ => vec![],
        }
    }
}

fn edge(from: &str, to: &str, moves: &BTreeSet<String>) -> String {
    if moves.is_empty() {
        return format!("{from} -> {to}");
    }
    let label = Vec::from_iter(moves.iter().map(String::as_str)).join(", ");
    format!("{from} -> {to} [label={}, style=dashed]", quoted(&label))
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}
