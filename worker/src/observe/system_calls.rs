//! What each observed system call does to which path.

use std::ffi::OsString;
use std::{io, path::PathBuf};

use libc::*;

use super::seccomp::PausedCall;

/// What a system call does to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It only learns whether something is there.
    Find,
    /// It learns a file's size and times.
    Stat,
    /// As `Stat`, but it does not follow a link.
    StatLink,
    ReadLink,
    /// It opens a file to read, or opens or enters a folder.
    Read,
    Run,
    List,
    /// It makes or changes a file, and learns nothing of what was in it.
    Write,
    /// It removes a name, or makes a link with that name.
    ChangeName,
    Append,
    MakeFolder,
    /// It makes a file that only its owner can use, as temporary files are.
    MakePrivateFile,
    /// It makes a folder that only its owner can use.
    MakePrivateFolder,
    /// It gives what is here another name.
    MoveAway,
    /// It puts a file or folder from elsewhere here.
    MoveHere,
}

impl Action {
    /// Whether it acts on what a link leads to, and not on the link.
    pub fn follows_link(self) -> bool {
        use Action::*;
        matches!(self, Find | Stat | Read | Run | List | Write | Append)
    }
}

/// A path as a system call gives it.
pub struct PathArgument {
    /// The link in `/proc` to the folder that a relative path starts from.
    pub base: PathBuf,
    /// It is empty if the system call is about `base` itself.
    pub path: OsString,
}

/// What a system call does, as far as the observer cares.
pub enum Effect {
    /// It does each of these things in turn.
    Uses(Vec<(Action, PathArgument)>),
    AsksForCurrentFolder,
    /// The worker cannot tell which files the process uses from now on.
    Unknown,
}

/// The system calls that [`effect`] understands.
pub const OBSERVED: &[c_long] = &[
    SYS_openat,
    SYS_newfstatat,
    SYS_statx,
    SYS_faccessat,
    SYS_faccessat2,
    SYS_readlinkat,
    SYS_getdents64,
    SYS_openat2,
    SYS_execve,
    SYS_execveat,
    SYS_chdir,
    SYS_getcwd,
    SYS_mkdirat,
    SYS_unlinkat,
    SYS_renameat2,
    SYS_linkat,
    SYS_symlinkat,
    SYS_truncate,
    SYS_chroot,
    SYS_pivot_root,
    SYS_setns,
    SYS_mount,
    SYS_move_mount,
    RENAMEAT,
];

/// Older system calls that x86-64 still has, and that [`effect`] understands too.
#[cfg(target_arch = "x86_64")]
pub const LEGACY: &[c_long] = &[
    SYS_open,
    SYS_creat,
    SYS_stat,
    SYS_lstat,
    SYS_access,
    SYS_readlink,
    SYS_getdents,
    SYS_mkdir,
    SYS_rmdir,
    SYS_unlink,
    SYS_rename,
    SYS_link,
    SYS_symlink,
];
#[cfg(not(target_arch = "x86_64"))]
pub const LEGACY: &[c_long] = &[];

/// The `libc` crate has no name for this one on Arm.
const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

/// Which arguments of a system call name a path.
#[derive(Clone, Copy)]
enum PathPosition {
    /// This one is the path.
    Path(usize),
    /// This one is a folder's descriptor, and the next is a path from there.
    At(usize),
    /// This one is a descriptor.
    Descriptor(usize),
}

/// Whether a system call starts a program.
pub fn runs_a_program(paused: &PausedCall) -> bool {
    paused.number() == Some(SYS_execve)
}

pub fn effect(paused: &PausedCall) -> Effect {
    match uses(paused) {
        Ok(effect) => effect,
        // The system call will fail too, or its thread has been killed.
        Err(error) if matches!(error.raw_os_error(), Some(EFAULT | ESRCH)) => Effect::Uses(vec![]),
        Err(_) => Effect::Unknown,
    }
}

