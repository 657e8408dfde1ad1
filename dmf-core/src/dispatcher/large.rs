//! Takes large parts out of demands, and puts them back at the worker. Hashing, encoding and
//! decoding happen on the caller's thread, outside the node's lock.

use futures::future::join_all;
use rustc_hash::FxHashMap;

use super::generator::{Taken, refusal};
use super::parts::{self, Hole};
use super::shared::Shared;
use crate::dispatch::{Assignment, Ticket};
use crate::{Computed, Demand, Outcome, ResourceId, Signature, Value, codec};

/// Offers the parts that should travel apart, and leaves `eod` in their places.
pub fn take_out(shared: &Shared, demand: &mut Demand) -> Vec<Taken> {
    if !parts::has_parts(&demand.arguments) || refusal(demand).is_some() {
        return Vec::new();
    }
    let found = parts::find(&demand.arguments);
    let take = |(path, part): (parts::Path, Value)| {
        let (id, size) = (ResourceId::of_value(&part), part.size());
        let hold = shared.update(|node| node.generator.offers.on_call(id, size))?;
        hold.offer.fill(&part);
        parts::replace(&mut demand.arguments, &path, Value::Eod)?;
        let hole = Hole { demand: demand.signature, path, id, size, shared: hold.shared };
        Some(Taken { hole, hold })
    };
    found.into_iter().filter_map(take).collect()
}

/// Fills an assignment's holes, and returns it unless nothing is left of it.
pub async fn put_back(
    shared: &Shared,
    mut assignment: Assignment,
    holes: Vec<Hole>,
) -> Option<Assignment> {
    let ticket = assignment.ticket;
    let signatures: Vec<_> = assignment.demands.iter().map(|demand| demand.signature).collect();
    let places: FxHashMap<_, _> = signatures.iter().copied().zip(0..).collect();
    let mut unstarted = Unstarted { shared, ticket, signatures };
    let distinct: FxHashMap<_, _> = holes.iter().map(|hole| (hole.id, hole)).collect();
    let fetches = distinct.values().map(|hole| part(shared, ticket, hole));
    let fetched = assignment.cancelled.run_until_cancelled(join_all(fetches)).await?;
    let fetched: FxHashMap<_, _> = distinct.keys().zip(fetched).collect();
    unstarted.signatures.clear();

    let mut lacking = Vec::new();
    for hole in &holes {
        let place: usize = places[&hole.demand];
        let arguments = &mut assignment.demands[place].arguments;
        let part = fetched[&hole.id].clone();
        if part.and_then(|part| parts::replace(arguments, &hole.path, part)).is_none() {
            lacking.push(hole.demand);
        }
    }
    lacking.dedup();
    assignment.demands.retain(|demand| !lacking.contains(&demand.signature));
    give_up(shared, ticket, lacking);
    let wanted = fetched.into_iter().filter(|(id, _)| distinct[id].shared);
    assignment.shared = wanted.filter_map(|(_, part)| part).collect();
    (!assignment.demands.is_empty()).then_some(assignment)
}

async fn part(shared: &Shared, ticket: Ticket, hole: &Hole) -> Option<Value> {
    let cell = shared.update(|node| node.worker.part(ticket, hole))?;
    let fetch = async || {
        let bytes = shared.update(|node| node.worker.fetch_part(ticket, hole.id, &mut node.links));
        codec::decode(&bytes.await.map_err(drop)?).map_err(drop)
    };
    cell.get_or_try_init(fetch).await.ok().cloned()
}

/// A generator withdraws a part when its demands are answered or cancelled, so nobody should be
/// waiting for these. If someone is, they are tried again.
fn give_up(shared: &Shared, ticket: Ticket, demands: Vec<Signature>) {
    let outcome = Outcome::Crashed("a large argument could not be fetched".into());
    let crashed = |signature| Computed::new(signature, outcome.clone());
    let results: Vec<_> = demands.into_iter().map(crashed).collect();
    let body = codec::encode(&results).into();
    shared.update(|node| node.worker.report(ticket, results.len(), body, &mut node.links));
}

/// Hands demands back if their slot stops waiting for their parts.
struct Unstarted<'a> {
    shared: &'a Shared,
    ticket: Ticket,
    signatures: Vec<Signature>,
}

impl Drop for Unstarted<'_> {
    fn drop(&mut self) {
        let signatures = std::mem::take(&mut self.signatures);
        self.shared.update(|node| node.worker.hand_back(self.ticket, signatures, &mut node.links));
    }
}
