//! Notices a Redis that has frozen. Any byte from it is a sign of life, because a single reply can
//! take minutes on a slow link.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, ReadBuf};

use crate::network::{AgentTasks, ClientResult};

/// A server that sends nothing for this many seconds counts as lost.
const SILENCE_LIMIT: u32 = 20;

/// The reading half of a connection on which Redis owes a reply every few seconds.
pub(super) struct WatchedReader<R> {
    reader: R,
    /// They are counted one by one, so that the time that this process is stopped does not count.
    silent_seconds: Arc<AtomicU32>,
}

impl<R> WatchedReader<R> {
    /// Makes the agent fail when `reader` has been silent for too long.
    pub fn new(reader: R, tasks: &AgentTasks) -> Self {
        let silent_seconds = Arc::<AtomicU32>::default();
        tasks.spawn(watch(silent_seconds.clone()));
        Self { reader, silent_seconds }
    }
}

async fn watch(silent_seconds: Arc<AtomicU32>) -> ClientResult {
    while silent_seconds.fetch_add(1, Relaxed) < SILENCE_LIMIT {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    Err(format!("it has sent nothing for {SILENCE_LIMIT} s").into())
}

impl<R: AsyncRead + Unpin> AsyncRead for WatchedReader<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.reader).poll_read(context, buffer);
        if outcome.is_ready() {
            self.silent_seconds.store(0, Relaxed);
        }
        outcome
    }
}