#[expect(non_upper_case_globals, reason = "these are the kernel's names")]
fn uses(paused: &PausedCall) -> io::Result<Effect> {
    use Action::*;
    use PathPosition::*;
    let flags = |index| paused.argument(index) as c_int;
    let stat = |index| if flags(index) & AT_SYMLINK_NOFOLLOW == 0 { Stat } else { StatLink };
    let is_private = |index| paused.argument(index) & 0o077 == 0;
    let open = |flags, is_private, path| {
        opening(flags, is_private).iter().map(move |action| (*action, path)).collect()
    };
    let make_folder = |index| if is_private(index) { MakePrivateFolder } else { MakeFolder };
    let Some(number) = paused.number() else { return Ok(Effect::Unknown) };
    let actions: Vec<(Action, PathPosition)> = match number {
        SYS_openat => open(flags(2), is_private(3), At(0)),
        SYS_openat2 => {
            let mut how = [0; 8];
            paused.read(paused.argument(2), &mut how)?;
            open(u64::from_ne_bytes(how) as c_int, false, At(0))
        }
        SYS_newfstatat => vec![(stat(3), At(0))],
        SYS_statx => vec![(stat(2), At(0))],
        SYS_faccessat | SYS_faccessat2 => vec![(Find, At(0))],
        SYS_readlinkat => vec![(ReadLink, At(0))],
        SYS_getdents64 => vec![(List, Descriptor(0))],
        SYS_execve => vec![(Run, Path(0))],
        SYS_execveat => vec![(Run, At(0))],
        SYS_chdir => vec![(Read, Path(0))],
        SYS_getcwd => return Ok(Effect::AsksForCurrentFolder),
        SYS_mkdirat => vec![(make_folder(2), At(0))],
        SYS_unlinkat => vec![(ChangeName, At(0))],
        RENAMEAT | SYS_renameat2 => vec![(MoveAway, At(0)), (MoveHere, At(2))],
        SYS_linkat => vec![(Read, At(0)), (ChangeName, At(2))],
        SYS_symlinkat => vec![(ChangeName, At(1))],
        SYS_truncate => vec![(Write, Path(0))],
        #[cfg(target_arch = "x86_64")]
        number => match number {
            SYS_open => open(flags(1), is_private(2), Path(0)),
            SYS_stat => vec![(Stat, Path(0))],
            SYS_lstat => vec![(StatLink, Path(0))],
            SYS_access => vec![(Find, Path(0))],
            SYS_readlink => vec![(ReadLink, Path(0))],
            SYS_getdents => vec![(List, Descriptor(0))],
            SYS_mkdir => vec![(make_folder(1), Path(0))],
            SYS_creat => vec![(Write, Path(0))],
            SYS_rmdir | SYS_unlink => vec![(ChangeName, Path(0))],
            SYS_rename => vec![(MoveAway, Path(0)), (MoveHere, Path(1))],
            SYS_link => vec![(Read, Path(0)), (ChangeName, Path(1))],
            SYS_symlink => vec![(ChangeName, Path(1))],
            // The rest give the process another view of the file system than the worker has.
            _ => return Ok(Effect::Unknown),
        },
        #[cfg(not(target_arch = "x86_64"))]
        _ => return Ok(Effect::Unknown),
    };
    let named = |(action, arguments)| Ok((action, name(paused, arguments)?));
    actions.into_iter().map(named).collect::<io::Result<_>>().map(Effect::Uses)
}

/// What opening a file with these flags does.
fn opening(flags: c_int, is_private: bool) -> &'static [Action] {
    let has = |flag| flags & flag == flag;
    match flags & O_ACCMODE {
        _ if has(O_TMPFILE) => &[],
        _ if has(O_PATH) => &[Action::Read],
        _ if has(O_CREAT | O_EXCL) && is_private => &[Action::MakePrivateFile],
        _ if has(O_TRUNC) || has(O_CREAT | O_EXCL) => &[Action::Write],
        O_WRONLY if has(O_APPEND) => &[Action::Append],
        O_WRONLY => &[Action::Write],
        O_RDONLY if !has(O_CREAT) => &[Action::Read],
        _ => &[Action::Read, Action::Write],
    }
}

fn name(paused: &PausedCall, arguments: PathPosition) -> io::Result<PathArgument> {
    let descriptor = |index| paused.argument(index) as c_int;
    let (descriptor, path) = match arguments {
        PathPosition::Path(index) => (AT_FDCWD, Some(index)),
        PathPosition::At(index) => (descriptor(index), Some(index + 1)),
        PathPosition::Descriptor(index) => (descriptor(index), None),
    };
    let base = match descriptor {
        AT_FDCWD => format!("/proc/{}/cwd", paused.thread()),
        _ => format!("/proc/{}/fd/{descriptor}", paused.thread()),
    };
    let path = path.map(|index| paused.read_text(paused.argument(index))).transpose()?;
    Ok(PathArgument { base: base.into(), path: path.unwrap_or_default() })
}
