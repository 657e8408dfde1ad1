//! The dispatcher against a broker in memory, on paused time.

mod brokers;
mod codec;
mod crashes;
mod fleets;
mod health;
mod keys;
mod large;
mod line;
mod links;
mod network;
mod options;
mod pacing;
mod printing;
mod runs;
mod schedules;
mod security;
mod world;
