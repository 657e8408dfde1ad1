//! The worker's end of a host's socket, which carries requests, replies and the descriptors of their
//! memory files. It never blocks.

use std::collections::VecDeque;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::{self, MaybeUninit};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use bytes::Bytes;
use dmf_core::value::memory_file;
use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

use super::frames::{self, HostReply};
use super::inbox::Inbox;
use super::request::{self, MAX_FILES, Request};

/// The buffer size to ask of the kernel, so that a large value takes few reads and writes.
const SOCKET_BUFFER: usize = 2 << 20;
const CONTROL_SPACE: usize = rustix::cmsg_space!(ScmRights(MAX_FILES));

pub struct HostSocket {
    socket: UnixStream,
    outbox: VecDeque<Request>,
    /// How many bytes of the first request in the outbox have been sent.
    sent: usize,
    inbox: Inbox,
    /// The descriptors that have come, and that no reply has announced yet.
    descriptors: VecDeque<OwnedFd>,
    /// The contents of the memory files of the next reply.
    files: Vec<Bytes>,
    pub hung_up: bool,
}

impl AsFd for HostSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl HostSocket {
    /// Makes the socket, and returns the host's end too.
    pub fn new() -> io::Result<(Self, UnixStream)> {
        let (socket, hosts_end) = UnixStream::pair()?;
        for end in [&socket, &hosts_end] {
            rustix::net::sockopt::set_socket_send_buffer_size(end, SOCKET_BUFFER)?;
        }
        socket.set_nonblocking(true)?;
        let (outbox, sent, inbox, descriptors, files, hung_up) = Default::default();
        Ok((Self { socket, outbox, sent, inbox, descriptors, files, hung_up }, hosts_end))
    }

    pub fn queue(&mut self, mut request: Request) {
        request::write_length(&mut request.frame);
        self.outbox.push_back(request);
    }

    pub fn has_unsent(&self) -> bool {
        !self.outbox.is_empty()
    }

    /// Tells the host that no more requests will come.
    pub fn close(&self) -> io::Result<()> {
        self.socket.shutdown(Shutdown::Write)
    }

    /// Sends what the socket has room for. A request's descriptors go with its first byte.
    pub fn write(&mut self) {
        while let Some(Request { frame, files, .. }) = self.outbox.front() {
            let mut space = [MaybeUninit::uninit(); CONTROL_SPACE];
            let descriptors: Vec<_> = files.iter().map(|file| file.as_fd()).collect();
            let mut control = SendAncillaryBuffer::new(&mut space);
            if self.sent == 0 && !descriptors.is_empty() {
                control.push(SendAncillaryMessage::ScmRights(&descriptors));
            }
            let unsent = [IoSlice::new(&frame[self.sent..])];
            match sendmsg(&self.socket, &unsent, &mut control, SendFlags::NOSIGNAL) {
                Ok(written) => self.sent += written,
                Err(error) => return self.hung_up |= !is_transient(error),
            }
            if self.sent < frame.len() {
                return;
            }
            self.sent = 0;
            self.outbox.pop_front();
        }
    }

    /// Receives what has come, and returns how many bytes that is.
    pub fn read(&mut self) -> usize {
        self.inbox.fill(|room| {
            let mut space = [MaybeUninit::uninit(); CONTROL_SPACE];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let room = &mut [IoSliceMut::new(room)];
            let read = recvmsg(&self.socket, room, &mut control, RecvFlags::CMSG_CLOEXEC)
                .map(|message| message.bytes);
            for message in control.drain() {
                if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                    self.descriptors.extend(descriptors);
                }
            }
            self.hung_up |= read.map_or_else(|error| !is_transient(error), |read| read == 0);
            read.unwrap_or(0)
        })
    }

    /// The next reply, if all of it has come.
    pub fn reply(&mut self, unit: &Arc<str>) -> io::Result<Option<HostReply>> {
        while let Some(frame) = self.inbox.take_frame() {
            let Some(count) = frames::announced_files(frame) else {
                return frames::reply(frame, unit, &mem::take(&mut self.files)).map(Some);
            };
            // The kernel drops the descriptors that this process has no room for.
            if count > self.descriptors.len() {
                return Err(Errno::MFILE.into());
            }
            let files = self.descriptors.drain(..count).map(memory_file::adopt);
            self.files = files.collect::<io::Result<_>>()?;
        }
        Ok(None)
    }
}

/// The last of these means that too many descriptors are on their way between the user's processes.
fn is_transient(error: Errno) -> bool {
    matches!(error, Errno::AGAIN | Errno::INTR | Errno::TOOMANYREFS)
}
