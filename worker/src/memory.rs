//! Measures the memory of this process and of its hosts, with the processes that those have started.
//! It reads `/proc`, so on other systems than Linux everything measures 0.

use std::collections::BTreeSet;
use std::fs;

use parking_lot::Mutex;

static HOSTS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// Has a host's process measured until this is dropped.
pub(crate) struct MeasuredHost(u32);

impl MeasuredHost {
    pub fn new(pid: u32) -> Self {
        HOSTS.lock().insert(pid);
        Self(pid)
    }
}

impl Drop for MeasuredHost {
    fn drop(&mut self) {
        HOSTS.lock().remove(&self.0);
    }
}

/// The bytes of memory that are in use.
#[derive(Clone, Copy, Debug)]
pub struct MemoryUse {
    /// By this process.
    pub own: u64,
    /// By all its hosts.
    pub hosts: u64,
}

impl MemoryUse {
    /// The use now, if there are hosts and it is more than `limit` in all. A page that several
    /// processes share counts once. Past half of the limit, this also gives free memory back to the system.
    pub fn above(limit: u64) -> Option<Self> {
        let mut hosts = Vec::from_iter(HOSTS.lock().iter().copied());
        let mut searched = 0;
        while let Some(&parent) = hosts.get(searched) {
            hosts.extend(children(parent));
            searched += 1;
        }
        let measure = |file, field, limit| {
            let of = |pid| read_bytes(pid, file, field).unwrap_or(0);
            let used =
                Self { own: of(std::process::id()), hosts: hosts.iter().copied().map(of).sum() };
            (used.hosts > 0 && used.own + used.hosts > limit).then_some(used)
        };
        // The first measure is quick, and counts a shared page for each process that has it.
        measure("status", "VmRSS:", limit / 2)?;
        release_free_memory();
        measure("status", "VmRSS:", limit)?;
        measure("smaps_rollup", "Pss:", limit)
    }
}

/// glibc keeps the room of freed values for new ones, which with large values is much of the memory.
/// This returns that room to the system, and has later large values return theirs when they go.
fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: these take the allocator's own locks, and touch no memory that is in use.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::malloc_trim(0);
    }
}

fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.flat_map(|it| fs::read_to_string(it.path().join("children"))).collect();
    lists.split_whitespace().flat_map(str::parse).collect()
}

/// The size in a line such as `Pss: 120 kB`.
fn read_bytes(pid: u32, file: &str, field: &str) -> Option<u64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
    let line = text.lines().find_map(|line| line.strip_prefix(field))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}
