//! The ways in which a trial fails.

use std::time::Duration;

/// A trial fails if it waits this long for anything, beyond a demand's own time.
pub const STALL_LIMIT: Duration = Duration::from_secs(30);

/// The failures that several parts of a trial detect.
#[derive(Debug, thiserror::Error)]
pub enum TrialError {
    #[error("wrong result: {0}")]
    Wrong(String),
    #[error("no {0} came within {STALL_LIMIT:?}")]
    Stalled(&'static str),
    #[error("the study has ended")]
    StudyEnded,
}

/// A trial's error reaches its study only as text, so it may be of any type.
pub type TrialResult<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;
