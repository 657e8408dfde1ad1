//! Has the kernel pause chosen system calls until the worker has looked at them.
//! See seccomp_unotify(2).

use std::ffi::OsString;
use std::io;
use std::mem::{offset_of, zeroed};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;

use libc::{c_long, c_ulong, seccomp_data, sock_filter};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

/// The kernel's `AUDIT_ARCH_` number for this processor. System calls of another kind, such as
/// those of a 32-bit program, have other numbers.
#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;

/// Makes the paused thread and the listener take turns on one core, from Linux 6.6.
const SYNC_WAKE_UP: c_ulong = 1;
/// No page is smaller than this, so a read that stays inside one such block cannot fail half way.
const BLOCK: u64 = 4096;

/// Receives the paused system calls of the threads that have its filter.
pub struct Listener(OwnedFd);

/// A system call that has not run yet.
pub struct PausedCall(libc::seccomp_notif);

impl Listener {
    /// From now on, the calling thread and its children pause at these system calls.
    pub fn filter_this_thread(system_calls: &[c_long]) -> io::Result<Self> {
        require_linux_5_5()?;
        let program = filter(system_calls);
        let listener = match install(&program) {
            // Without privileges, a filter is allowed only where no program can gain any.
            Err(error) if error.raw_os_error() == Some(libc::EACCES) => {
                rustix::thread::set_no_new_privs(true)?;
                install(&program)
            }
            installed => installed,
        }?;
        // SAFETY: this request takes its argument by value. An older kernel refuses it.
        unsafe {
            libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP)
        };
        Ok(Self(listener))
    }

    /// Waits for a system call. Returns `None` when no thread has the filter any more.
    pub fn next(&self) -> Option<PausedCall> {
        loop {
            let mut watched = [PollFd::new(&self.0, PollFlags::IN)];
            match poll(&mut watched, None) {
                Ok(_) if watched[0].revents().contains(PollFlags::IN) => {}
                Err(Errno::INTR) => continue,
                _ => return None,
            }
            // SAFETY: the struct holds only integers, and is the one that this request fills.
            unsafe {
                let mut paused: libc::seccomp_notif = zeroed();
                // This fails if the thread has been killed meanwhile.
                if libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut paused) == 0
                {
                    return Some(PausedCall(paused));
                }
            }
        }
    }

    /// Lets a system call run.
    pub fn resume(&self, paused: &PausedCall) {
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let mut response = libc::seccomp_notif_resp { id: paused.0.id, val: 0, error: 0, flags };
        // SAFETY: the struct is the one that this request reads.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
    }
}

impl PausedCall {
    /// The system call's number, unless it is that of another kind of processor.
    pub fn number(&self) -> Option<c_long> {
        (self.0.data.arch == ARCHITECTURE).then_some(self.0.data.nr.into())
    }

    pub fn argument(&self, index: usize) -> u64 {
        self.0.data.args[index]
    }

    /// The id of the paused thread.
    pub fn thread(&self) -> u32 {
        self.0.pid
    }

    /// Fills `bytes` from the paused thread's memory.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        let here = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        let there = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
        // SAFETY: the kernel writes only into `bytes`, and checks the other process's address.
        let read = unsafe { libc::process_vm_readv(self.0.pid as i32, &here, 1, &there, 1, 0) };
        if read < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    /// Whether this system call sets the handler for `SIGCHLD`. Other handlers are not paused.
    pub fn sets_signal_handler(&self) -> bool {
        self.number() == Some(libc::SYS_rt_sigaction)
    }

