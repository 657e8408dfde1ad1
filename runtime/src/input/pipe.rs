//! A pipe that one thread can wait for, while others take what has arrived without blocking.

use std::io::{self, Read};
use std::sync::Arc;

use parking_lot::Mutex;

/// The most bytes that one read gives.
pub const PIECE: usize = 64 << 10;

#[derive(Clone)]
pub struct SharedPipe(Arc<Mutex<PipeState>>);

struct PipeState {
    pipe: Box<dyn Read + Send>,
    arrived: Option<io::Result<Vec<u8>>>,
}

impl SharedPipe {
    pub fn new(pipe: impl Read + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(PipeState { pipe: Box::new(pipe), arrived: None })))
    }

    /// Blocks until [`Self::take`] has a piece or an error to give.
    pub fn wait(&self) {
        let PipeState { pipe, arrived } = &mut *self.0.lock();
        arrived.get_or_insert_with(|| {
            let mut piece = vec![0; PIECE];
            let count = pipe.read(&mut piece)?;
            piece.truncate(count);
            Ok(piece)
        });
    }

    /// The next piece, if it has come. It is empty at the end.
    pub fn take(&self) -> Option<io::Result<Vec<u8>>> {
        self.0.try_lock()?.arrived.take()
    }
}
