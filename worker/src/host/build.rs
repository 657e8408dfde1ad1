//! Compiles a host and the user's code, unless the cache has them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, thread};

use dmf_core::codec;
use tokio_util::sync::CancellationToken;

use super::cache::Cache;
use super::link::Link;
use super::process::Process;
use super::{Folder, StartError};
use crate::language::{Command, Support};
use crate::package::Files;
use crate::progress::TICK;

/// A compiler that takes longer than this is stuck.
const PATIENCE: Duration = Duration::from_secs(600);

/// Fills the folders that a language's compilations write to.
pub fn all(
    support: &dyn Support,
    tool: &Path,
    folder: &Folder,
    resource: &[u8],
    cancelled: &CancellationToken,
) -> Result<(), StartError> {
    let Some([host, code]) = support.compilations(tool, folder) else { return Ok(()) };
    let (installed, root) = (fs::metadata(tool)?, folder.path().to_string_lossy());
    // Each key covers what went into those before it.
    let mut key = blake3::Hasher::new();
    key.update(&codec::encode(&(env::consts::ARCH, installed.len(), installed.modified().ok())));
    let host_files = codec::encode(&support.host_files());
    let steps = [(host, &host_files[..], &folder.built_host), (code, resource, &folder.built_code)];
    let build = Build { cache: Cache::of_user(), folder, cancelled };
    for (command, sources, products) in steps {
        let words = command.iter().map(|word| word.to_string_lossy().replace(&*root, ""));
        key.update(&codec::encode(&words.collect::<Vec<_>>()));
        key.update(blake3::hash(sources).as_bytes());
        fs::create_dir(products)?;
        build.step(&key.finalize(), &command, products)?;
    }
    Ok(())
}

struct Build<'a> {
    cache: Cache,
    folder: &'a Folder,
    cancelled: &'a CancellationToken,
}

impl Build<'_> {
    fn step(
        &self,
        key: &blake3::Hash,
        command: &Command,
        products: &Path,
    ) -> Result<(), StartError> {
        let began = Instant::now();
        let _turn = loop {
            // Whoever has the turn may be compiling the same thing, so look again after getting it.
            let turn = self.cache.try_turn(key);
            if let Some(files) = self.cache.get(key) {
                return Ok(restore(&files, products)?);
            }
            if turn.is_some() || began.elapsed() > PATIENCE {
                break turn;
            }
            self.check_wanted()?;
            thread::sleep(TICK);
        };
        self.compile(command)?;
        self.cache.put(key, &collect(products)?);
        Ok(())
    }

    fn compile(&self, command: &Command) -> Result<(), StartError> {
        let (mut link, ends) = Link::new()?;
        let mut compiler = Process::spawn(command, self.folder.path(), ends)?;
        let (began, name) = (Instant::now(), command[0].display());
        let status = loop {
            link.exchange(TICK)?;
            if let Some(status) = compiler.exited()? {
                break status;
            }
            self.check_wanted()?;
            if began.elapsed() > PATIENCE {
                return Err(StartError::Rejected(format!("{name} timed out after {PATIENCE:?}")));
            }
        };
        if status.success() {
            return Ok(());
        }
        Err(StartError::Rejected(match self.folder.translate(link.printed()).trim_end() {
            "" => format!("{name} ended with {status}"),
            message => message.to_owned(),
        }))
    }

    fn check_wanted(&self) -> Result<(), StartError> {
        if self.cancelled.is_cancelled() { Err(StartError::Cancelled) } else { Ok(()) }
    }
}

fn collect(products: &Path) -> io::Result<Files> {
    let read = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        Ok((entry.file_name().to_string_lossy().into_owned(), fs::read(entry.path())?.into()))
    };
    fs::read_dir(products)?.map(read).collect()
}

fn restore(files: &Files, products: &Path) -> io::Result<()> {
    files.iter().try_for_each(|(name, content)| {
        let path = products.join(name);
        let mut file = File::options().write(true).create_new(true).mode(0o700).open(&path)?;
        file.write_all(content)?;
        // A child that another slot is starting shares this descriptor for a moment, and a file
        // that is open for writing cannot be run. The second lock waits for the last copy to close.
        file.lock()?;
        drop(file);
        File::open(path)?.lock_shared()
    })
}
