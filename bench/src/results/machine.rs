//! The program and the machine that a study measures.

use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::path::Path;
use std::{env, fmt, io, thread};

use procfs_core::{CpuInfo, FromRead, Meminfo};
use serde::{Deserialize, Serialize};

use crate::units;

/// An executable of gipsy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BuildInfo {
    /// Its version.
    pub version: String,
    /// Whether it was built without optimisation.
    pub debug: bool,
    /// The start of its BLAKE3 hash, which tells builds of one version apart.
    pub hash: String,
}

impl BuildInfo {
    /// This build, which is in that file.
    pub(crate) fn of(executable: &Path) -> io::Result<Self> {
        let hash = blake3::Hasher::new().update_reader(File::open(executable)?)?.finalize();
        Ok(Self {
            version: env!("CARGO_PKG_VERSION").into(),
            debug: cfg!(debug_assertions),
            hash: hash.to_hex()[..12].into(),
        })
    }
}

impl fmt::Display for BuildInfo {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let profile = if self.debug { "debug" } else { "release" };
        write!(out, "gipsy {}, {profile} build {}", self.version, self.hash)
    }
}

/// A computer. A field is `None` if `/proc` does not give it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MachineInfo {
    /// The model of its processor.
    pub processor: Option<String>,
    /// The cores that this process may use.
    pub cores: usize,
    /// Its memory.
    pub memory_bytes: Option<u64>,
    /// Its system, kernel and architecture.
    pub system: String,
}

impl MachineInfo {
    pub(crate) fn this() -> Self {
        let processors = CpuInfo::from_file("/proc/cpuinfo").ok();
        let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        Self {
            processor: processors.as_ref().and_then(|it| it.model_name(0)).map(Into::into),
            cores: thread::available_parallelism().map_or(1, NonZeroUsize::get),
            memory_bytes: Meminfo::from_file("/proc/meminfo").ok().map(|it| it.mem_total),
            system: format!("{} {} on {}", env::consts::OS, kernel.trim(), env::consts::ARCH),
        }
    }
}

impl fmt::Display for MachineInfo {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.processor.clone(),
            Some(units::several(self.cores as u64, "core")),
            self.memory_bytes.map(|size| units::bytes(size as f64)),
            Some(self.system.clone()),
        ];
        out.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}
