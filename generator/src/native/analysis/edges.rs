//! Guesses where the tags of a dimension end, from the constants that the program compares them
//! with. A sweep whose box is too small grows it to the next such *edge*.

use std::collections::BTreeSet;

use lucid_frontend::core::Primitive::*;

use super::Region;
use crate::plan::{Dim, Dims, NodeId, NodeKind, grow_stack};

pub fn edges(region: &Region, dim: Dim) -> BTreeSet<i64> {
    let plan = region.plan;
    // In `x @.i #.k`, the edges of `k` are edges of `i`.
    let mut sources: Dims = [dim].into_iter().collect();
    let mut found = BTreeSet::from([0]);
    loop {
        let mut grew = false;
        for &node in &region.nodes {
            let mut add =
                |tags: &[i64]| found.extend(tags.iter().filter(|it| it.unsigned_abs() < 1 << 40));
            match *plan.kind(node) {
                NodeKind::At { dim, tag, .. } if sources.contains(&dim) => match plan.kind(tag) {
                    _ if let Some((source, _)) = shifted_tag(region, tag) => {
                        grew |= sources.insert(source)
                    }
                    _ if let Some(tag) = bound(region, tag) => add(&[tag]),
                    NodeKind::Apply(Remainder, both) if let Some(size) = bound(region, both[1]) => {
                        add(&[size - 1])
                    }
                    _ => {}
                },
                NodeKind::Gather { dim, count, .. } if sources.contains(&dim) => {
                    add(bound(region, count).map(|count| count - 1).as_slice())
                }
                NodeKind::Apply(test, ref both) if both.len() == 2 => {
                    for (tag, limit, sign) in [(both[0], both[1], 1), (both[1], both[0], -1)] {
                        let tag = shifted_tag(region, tag).filter(|(dim, _)| sources.contains(dim));
                        let Some(((_, by), limit)) = tag.zip(bound(region, limit)) else {
                            continue;
                        };
                        match test {
                            Less | GreaterOrEqual => add(&[limit - by, limit - by - sign]),
                            Greater | LessOrEqual => add(&[limit - by, limit - by + sign]),
                            Equal | NotEqual => add(&[limit - by]),
                            _ => {}
                        }
                    }
                }
                _ => {}
            }
        }
        if !grew {
            return found;
        }
    }
}

/// A constant that is small enough to calculate with.
fn bound(region: &Region, node: NodeId) -> Option<i64> {
    region.integer(node).filter(|it| it.unsigned_abs() < 1 << 40)
}

/// `d` and `k`, if a node is `#.d + k`.
fn shifted_tag(region: &Region, node: NodeId) -> Option<(Dim, i64)> {
    match region.plan.kind(node) {
        NodeKind::Tag(dim) => Some((*dim, 0)),
        NodeKind::Apply(primitive @ (Add | Subtract), both) => {
            let by = bound(region, both[1])?;
            let (dim, earlier) = grow_stack(|| shifted_tag(region, both[0]))?;
            Some((dim, if *primitive == Add { earlier + by } else { earlier - by }))
        }
        _ => None,
    }
}
