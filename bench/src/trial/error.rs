//! The ways in which a trial fails.

use std::io;
use std::time::Duration;

use dmf_core::agent::TransportError;
use dmf_core::dispatch::DispatchError;
use dmf_core::dispatcher::ConnectError;
use gipsy_transports::OpenError;

/// A trial fails if it waits this long for anything, beyond a demand's own time.
pub const STALL_LIMIT: Duration = Duration::from_secs(30);

/// Why a trial measured nothing.
#[derive(Debug, thiserror::Error)]
pub enum TrialError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Runtime(#[from] gipsy_runtime::Error),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Transport(#[from] TransportError),
    #[error(transparent)]
    Dispatch(#[from] DispatchError),
    #[error("wrong result: {0}")]
    Wrong(String),
    #[error("no {0} came within {STALL_LIMIT:?}")]
    Stalled(&'static str),
    #[error("{0}")]
    Failed(String),
    #[error("the study has ended")]
    StudyEnded,
}

pub type TrialResult<T> = Result<T, TrialError>;
