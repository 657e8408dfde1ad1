//! The token pipe, which lets a worker take back unstarted calls without any help from the host.
//!
//! The worker writes one byte, a token, for each call of a batch but the first, and the host reads
//! one before it starts such a call. So the pipe also shows how many calls have started.

use std::io::{self, PipeReader, PipeWriter, Read, Write};

use parking_lot::Mutex;
use rustix::io::{ioctl_fionbio, ioctl_fionread};

use super::frames::MAX_CALLS;

pub struct TokenPipe {
    reader: PipeReader,
    writer: PipeWriter,
    /// How many calls the host has started or may yet start. The pipe is changed under this lock.
    allowed: Mutex<u64>,
}

impl TokenPipe {
    /// Makes the pipe, and returns the host's end too.
    pub fn new() -> io::Result<(Self, PipeReader)> {
        let (reader, writer) = io::pipe()?;
        ioctl_fionbio(&reader, true)?;
        let hosts_end = reader.try_clone()?;
        Ok((Self { reader, writer, allowed: Mutex::new(0) }, hosts_end))
    }

    /// Lets the host start the calls of a batch.
    pub fn allow(&self, calls: usize) -> io::Result<()> {
        let mut allowed = self.allowed.lock();
        *allowed += calls as u64;
        (&self.writer).write_all(&[0; MAX_CALLS][..calls.saturating_sub(1)])
    }

    /// Takes back and counts the tokens that the host has not used. Their calls will not start.
    pub fn take_back(&self) -> usize {
        let mut allowed = self.allowed.lock();
        let unused = (&self.reader).read(&mut [0; MAX_CALLS]).unwrap_or(0);
        *allowed -= unused as u64;
        unused
    }

    /// How many calls the host has started, which is the number of the call that it is in.
    pub fn started(&self) -> u64 {
        let allowed = self.allowed.lock();
        allowed.saturating_sub(ioctl_fionread(&self.reader).unwrap_or(0))
    }
}
