//! The token pipe, which shows how many of its calls a host has started, whatever it is doing.
//!
//! The first call of a batch always starts. The host takes a token before each further one.

use std::io::{self, PipeReader, PipeWriter, Read, Write};

use parking_lot::Mutex;
use rustix::io::{ioctl_fionbio, ioctl_fionread};

use super::frames::MAX_CALLS;

pub struct Tokens {
    reader: PipeReader,
    writer: PipeWriter,
    /// How many calls the host has started or may yet start. The pipe is changed under this lock.
    allowed: Mutex<u64>,
}

impl Tokens {
    /// Also returns the host's end.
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

    /// Takes back the tokens that the host has not used, and counts them.
    pub fn take_back(&self) -> usize {
        let mut allowed = self.allowed.lock();
        let unused = (&self.reader).read(&mut [0; MAX_CALLS]).unwrap_or(0);
        *allowed -= unused as u64;
        unused
    }

    /// How many calls the host has started since it was loaded.
    pub fn started(&self) -> u64 {
        let allowed = self.allowed.lock();
        allowed.saturating_sub(ioctl_fionread(&self.reader).unwrap_or(0))
    }
}
