//! What the program that runs a study gives to it.

use std::path::Path;

use gipsy_transports::Registry;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

/// What a study needs of the program that runs it.
pub struct StudyContext<'a> {
    /// The `gipsy` that trials and workers run.
    pub executable: &'a Path,
    /// The transports that `executable` has.
    pub registry: &'a Registry,
    /// A runtime that another thread drives.
    pub runtime: &'a Handle,
    /// Cancel it to stop the study. The trial under way is not saved.
    pub interrupt: &'a CancellationToken,
}
