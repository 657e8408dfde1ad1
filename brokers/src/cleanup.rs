//! A process that cleans up after a broker, however this process ends.
//!
//! It waits for the end of a pipe that only this process holds, which the system closes even
//! after SIGKILL.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// Each line read replaces the list of process groups. A dying server may still write a file.
const SCRIPT: &str = r#"
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
rm -rf "$1" || { sleep 1; rm -rf "$1"; }
"#;

pub struct CleanupProcess(Child);

impl CleanupProcess {
    /// Starts the process, which will remove `folder`.
    pub fn start(folder: &Path) -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT, "gipsy-cleanup"]).arg(folder).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    /// Names the leaders of the process groups to kill, in place of those named before.
    pub fn watch<'a>(&mut self, leaders: impl Iterator<Item = &'a Child>) -> io::Result<()> {
        let line: String = leaders.map(|leader| format!("{} ", leader.id())).collect();
        self.0.stdin.as_mut().map_or(Ok(()), |pipe| pipe.write_all((line + "\n").as_bytes()))
    }

    /// Cleans up now. `wait` closes the pipe first, which ends the script's loop.
    pub fn finish(&mut self) {
        let _ = self.0.wait();
    }
}

impl Drop for CleanupProcess {
    fn drop(&mut self) {
        self.finish();
    }
}
