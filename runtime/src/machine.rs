//! What this machine has for a worker to offer.

use std::fs;

use sysinfo::{MemoryRefreshKind, System};

/// The bytes of memory of this machine, or of the container that this process is in.
pub fn memory() -> u64 {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
}

/// The GPUs that `CUDA_VISIBLE_DEVICES` lists, or without it all of NVIDIA's.
pub fn gpus() -> Vec<String> {
    if let Ok(list) = std::env::var("CUDA_VISIBLE_DEVICES") {
        // CUDA reads the list only up to an entry that names no device, such as -1.
        let names = list.split(',').map(str::trim).take_while(|name| is_gpu_name(name));
        return names.map(String::from).collect();
    }
    // CUDA numbers the devices that it sees from 0, whatever their files are called.
    let is_device = |name: &str| name.strip_prefix("nvidia").is_some_and(is_number);
    let files = fs::read_dir("/dev").into_iter().flatten().flatten();
    let count = files.filter(|file| file.file_name().to_str().is_some_and(is_device)).count();
    (0..count).map(|number| number.to_string()).collect()
}

/// Whether CUDA could know a GPU by this name: its number, or its identifier.
pub fn is_gpu_name(name: &str) -> bool {
    is_number(name) || name.starts_with("GPU-") || name.starts_with("MIG-")
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
