//! The board: memory that a worker shares with a host, so that a quick call needs no system call to
//! start or to reply. It does the job of the token pipe, and carries short replies.
//!
//! It starts with three counters, and the replies of the current batch follow them.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{io, thread};

use memmap2::MmapRaw;
use parking_lot::Mutex;
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::process::{Resource, getrlimit};

use super::inbox::Inbox;

const SIZE: u64 = 256 << 10;
/// Where the first reply is.
const REPLIES: u32 = 12;
/// Python has no memory barrier, so its writes may show late or out of order. Processors make a
/// write visible in well under this time.
const TIME_TO_SETTLE: Duration = Duration::from_micros(100);

#[derive(Clone, Copy)]
enum Counter {
    /// The worker sets this to 1 to keep the host from starting another call.
    Stop,
    /// How many calls of the batch the host has begun. It counts a call before it looks at `Stop`.
    Begun,
    /// Where the replies end.
    Filled,
}

pub struct Board {
    file: File,
    mapping: MmapRaw,
    batch: Mutex<Batch>,
}

#[derive(Default)]
struct Batch {
    /// How many calls the host answered in earlier batches.
    earlier_calls: u64,
    /// How many of its calls have not been taken back.
    calls: usize,
    /// Where its unread replies start.
    read: u32,
}

impl Board {
    /// Makes a board, and returns the host's descriptor of it too.
    pub fn new() -> io::Result<(Self, File)> {
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let file = File::from(memfd_create("gipsy-board", flags)?);
        // `ulimit -f` applies to this file too.
        let limit = getrlimit(Resource::Fsize).current.unwrap_or(SIZE);
        file.set_len(limit.clamp(REPLIES.into(), SIZE))?;
        fcntl_add_seals(&file, SealFlags::SHRINK)?;
        let (mapping, hosts_file) = (MmapRaw::map_raw(&file)?, file.try_clone()?);
        Ok((Self { file, mapping, batch: Mutex::default() }, hosts_file))
    }

    fn counter(&self, counter: Counter) -> &AtomicU32 {
        // SAFETY: the mapping starts on a page, lives as long as `self`, and has room for the
        // counters, since its file cannot shrink. This process reaches them only as atomics.
        unsafe {
            AtomicU32::from_ptr(self.mapping.as_mut_ptr().cast::<u32>().add(counter as usize))
        }
    }

    /// Clears the board for a batch of `calls`. The host must be idle, and has answered `earlier_calls`.
    pub fn begin_batch(&self, calls: usize, earlier_calls: u64) {
        let mut batch = self.batch.lock();
        *batch = Batch { earlier_calls, calls, read: REPLIES };
        self.counter(Counter::Stop).store(0, SeqCst);
        // The first call cannot be stopped.
        self.counter(Counter::Begun).store(calls.min(1) as u32, SeqCst);
        self.counter(Counter::Filled).store(REPLIES, SeqCst);
    }

    /// Stops the batch, and counts the calls that will not start. The last call that the host has
    /// counted may not start either, in which case the host replies that it has stopped.
    pub fn take_back(&self) -> usize {
        let mut batch = self.batch.lock();
        if self.counter(Counter::Begun).load(SeqCst) as usize >= batch.calls {
            return 0;
        }
        self.counter(Counter::Stop).store(1, SeqCst);
        thread::sleep(TIME_TO_SETTLE);
        let begun = batch.calls.min(self.counter(Counter::Begun).load(SeqCst) as usize);
        std::mem::replace(&mut batch.calls, begun) - begun
    }

    /// How many calls the host has started, which is the number of the call that it is in.
    pub fn started(&self) -> u64 {
        let batch = self.batch.lock();
        let begun = self.counter(Counter::Begun).load(SeqCst) as usize;
        batch.earlier_calls + begun.min(batch.calls) as u64
    }

    /// Moves the new replies to `inbox`. Unless the host has since died or written to its socket,
    /// `is_settled` must be false.
    pub fn read(&self, inbox: &mut Inbox, is_settled: bool) -> io::Result<()> {
        let start = self.batch.lock().read;
        let end = self.counter(Counter::Filled).load(SeqCst).min(self.mapping.len() as u32);
        if end > start {
            if !is_settled {
                thread::sleep(TIME_TO_SETTLE);
            }
            self.file.read_exact_at(inbox.extend((end - start) as usize), start.into())?;
            self.batch.lock().read = end;
        }
        Ok(())
    }
}
