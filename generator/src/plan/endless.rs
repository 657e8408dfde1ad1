//! Finds the folds over streams that cannot end, which are nearly always mistakes.

use dmf_core::value::Span;
use lucid_frontend::core::Primitive;

use super::{Facts, Kind, NodeId, Plan, ROOT};

/// Each with the name of its dimension.
pub fn endless_searches(plan: &Plan, facts: &Facts) -> Vec<(Span, String)> {
    let tested = |node: NodeId| match plan.kind(node) {
        Kind::Apply(Primitive::IsEod, stream) => Some(stream[0]),
        _ => None,
    };
    let mut found = Vec::new();
    for node in plan.nodes.iter().filter(|node| node.scope == ROOT) {
        let Kind::Search { dim, condition } = node.kind else { continue };
        let stream = match *plan.kind(condition) {
            Kind::Logic { decisive: true, left, right } => tested(left).and(tested(right)),
            _ => tested(condition),
        };
        let Some(stream) = stream else { continue };
        let fact = &facts[stream];
        // What a plain procedure decides may change at any tag.
        let is_constant = !fact.rank.contains(&dim) && !fact.waits;
        if (!fact.may_end || is_constant)
            && !matches!(plan.kind(stream), Kind::Literal(dmf_core::Value::Eod))
        {
            found.push((node.span, plan.dimensions[dim].label.name.to_string()));
        }
    }
    found.sort_by_key(|(span, _)| span.start);
    found.dedup();
    found
}
