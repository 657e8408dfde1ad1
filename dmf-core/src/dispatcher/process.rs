//! Tells a killed peer from a stopped one, which silence cannot, when both share a Linux machine.

use std::fs;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::key;

/// A process, named so that no other can be mistaken for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    /// Processes with one view see each other under the same numbers.
    view: u64,
    pid: u32,
}

/// What has become of a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Ended,
    Stopped,
    /// It runs, or is out of sight.
    Unknown,
}

static CURRENT: LazyLock<Option<Process>> = LazyLock::new(|| {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = fs::read_link("/proc/self/ns/pid").ok()?;
    // Another user's processes may be hidden, and would seem to have ended.
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let user = status.lines().find(|line| line.starts_with("Uid:"))?;
    // In a sandbox, /proc may number processes as another namespace does.
    let pid = std::process::id();
    (fs::read_link("/proc/self").ok()?.to_str()? == pid.to_string()).then_some(())?;
    let view = blake3::hash(format!("{boot} {} {user}", namespace.display()).as_bytes());
    Some(Process { view: key::prefix(view.as_bytes()), pid })
});

impl Process {
    pub fn current() -> Option<Self> {
        *CURRENT
    }
}

impl Fate {
    pub fn of(process: Option<Process>) -> Self {
        let visible = |process: &Process| CURRENT.is_some_and(|own| own.view == process.view);
        let Some(Process { pid, .. }) = process.filter(visible) else { return Self::Unknown };
        match fs::read_to_string(format!("/proc/{pid}/stat")) {
            // The state follows the name, which is in brackets and may hold anything.
            Ok(stat) => match stat.rsplit_once(") ").and_then(|(_, rest)| rest.chars().next()) {
                Some('Z' | 'X') => Self::Ended,
                Some('T' | 't') => Self::Stopped,
                _ => Self::Unknown,
            },
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Self::Ended,
            Err(_) => Self::Unknown,
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_process_is_seen_to_stop_and_to_end_but_only_from_its_own_machine() {
        let mut child = Command::new("sh").args(["-c", "kill -STOP $$"]).spawn().unwrap();
        let process = Process { pid: child.id(), ..Process::current().unwrap() };
        let reaches = |fate| {
            (0..5000).any(|_| {
                std::thread::sleep(std::time::Duration::from_millis(2));
                Fate::of(Some(process)) == fate
            })
        };
        let stopped = reaches(Fate::Stopped);
        child.kill().unwrap();
        assert!(stopped && reaches(Fate::Ended));
        child.wait().unwrap();
        assert_eq!(Fate::of(Some(process)), Fate::Ended);
        assert_eq!(Fate::of(Some(Process { view: !process.view, ..process })), Fate::Unknown);
        assert_eq!(Fate::of(Process::current()), Fate::Unknown);
    }
}
