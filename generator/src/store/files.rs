//! The format of a store, and the files that hold its results.

/// The version of the log, and of the signatures that are its keys.
pub const FORMAT_VERSION: u32 = 2;
pub const LOG_FILE: &str = "results.log";
/// The database of format 1, which is migrated to the log.
pub const FORMAT1_FILE: &str = "results.redb";
