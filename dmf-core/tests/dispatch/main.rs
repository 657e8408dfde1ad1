//! The dispatcher against a broker in memory, on paused time.

mod brokers;
mod codec;
mod crashes;
mod fleets;
mod keys;
mod large;
mod network;
mod pacing;
mod runs;
mod schedules;
mod security;
mod world;
