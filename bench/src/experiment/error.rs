//! The ways in which an experiment can be at fault.

/// An experiment that cannot be carried out as it is written. No text in it holds a password.
#[derive(Debug, thiserror::Error)]
pub enum ExperimentError {
    /// The file is not TOML, or has a key or value that is not understood.
    #[error("{file}:{line}: {message}")]
    Syntax {
        /// The file.
        file: String,
        /// Counted from 1.
        line: usize,
        /// What is wrong.
        message: String,
    },
    /// Settings contradict each other, or pass a limit.
    #[error("{0}")]
    Settings(String),
}
