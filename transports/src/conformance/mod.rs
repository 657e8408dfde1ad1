//! The tests that every transport must pass: one call of [`run`] with a broker that is up.
//!
//! ```no_run
//! # async fn test() {
//! let transport = gipsy_transports::Registry::default().open("redis").unwrap();
//! gipsy_transports::conformance::run(transport).await;
//! # }
//! ```

mod credit;
mod lifetime;
mod messages;
mod node;
mod queues;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use dmf_core::agent::Transport;
use futures::FutureExt;
use futures::future::{LocalBoxFuture, join_all};

pub use node::{Node, PATIENCE, frames};

/// Pairs each check with its name.
macro_rules! checks {
    ($transport:ident: $($module:ident::$check:ident,)*) => {
        vec![$((stringify!($check), $module::$check($transport).boxed_local()),)*]
    };
}

/// Checks the whole contract of `ITransportAgent`. Nothing else may broadcast on the broker
/// meanwhile.
///
/// # Panics
/// With the name of every check that failed.
pub async fn run(transport: Arc<dyn Transport>) {
    let transport = &*transport;
    let together = checks![transport:
        messages::frames_reach_only_their_node_and_in_order,
        messages::frames_of_any_size_and_content_arrive_unchanged,
        messages::frames_for_what_does_not_exist_are_dropped,
        messages::an_abandoned_receive_loses_nothing,
        queues::frames_wait_and_come_oldest_first,
        queues::each_frame_goes_to_one_consumer,
        queues::a_missing_queue_disturbs_no_other_and_is_picked_up_later,
        queues::acknowledged_frames_never_come_again,
        queues::all_methods_may_run_at_once,
        credit::credit_bounds_what_is_unacknowledged,
        credit::a_change_of_credit_counts_what_is_held,
        credit::credit_zero_stops_deliveries,
        credit::each_queue_has_its_own_credit,
        credit::no_frame_is_lost_or_repeated_while_credit_keeps_changing,
        lifetime::a_node_keeps_its_address_and_queues_when_it_connects_again,
        lifetime::closing_sends_what_is_buffered,
        lifetime::closing_removes_queues_and_their_consumers_carry_on,
    ];
    // The checks above keep the broker and this thread too busy to renew a queue in time.
    let timed = checks![transport:
        lifetime::a_vanished_nodes_queues_expire_even_with_consumers,
        lifetime::declaring_keeps_a_queue_and_an_idle_node_stays,
    ];
    let alone = checks![transport: messages::a_broadcast_reaches_everyone_in_order,];
    let mut failed = Vec::new();
    for round in [together, timed, alone] {
        failed.extend(join_all(round.into_iter().map(attempt)).await.into_iter().flatten());
    }
    assert!(failed.is_empty(), "{} does not conform: {failed:#?}", transport.label());
}

/// Runs a check, and returns its name if it fails or hangs.
async fn attempt((name, check): (&'static str, LocalBoxFuture<'_, ()>)) -> Option<&'static str> {
    let outcome = tokio::time::timeout(3 * PATIENCE, AssertUnwindSafe(check).catch_unwind()).await;
    (!matches!(outcome, Ok(Ok(())))).then_some(name)
}
