//! The worker's ends of a host's socket, token pipe and output pipe. None of them ever blocks, so
//! a host that stops reading or writing cannot hold up its slot.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio};

use super::frames::{self, HostReply};
use super::output::PrintedOutput;
use super::process::ChildDescriptors;
use super::request::Request;
use super::short_replies::ShortReplies;
use super::socket::HostSocket;
use super::tokens::TokenPipe;

/// The most bytes of output that one read takes.
const CHUNK: usize = 64 << 10;
/// More reads than it takes to empty a socket or pipe that nobody is filling.
const READS_TO_DRAIN: usize = 64;
/// How long a [pause](HostConnection::pause) lasts if replies come on the socket, and the longest
/// that it lasts if they come with the output.
const SOCKET_PAUSE: Duration = Duration::from_micros(100);
const OUTPUT_PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000 };
/// After a read of this many bytes there is no pause, since the socket or pipe may fill up.
const LONG_READ: usize = CHUNK / 2;

pub struct HostConnection {
    socket: HostSocket,
    pub tokens: Arc<TokenPipe>,
    output_pipe: PipeReader,
    /// Holds the output pipe open. If it ended, `poll` would always return at once.
    _output_writer: PipeWriter,
    pub output: PrintedOutput,
    short_replies: ShortReplies,
    scratch: Box<[u8]>,
    /// How many bytes the last exchange read from the socket, and from the output pipe.
    last_read: (usize, usize),
}

impl HostConnection {
    pub fn new() -> io::Result<(Self, ChildDescriptors)> {
        let (socket, host_socket) = HostSocket::new()?;
        let (tokens, hosts_tokens) = TokenPipe::new()?;
        let (output_pipe, output_writer) = io::pipe()?;
        ioctl_fionbio(&output_pipe, true)?;
        let printed = PrintedOutput::new();
        let output = output_writer.try_clone()?;
        let connection = Self {
            socket,
            tokens: tokens.into(),
            output_pipe,
            _output_writer: output_writer,
            short_replies: ShortReplies::new(printed.mark()),
            output: printed,
            scratch: vec![0; CHUNK].into(),
            last_read: (0, 0),
        };
        Ok((connection, ChildDescriptors { socket: host_socket, tokens: hosts_tokens, output }))
    }

    /// What the host must write to its output after each call.
    pub fn mark(&self) -> &[u8] {
        self.output.mark()
    }

    /// Queues requests, which hold this many calls. The last batch must have been answered.
    pub fn send(
        &mut self,
        requests: impl IntoIterator<Item = Request>,
        calls: usize,
    ) -> io::Result<()> {
        requests.into_iter().for_each(|request| self.socket.queue(request));
        self.tokens.allow(calls)
    }

    /// Tells the host that no more requests will come.
    pub fn close(&self) -> io::Result<()> {
        self.socket.close()
    }

    /// Sends and receives what it can, waiting up to `timeout` for something to happen. Returns how
    /// many bytes came on the socket.
    pub fn exchange(&mut self, timeout: Duration) -> io::Result<usize> {
        self.socket.write();
        let writable = if self.socket.has_unsent() { PollFlags::OUT } else { PollFlags::empty() };
        let mut watched = [
            PollFd::new(&self.output_pipe, PollFlags::IN),
            PollFd::new(&self.socket, PollFlags::IN | writable),
        ];
        // A host that has closed its socket is about to exit. No descriptor will announce that, so
        // the wait is shortened and the caller looks again sooner.
        let (count, timeout) = if self.socket.hung_up { (1, timeout / 10) } else { (2, timeout) };
        let timeout = Timespec::try_from(timeout).map_err(io::Error::other)?;
        match poll(&mut watched[..count], Some(&timeout)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let [printed, replied] = watched.map(|end| !end.revents().is_empty());
        let from_socket = if replied { self.socket.read() } else { 0 };
        // The short replies of a batch come before those on the socket. So once the socket has been
        // read, one read empties the pipe of them, unless it fills the buffer.
        let mut from_pipe = if printed || replied { self.read_output() } else { 0 };
        for _ in 0..READS_TO_DRAIN {
            if from_pipe < CHUNK || from_socket == 0 {
                break;
            }
            from_pipe = self.read_output();
        }
        self.last_read = (from_socket, from_pipe);
        Ok(from_socket)
    }

    /// Lets replies gather for a moment, so that the host need not wake the slot for each.
    pub fn pause(&self) {
        match self.last_read {
            // The last reply of a batch comes on the socket, and ends this wait.
            (0, ..LONG_READ) => {
                let _ = poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], Some(&OUTPUT_PAUSE));
            }
            (..LONG_READ, ..LONG_READ) => thread::sleep(SOCKET_PAUSE),
            _ => {}
        }
    }

    /// Receives all that a dead host left behind.
    pub fn drain(&mut self) {
        for _ in 0..READS_TO_DRAIN {
            if self.socket.read() + self.read_output() == 0 {
                break;
            }
        }
    }

    /// The next reply, if all of it has come.
    pub fn reply(&mut self, unit: &Arc<str>) -> io::Result<Option<HostReply>> {
        match self.short_replies.inbox.take_frame() {
            Some(frame) => frames::reply(frame, unit, &[]).map(Some),
            None => self.socket.reply(unit),
        }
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

    fn read_output(&mut self) -> usize {
        let read = self.output_pipe.read(&mut self.scratch).unwrap_or(0);
        self.output.receive(self.short_replies.receive(&self.scratch[..read], read == CHUNK));
        read
    }
}
