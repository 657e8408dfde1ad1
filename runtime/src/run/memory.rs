//! Stops a run that passes its memory limit, counting its own hosts, and says what took the memory.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use gipsy_generator::RunError;
use gipsy_worker::MemoryUse;
use lucid_frontend::Diagnostic;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use crate::error::Error;
use crate::machine;
use crate::program::Program;

const LEAST_MEMORY: ByteSize = ByteSize::mib(16);
/// The least time between two measurements of the hosts.
const INTERVAL: Duration = Duration::from_millis(50);
/// After a slow measurement, the interval is this many times as long as it took.
const PAUSE_FACTOR: u32 = 20;

/// How much memory a run may use. Clones share what [`Self::watch`] has found.
#[derive(Clone)]
pub struct MemoryLimit {
    /// For this process alone, which the engine checks.
    pub own: ByteSize,
    with_hosts: ByteSize,
    passed_with_hosts: Arc<OnceLock<MemoryUse>>,
}

impl MemoryLimit {
    /// By default this process may have half of the machine's memory, and with its hosts nine tenths.
    pub fn new(max_memory: Option<u64>) -> Result<Self, Error> {
        let (own, with_hosts) = match max_memory.map(ByteSize) {
            Some(size) if size < LEAST_MEMORY => {
                return Err(Error::Invalid(format!(
                    "a memory limit of {size} is below the least, 16 MiB"
                )));
            }
            Some(size) => (size, size),
            None => {
                let total = machine::memory();
                (ByteSize(total / 2), ByteSize(total / 10 * 9))
            }
        };
        Ok(Self { own, with_hosts, passed_with_hosts: Arc::default() })
    }

    /// The size of a cache of large arguments. The generator, its worker and each host have one.
    pub fn cache_bytes(&self) -> usize {
        usize::try_from(self.own.0 / 16).unwrap_or(usize::MAX)
    }

    /// Waits until the process and its hosts pass the limit together, and then cancels `passed`.
    pub async fn watch(self, passed: CancellationToken) {
        let mut interval = INTERVAL;
        loop {
            tokio::time::sleep(interval).await;
            let began = Instant::now();
            if let Ok(Some(used)) =
                spawn_blocking(move || MemoryUse::above(self.with_hosts.0)).await
            {
                self.passed_with_hosts.get_or_init(|| used);
                return passed.cancel();
            }
            interval = INTERVAL.max(began.elapsed() * PAUSE_FACTOR).min(Duration::from_secs(1));
        }
    }

    /// The error to show for one of the engine's.
    pub fn explain(&self, error: RunError, program: &Program) -> Error {
        let RunError::OutOfMemory { name, span, depth } = &error else {
            return Error::Evaluation(error);
        };
        let used = self.passed_with_hosts.get();
        let limit = if used.is_some() { self.with_hosts } else { self.own };
        let passed = format!("the run passed its memory limit of {limit}");
        let in_lucid = |label: String, advice: String| {
            Diagnostic::new(format!("{error}: {passed}"))
                .label(*span, label)
                .hint(format!("{advice}, or raise --max-memory"))
        };
        let diagnostic = match (used, depth) {
            (Some(&MemoryUse { own, hosts }), _) if hosts > own => {
                let hosts = ByteSize(hosts);
                Diagnostic::new(format!(
                    "out of memory: {passed}, and the hosts of its procedures hold {hosts}"
                ))
                .hint("each slot has its own hosts, so lower --workers, or raise --max-memory")
            }
            (_, Some(depth)) => in_lucid(
                format!("{depth} demands are waiting for each other"),
                format!("check that `{name}` reaches a base case"),
            ),
            (_, None) => in_lucid(
                "its values take most of it".into(),
                format!("check whether `{name}` grows without end"),
            ),
        };
        Error::OutOfMemory(program.source.diagnostics(vec![diagnostic]))
    }
}
