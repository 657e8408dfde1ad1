//! The error of an experiment.

/// Why an experiment cannot be carried out: its file is not understood, or its settings contradict
/// each other or pass a limit. The text holds no password.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ExperimentError(pub(crate) String);
