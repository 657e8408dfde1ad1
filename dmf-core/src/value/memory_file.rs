//! Large buffers that the processes of one machine share without copying them.
//!
//! A *memory file* is an unnamed file in memory (see memfd_create(2)) that is sealed, so that no
//! process can change it. A value holds it as ordinary [`Bytes`], and [`locate`] finds the file
//! behind any large slice of those. Each file takes a descriptor, so a process keeps only
//! [`most_open`] of them, and holds further buffers on its heap.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, LazyLock, Weak};

use bytes::Bytes;
use memmap2::{Mmap, MmapOptions};
use parking_lot::Mutex;
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, fcntl_get_seals, memfd_create};
use rustix::process::{Resource, getrlimit};
use serde::{Deserialize, Serialize};

/// A shorter buffer is quicker copied than mapped.
pub const LEAST_SHARED: usize = 256 << 10;
/// Each file is mapped, and Linux allows a process about 65,000 mappings.
const MOST_MAPPED: u64 = 8192;
const SEALS: SealFlags = SealFlags::WRITE.union(SealFlags::SHRINK).union(SealFlags::GROW);

static OPEN: Mutex<OpenFiles> =
    Mutex::new(OpenFiles { by_address: BTreeMap::new(), by_id: BTreeMap::new() });

struct OpenFiles {
    /// By the address at which each is mapped.
    by_address: BTreeMap<usize, Weak<MemoryFile>>,
    by_id: BTreeMap<FileId, Weak<MemoryFile>>,
}

/// What tells a memory file from every other on its machine. Inode numbers alone are used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct FileId {
    inode: u64,
    modified: (i64, i64),
}

impl FileId {
    fn of(file: &Metadata) -> Self {
        Self { inode: file.ino(), modified: (file.mtime(), file.mtime_nsec()) }
    }
}

/// An open memory file.
pub struct MemoryFile {
    file: File,
    mapping: Mmap,
    id: FileId,
}

