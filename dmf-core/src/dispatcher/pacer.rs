//! Flow control by bytes.
//!
//! Heartbeats travel behind the data that was sent before them. So a sender keeps only as many
//! bytes on their way as the link moves in a round trip and half a second. It learns that number
//! from how long its bytes take to be confirmed.

use std::time::Duration;

/// How long data may wait on a link, beyond the link's own round trip.
const TOLERATED_DELAY: Duration = Duration::from_millis(500);
const FIRST_LIMIT: usize = 64 << 10;
const LEAST_LIMIT: usize = 16 << 10;
/// This also bounds what one sender keeps in the broker.
const MOST_LIMIT: usize = 8 << 20;
/// A link may let a short burst through at once, so a few bytes prove only this many times more.
const MOST_GROWTH: usize = 16;

/// Limits the bytes that are sent and not yet confirmed.
pub struct Pacer {
    limit: usize,
}

/// When some bytes were sent, and how many were then unconfirmed, they included.
#[derive(Clone, Copy, Default)]
pub struct Departure {
    pub at: Duration,
    pub unconfirmed: usize,
}

impl Default for Pacer {
    fn default() -> Self {
        Self { limit: FIRST_LIMIT }
    }
}

impl Pacer {
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Learns from bytes that have just been confirmed. `round_trip` is that of an empty link.
    pub fn on_confirmed(&mut self, departure: Departure, now: Duration, round_trip: Duration) {
        let (took, tolerated) = (now.saturating_sub(departure.at), round_trip + TOLERATED_DELAY);
        let factor = tolerated.div_duration_f64(took).min(MOST_GROWTH as f64);
        let fitting = (departure.unconfirmed as f64 * factor) as usize;
        let limit =
            if took > tolerated { self.limit.min(fitting) } else { self.limit.max(fitting) };
        self.limit = limit.clamp(LEAST_LIMIT, MOST_LIMIT);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limit that a sender comes to on a link with this many bytes a second.
    fn settled_limit(rate: f64, round_trip: Duration) -> usize {
        let mut pacer = Pacer::default();
        for _ in 0..10 {
            let took = round_trip.max(Duration::from_secs_f64(pacer.limit() as f64 / rate));
            let departure = Departure { at: Duration::ZERO, unconfirmed: pacer.limit() };
            pacer.on_confirmed(departure, took, round_trip);
        }
        pacer.limit()
    }

    #[test]
    fn the_limit_is_what_the_link_moves_in_a_round_trip_and_half_a_second() {
        let limit = settled_limit(250e3, Duration::from_millis(100));
        assert!(limit.abs_diff(150_000) < 100, "{limit}");
        assert_eq!(settled_limit(1e3, Duration::ZERO), LEAST_LIMIT);
        assert_eq!(settled_limit(f64::INFINITY, Duration::ZERO), MOST_LIMIT);
    }
}
