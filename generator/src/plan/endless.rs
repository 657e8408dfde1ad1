//! Finds the folds over streams that cannot end, which are nearly always mistakes.

use dmf_core::value::Span;
use lucid_frontend::core::Primitive;

use super::{Analysis, NodeId, NodeKind, Plan, ROOT};

/// The span of each such fold or search, with the name of its dimension.
pub fn endless_searches(plan: &Plan, analysis: &Analysis) -> Vec<(Span, String)> {
    let tested = |node: NodeId| match plan.kind(node) {
        NodeKind::Apply(Primitive::IsEod, stream) => Some(stream[0]),
        _ => None,
    };
    let mut found = Vec::new();
    for node in plan.nodes.iter().filter(|node| node.scope == ROOT) {
        let NodeKind::Search { dim, condition } = node.kind else { continue };
        let stream = match *plan.kind(condition) {
            NodeKind::Logic { decisive: true, left, right } => tested(left).and(tested(right)),
            _ => tested(condition),
        };
        let Some(stream) = stream else { continue };
        let properties = &analysis[stream];
        // What a plain procedure decides may change at any tag.
        let is_constant = !properties.rank.contains(&dim) && !properties.waits;
        if (!properties.may_end || is_constant)
            && !matches!(plan.kind(stream), NodeKind::Literal(dmf_core::Value::Eod))
        {
            found.push((node.span, plan.dimensions[dim].info.name.to_string()));
        }
    }
    found.sort_by_key(|(span, _)| span.start);
    found.dedup();
    found
}
