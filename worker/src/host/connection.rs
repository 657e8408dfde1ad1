//! The worker's ends of a host's socket, token pipe and output pipe. None of them ever blocks, so
//! a host that stops reading or writing cannot hold up its slot.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio};

use super::frames::{self, HostReply};
use super::output::PrintedOutput;
use super::process::ChildDescriptors;
use super::tokens::TokenPipe;
use super::values::ReplyError;

/// The most bytes of output that one read takes, and the least space that a read of replies has.
const CHUNK: usize = 64 << 10;
/// The inbox shrinks to this size after a long reply.
const MAX_IDLE_INBOX: usize = 4 << 20;
/// The buffer size to ask of the kernel, so that a large value takes few reads and writes.
const SOCKET_BUFFER: usize = 2 << 20;
/// More reads than it takes to empty a socket or pipe that nobody is filling.
const READS_TO_DRAIN: usize = 64;

pub struct HostConnection {
    socket: UnixStream,
    outbox: Bytes,
    inbox: Vec<u8>,
    /// How many bytes at the start of `inbox` have been decoded.
    taken: usize,
    hung_up: bool,
    pub tokens: Arc<TokenPipe>,
    output_pipe: PipeReader,
    /// Holds the output pipe open. If it ended, `poll` would always return at once.
    _output_writer: PipeWriter,
    pub output: PrintedOutput,
    scratch: Box<[u8]>,
}

impl HostConnection {
    pub fn new() -> io::Result<(Self, ChildDescriptors)> {
        let (socket, host_socket) = UnixStream::pair()?;
        for end in [&socket, &host_socket] {
            rustix::net::sockopt::set_socket_send_buffer_size(end, SOCKET_BUFFER)?;
        }
        let (tokens, hosts_tokens) = TokenPipe::new()?;
        let (output_pipe, output_writer) = io::pipe()?;
        for end in [socket.as_fd(), output_pipe.as_fd()] {
            ioctl_fionbio(end, true)?;
        }
        let output = output_writer.try_clone()?;
        let connection = Self {
            socket,
            outbox: Bytes::new(),
            inbox: Vec::new(),
            taken: 0,
            hung_up: false,
            tokens: tokens.into(),
            output_pipe,
            _output_writer: output_writer,
            output: PrintedOutput::new(),
            scratch: vec![0; CHUNK].into(),
        };
        Ok((connection, ChildDescriptors { socket: host_socket, tokens: hosts_tokens, output }))
    }

    /// What the host must write to its output after each call.
    pub fn mark(&self) -> &[u8] {
        self.output.mark()
    }

    /// Queues a request, which holds this many calls. The last request must have been answered.
    pub fn send(&mut self, frame: Vec<u8>, calls: usize) -> io::Result<()> {
        self.outbox = frame.into();
        self.tokens.allow(calls)
    }

    /// Tells the host that no more requests will come.
    pub fn close(&self) -> io::Result<()> {
        self.socket.shutdown(Shutdown::Write)
    }

    /// Sends and receives what it can, waiting up to `timeout` for something to happen. Returns how
    /// many bytes of replies came.
    pub fn exchange(&mut self, timeout: Duration) -> io::Result<usize> {
        if !self.outbox.is_empty() {
            match self.socket.write(&self.outbox) {
                Ok(written) => self.outbox.advance(written),
                Err(error) => self.hung_up |= !is_transient(&error),
            }
        }
        let writable = if self.outbox.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
        let mut watched = [
            PollFd::new(&self.output_pipe, PollFlags::IN),
            PollFd::new(&self.socket, PollFlags::IN | writable),
        ];
        // A host that has closed its socket is about to exit. No descriptor will announce that, so
        // the wait is shortened and the caller looks again sooner.
        let (count, timeout) = if self.hung_up { (1, timeout / 10) } else { (2, timeout) };
        let timeout = Timespec::try_from(timeout).map_err(io::Error::other)?;
        match poll(&mut watched[..count], Some(&timeout)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let [printed, replied] = watched.map(|end| !end.revents().is_empty());
        if printed {
            self.read_output();
        }
        Ok(if replied { self.read_replies() } else { 0 })
    }

    /// Receives all that a dead host left behind.
    pub fn drain(&mut self) {
        for _ in 0..READS_TO_DRAIN {
            if self.read_replies() + self.read_output() == 0 {
                break;
            }
        }
    }

    /// The next reply, if all of it has come.
    pub fn reply(&mut self, unit: &Arc<str>) -> io::Result<Option<HostReply>> {
        let mut rest = &self.inbox[self.taken..];
        let reply = frames::take_reply(&mut rest, unit)
            .map_err(|_| io::Error::other(ReplyError::Malformed))?;
        self.taken = self.inbox.len() - rest.len();
        if reply.is_none() && self.taken > 0 {
            self.inbox.drain(..std::mem::take(&mut self.taken));
            self.inbox.shrink_to(MAX_IDLE_INBOX);
        }
        Ok(reply)
    }

    /// The output of the next finished call. If no call has finished, all that has been printed.
    pub fn printed(&mut self) -> String {
        // A call's mark is written before its reply, so it is in the pipe if it is not here yet.
        for _ in 0..READS_TO_DRAIN {
            if let Some(printed) = self.output.take_finished() {
                return printed;
            }
            if self.read_output() == 0 {
                break;
            }
        }
        self.output.take_unfinished()
    }

    fn read_replies(&mut self) -> usize {
        self.inbox.reserve(CHUNK);
        let read = rustix::io::read(&self.socket, spare_capacity(&mut self.inbox))
            .map_err(io::Error::from);
        self.hung_up |= read.as_ref().map_or_else(|error| !is_transient(error), |read| *read == 0);
        read.unwrap_or(0)
    }

    fn read_output(&mut self) -> usize {
        let read = self.output_pipe.read(&mut self.scratch).unwrap_or(0);
        self.output.receive(&self.scratch[..read]);
        read
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
