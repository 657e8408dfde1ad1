//! A pipe that one thread can wait for while another takes what has come.

use std::io::{self, Read};
use std::sync::Arc;

use parking_lot::Mutex;

/// The most bytes that come at once.
pub const PIECE: usize = 64 << 10;

#[derive(Clone)]
pub struct Feed(Arc<Mutex<State>>);

struct State {
    pipe: Box<dyn Read + Send>,
    arrived: Option<io::Result<Vec<u8>>>,
}

impl Feed {
    pub fn new(pipe: impl Read + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(State { pipe: Box::new(pipe), arrived: None })))
    }

    /// Returns when there is something to take.
    pub fn wait(&self) {
        let State { pipe, arrived } = &mut *self.0.lock();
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
