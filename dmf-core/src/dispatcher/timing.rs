//! The times that the guarantees rest on.
//!
//! Silence is counted in beats, and mostly in those during which the node's own echo came back. So
//! a node that is stopped, or whose broker is, does not take the others for dead.

use std::time::Duration;

/// How often a node gives and checks signs of life.
pub const BEAT: Duration = Duration::from_millis(500);
/// How often a busy worker looks at what it holds.
pub const TICK: Duration = Duration::from_millis(20);
/// How long a broker keeps anything of a vanished node, and a worker waits for a silent run.
pub const EXPIRY: Duration = Duration::from_secs(30);
/// A batch that takes this long is worth a round trip to make sure that it runs only once.
pub const SLOW: Duration = Duration::from_millis(50);
/// How much work, beyond the broker's round trips, is kept on its way to each slot.
pub const LEAD: Duration = Duration::from_millis(20);
/// How often a node looks for a broker that comes and goes.
pub const LOOKOUT: Duration = Duration::from_millis(50);
/// How long those nodes need to find such a broker and join it.
pub const GATHERING: Duration = Duration::from_millis(150);
/// What moving one message costs.
pub const MESSAGE_COST: Duration = Duration::from_micros(30);

/// The number of beats in a time.
pub const fn beats(time: Duration) -> u32 {
    (time.as_millis() / BEAT.as_millis()) as u32
}

/// The number of beats in some seconds.
pub const fn seconds(count: u64) -> u32 {
    beats(Duration::from_secs(count))
}