impl AsFd for MemoryFile {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl Drop for MemoryFile {
    fn drop(&mut self) {
        let mut open = OPEN.lock();
        open.by_address.remove(&self.mapping.as_ptr().addr());
        open.by_id.remove(&self.id);
    }
}

/// Lets [`Bytes`] own a memory file.
struct Contents(Arc<MemoryFile>);

impl AsRef<[u8]> for Contents {
    fn as_ref(&self) -> &[u8] {
        &self.0.mapping
    }
}

/// The place of a buffer in a memory file. It keeps the file open.
pub struct FileRange {
    /// The file.
    pub file: Arc<MemoryFile>,
    /// Where the buffer starts.
    pub offset: usize,
    /// Its length.
    pub length: usize,
}

/// How many memory files a process keeps open: a quarter of the descriptors that it may have.
pub fn most_open() -> usize {
    static MOST: LazyLock<u64> = LazyLock::new(|| {
        getrlimit(Resource::Nofile).current.map_or(MOST_MAPPED, |limit| MOST_MAPPED.min(limit / 4))
    });
    *MOST as usize
}

fn has_room() -> bool {
    OPEN.lock().by_address.len() < most_open()
}

/// A copy of a buffer, which is in a memory file if it is large and a file can be had.
pub fn copy(buffer: &[u8]) -> Bytes {
    // `ulimit -f` applies to memory files too, and a write beyond it raises a signal.
    let is_allowed =
        || getrlimit(Resource::Fsize).current.is_none_or(|it| it >= buffer.len() as u64);
    let write = || {
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let mut file = File::from(memfd_create("gipsy-array", flags)?);
        file.write_all(buffer)?;
        fcntl_add_seals(&file, SEALS)?;
        adopt(file.into())
    };
    let is_shared = buffer.len() >= LEAST_SHARED && has_room() && is_allowed();
    is_shared.then(write).and_then(Result::ok).unwrap_or_else(|| Bytes::copy_from_slice(buffer))
}

/// The contents of a memory file that another process has passed on. It fails unless that is sealed.
pub fn adopt(descriptor: OwnedFd) -> io::Result<Bytes> {
    let file = File::from(descriptor);
    if !fcntl_get_seals(&file)?.contains(SEALS) {
        return Err(io::Error::other("a memory file is not sealed"));
    }
    let id = FileId::of(&file.metadata()?);
    if let Some(contents) = already_open(id) {
        return Ok(contents);
    }
    // SAFETY: the seals keep every process from changing or shortening the file.
    let mapping = unsafe { MmapOptions::new().map_copy_read_only(&file) }?;
    if !has_room() {
        return Ok(Bytes::copy_from_slice(&mapping));
    }
    let file = Arc::new(MemoryFile { file, mapping, id });
    let mut open = OPEN.lock();
    open.by_address.insert(file.mapping.as_ptr().addr(), Arc::downgrade(&file));
    open.by_id.insert(id, Arc::downgrade(&file));
    drop(open);
    Ok(Bytes::from_owner(Contents(file)))
}

fn already_open(id: FileId) -> Option<Bytes> {
    let file = OPEN.lock().by_id.get(&id)?.upgrade()?;
    Some(Bytes::from_owner(Contents(file)))
}

/// Where a buffer is, if it is large and lies in a memory file.
pub fn locate(buffer: &[u8]) -> Option<FileRange> {
    if buffer.len() < LEAST_SHARED {
        return None;
    }
    let address = buffer.as_ptr().addr();
    let file = OPEN.lock().by_address.range(..=address).next_back()?.1.upgrade()?;
    let (offset, length) = (address - file.mapping.as_ptr().addr(), buffer.len());
    (offset + length <= file.mapping.len()).then_some(FileRange { file, offset, length })
}

/// Tells another process of this machine and user where a buffer is. It is valid for as long as the
/// process that made it keeps the [`FileRange`].
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct FileReference {
    process: u32,
    descriptor: i32,
    id: FileId,
    offset: usize,
    length: usize,
}

impl FileReference {
    pub fn to(range: &FileRange) -> Self {
        let FileRange { ref file, offset, length } = *range;
        let (process, descriptor) = (std::process::id(), file.file.as_raw_fd());
        Self { process, descriptor, id: file.id, offset, length }
    }

    pub fn open(&self) -> io::Result<Bytes> {
        let contents = already_open(self.id).map_or_else(|| self.open_in_proc(), Ok)?;
        let end = self.offset.checked_add(self.length).filter(|end| *end <= contents.len());
        Ok(contents.slice(self.offset..end.ok_or(io::ErrorKind::UnexpectedEof)?))
    }

    fn open_in_proc(&self) -> io::Result<Bytes> {
        let path = format!("/proc/{}/fd/{}", self.process, self.descriptor);
        let check = |found: Metadata| match found.is_file() && FileId::of(&found) == self.id {
            true => Ok(()),
            false => Err(io::Error::other("it has been closed")),
        };
        // The descriptor may by now be something else, such as a pipe, which must not be opened.
        check(fs::metadata(&path)?)?;
        let file = File::open(path)?;
        check(file.metadata()?)?;
        adopt(file.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_slice_is_found_in_its_file_until_the_file_is_dropped() {
        let original: Vec<u8> = (0..3 * LEAST_SHARED).map(|n| (n % 251) as u8).collect();
        let shared = copy(&original);
        assert!(locate(&original).is_none() && locate(&shared[..100]).is_none());

        let reference = FileReference::to(&locate(&shared[7..]).unwrap());
        assert_eq!(reference.open().unwrap().as_ptr(), shared[7..].as_ptr());
        assert!(reference.open_in_proc().unwrap() == original);
        drop(shared);
        assert!(reference.open().is_err());
    }

    #[test]
    fn a_file_that_could_change_is_refused() {
        let file = memfd_create("unsealed", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING);
        assert!(adopt(file.unwrap()).unwrap_err().to_string().contains("not sealed"));
    }
}
