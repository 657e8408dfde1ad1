//! The thread on which a runtime's tasks run. It only moves frames: evaluations and procedures have
//! threads of their own.

use std::sync::{Arc, mpsc};
use std::{io, thread};

use tokio::runtime::Handle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::resources::Resources;

/// Dropping it closes the resources, and then ends the thread. So tasks must not hold it.
pub struct Executor {
    pub resources: Arc<Resources>,
    pub handle: Handle,
    /// Cancelled once the caller has begun to close the resources itself.
    pub closing: CancellationToken,
    _stop: DropGuard,
}

impl Executor {
    pub fn start(resources: Resources) -> io::Result<Self> {
        let tasks = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (handle, stop) = (tasks.handle().clone(), CancellationToken::new());
        let stopped = stop.clone();
        thread::Builder::new().name("gipsy".into()).spawn(move || {
            tasks.block_on(stopped.cancelled());
            tasks.shutdown_background();
        })?;
        let (resources, closing) = (Arc::new(resources), CancellationToken::new());
        Ok(Self { resources, handle, closing, _stop: stop.drop_guard() })
    }

    /// Runs a task and waits for it. Unlike tokio's own method, this may be called from async code.
    pub fn block_on<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) -> T {
        let (sender, receiver) = mpsc::channel();
        self.handle.spawn(async move { sender.send(task.await) });
        receiver.recv().expect("the thread runs until this is dropped")
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        if !self.closing.is_cancelled() {
            let resources = self.resources.clone();
            self.block_on(async move { resources.close().await });
        }
    }
}
