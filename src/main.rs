//! The `gipsy` command.

fn main() -> std::process::ExitCode {
    // glibc would give the room of each large value back to the kernel, and fault it in again.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: these only set numbers, and no other thread exists yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 16 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 32 << 20);
    }
    gipsy::Gipsy::new().main()
}