    /// Makes the kernel repeat the system calls that the new handler interrupts.
    ///
    /// A signal can interrupt a paused system call, even one that would otherwise never wait. Some
    /// shells then fail to open a file, only because a child has ended at that moment.
    pub fn add_restart_flag(&self) {
        // The flags follow the handler's address in the kernel's `struct sigaction`.
        let (address, mut flags) = (self.argument(1).wrapping_add(8), [0; 8]);
        if self.read(address, &mut flags).is_ok() {
            flags = (u64::from_ne_bytes(flags) | libc::SA_RESTART as u64).to_ne_bytes();
            let here = libc::iovec { iov_base: flags.as_mut_ptr().cast(), iov_len: flags.len() };
            let there = libc::iovec { iov_base: address as *mut _, iov_len: flags.len() };
            // SAFETY: the kernel only reads `flags`, and checks the other process's address.
            unsafe { libc::process_vm_writev(self.0.pid as i32, &here, 1, &there, 1, 0) };
        }
    }

    /// The C string at an address of the paused thread, cut off past the longest path.
    pub fn read_text(&self, mut address: u64) -> io::Result<OsString> {
        let (mut text, mut block) = (Vec::new(), [0; 512]);
        while text.len() <= libc::PATH_MAX as usize {
            let length = block.len().min((BLOCK - address % BLOCK) as usize);
            self.read(address, &mut block[..length])?;
            let end = memchr::memchr(0, &block[..length]);
            text.extend_from_slice(&block[..end.unwrap_or(length)]);
            if end.is_some() {
                break;
            }
            address += length as u64;
        }
        Ok(OsString::from_vec(text))
    }
}

/// Earlier kernels can pause a system call, but cannot let it go on.
fn require_linux_5_5() -> io::Result<()> {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let numbers = release.split(|letter: char| !letter.is_ascii_digit());
    let version: Vec<u32> = numbers.map_while(|number| number.parse().ok()).collect();
    if version[..] < [5, 5][..] {
        return Err(io::Error::other(format!("Linux {release} is older than 5.5")));
    }
    Ok(())
}

fn install(program: &[sock_filter]) -> io::Result<OwnedFd> {
    let program =
        libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    let attempt = |flags: c_ulong| {
        // The filter is no sandbox, so it need not slow the process with defences against Spectre.
        let flags =
            flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // SAFETY: the program outlives the call, and the result is a descriptor that nothing owns.
        unsafe {
            match libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) {
                ..0 => Err(io::Error::last_os_error()),
                listener => Ok(OwnedFd::from_raw_fd(listener as i32)),
            }
        }
    };
    // From Linux 5.19, this flag keeps signals from interrupting a call that is being looked at.
    attempt(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| attempt(0))
}

/// The BPF program that the kernel runs for each system call.
fn filter(system_calls: &[c_long]) -> Vec<sock_filter> {
    let step = |code: u32, k: u32, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load =
        |offset: usize| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32, 0, 0);
    let skip_if = |value, count| step(libc::BPF_JMP | libc::BPF_JEQ, value, count, 0);
    let skip_unless = |value, count| step(libc::BPF_JMP | libc::BPF_JEQ, value, 0, count);
    let give = |action| step(libc::BPF_RET, action, 0, 0);
    let (pause, allow) = (give(libc::SECCOMP_RET_USER_NOTIF), give(libc::SECCOMP_RET_ALLOW));

    let mut program = vec![
        load(offset_of!(seccomp_data, arch)),
        skip_if(ARCHITECTURE, 1),
        pause,
        load(offset_of!(seccomp_data, nr)),
        // Files that are opened through io_uring pass no filter. Libraries do without it if it is missing.
        skip_unless(libc::SYS_io_uring_setup as u32, 1),
        give(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        // This is how glibc asks about a descriptor, which was observed when it was opened.
        skip_unless(libc::SYS_newfstatat as u32, 4),
        load(offset_of!(seccomp_data, args) + 3 * size_of::<u64>()),
        skip_if(libc::AT_EMPTY_PATH as u32, 1),
        pause,
        allow,
        skip_unless(libc::SYS_rt_sigaction as u32, 4),
        load(offset_of!(seccomp_data, args)),
        skip_unless(libc::SIGCHLD as u32, 1),
        pause,
        allow,
    ];
    for &number in system_calls {
        program.extend([skip_unless(number as u32, 1), pause]);
    }
    program.push(allow);
    program
}
