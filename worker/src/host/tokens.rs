//! The token pipe, which lets a worker take back unstarted calls without any help from the host.
//!
//! The worker writes one byte, a token, for each call of a batch but the first, and the host reads
//! one before it starts such a call. So the pipe also shows how many calls have started. Python's
//! host has a [`Board`] instead.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;

use parking_lot::Mutex;
use rustix::io::{ioctl_fionbio, ioctl_fionread};

use super::board::Board;
use super::frames::MAX_CALLS;

/// How the worker lets a host start calls, and takes them back.
pub enum Tokens {
    Pipe(TokenPipe),
    Board(Board),
}

impl Tokens {
    /// Returns the host's descriptor too.
    pub fn new(uses_board: bool) -> io::Result<(Self, OwnedFd)> {
        if uses_board {
            Board::new().map(|(board, hosts_file)| (Self::Board(board), hosts_file.into()))
        } else {
            TokenPipe::new().map(|(pipe, hosts_end)| (Self::Pipe(pipe), hosts_end.into()))
        }
    }

    /// Lets a host that has answered `earlier_calls` start the calls of a batch.
    pub fn allow(&self, calls: usize, earlier_calls: u64) -> io::Result<()> {
        match self {
            Self::Pipe(pipe) => pipe.allow(calls)?,
            Self::Board(board) => board.begin_batch(calls, earlier_calls),
        }
        Ok(())
    }

    /// Takes back and counts the calls that the host has not started. They will not start.
    pub fn take_back(&self) -> usize {
        match self {
            Self::Pipe(pipe) => pipe.take_back(),
            Self::Board(board) => board.take_back(),
        }
    }

    /// How many calls the host has started, which is the number of the call that it is in.
    pub fn started(&self) -> u64 {
        match self {
            Self::Pipe(pipe) => pipe.started(),
            Self::Board(board) => board.started(),
        }
    }
}

pub struct TokenPipe {
    reader: PipeReader,
    writer: PipeWriter,
    /// How many calls the host has started or may yet start. The pipe is changed under this lock.
    allowed: Mutex<u64>,
}

impl TokenPipe {
    /// Makes the pipe, and returns the host's end too.
    fn new() -> io::Result<(Self, PipeReader)> {
        let (reader, writer) = io::pipe()?;
        ioctl_fionbio(&reader, true)?;
        let hosts_end = reader.try_clone()?;
        Ok((Self { reader, writer, allowed: Mutex::new(0) }, hosts_end))
    }

    fn allow(&self, calls: usize) -> io::Result<()> {
        let mut allowed = self.allowed.lock();
        *allowed += calls as u64;
        (&self.writer).write_all(&[0; MAX_CALLS][..calls.saturating_sub(1)])
    }

    fn take_back(&self) -> usize {
        let mut allowed = self.allowed.lock();
        let unused = (&self.reader).read(&mut [0; MAX_CALLS]).unwrap_or(0);
        *allowed -= unused as u64;
        unused
    }

    fn started(&self) -> u64 {
        let allowed = self.allowed.lock();
        allowed.saturating_sub(ioctl_fionread(&self.reader).unwrap_or(0))
    }
}
