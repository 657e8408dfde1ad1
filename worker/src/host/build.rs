//! Compiles a host and the user's code, unless the cache has them and nothing that their compiler
//! read has changed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, thread};

use dmf_core::codec;
use dmf_core::dispatch::Assignment;
use serde::{Deserialize, Serialize};

use super::connection::HostConnection;
use super::error::StartError;
use super::observed;
use super::process::{HostProcess, Placement};
use crate::cache::UserCache;
use crate::language::{CommandLine, HostFolder, LanguageSupport};
use crate::observe::{Fact, Findings, Variables};
use crate::package::Files;
use crate::progress::TICK;

/// A compiler that takes longer than this is stuck.
const COMPILE_TIMEOUT: Duration = Duration::from_secs(600);

/// Compiles the host and then the user's code into `folder`. Returns what the compilers read.
pub fn compile_all(
    support: &dyn LanguageSupport,
    tool: &Path,
    folder: &HostFolder,
    resource: &[u8],
    assignment: &Assignment,
) -> Result<Findings, StartError> {
    let mut findings = Findings::default();
    let Some([host, code]) = support.compilations(tool, folder) else { return Ok(findings) };
    let (current_folder, root) = (env::current_dir()?, folder.path().to_string_lossy());
    let variables = Variables::choosing_code();
    let is_relative = |paths| env::split_paths(paths).any(|path| path.is_relative());
    let base = variables.values().any(is_relative).then_some(current_folder.as_os_str());
    // The hasher runs on from step to step, so the key of the user's code covers the host too.
    let mut key = blake3::Hasher::new();
    key.update(&codec::encode(&(env::consts::ARCH, &variables, base)));
    let host_files = codec::encode(&support.host_files());
    let steps = [(host, &host_files[..], &folder.built_host), (code, resource, &folder.built_code)];
    let build =
        Compilation { cache: UserCache::of_compiled_code(), folder, current_folder, assignment };
    for (command, sources, products) in steps {
        let words = command.iter().map(|word| word.to_string_lossy().replace(&*root, ""));
        key.update(&codec::encode(&words.collect::<Vec<_>>()));
        key.update(blake3::hash(sources).as_bytes());
        fs::create_dir(products)?;
        let compiled = build.step(&key.finalize(), &command, products)?;
        findings.found.extend(compiled.facts);
        findings.is_incomplete |= compiled.only_for_run.is_some();
    }
    Ok(findings)
}

/// What a compiler made, and when that can be used again.
#[derive(Serialize, Deserialize)]
struct Compiled {
    files: Files,
    /// What the compiler found: its own programs, headers, jars and so on.
    facts: Vec<Fact>,
    variables: Variables,
    /// The run that it was made for, if the compiler could not be observed.
    only_for_run: Option<u128>,
}

struct Compilation<'a> {
    cache: UserCache,
    folder: &'a HostFolder,
    current_folder: PathBuf,
    assignment: &'a Assignment,
}

impl Compilation<'_> {
    fn step(
        &self,
        key: &blake3::Hash,
        command: &CommandLine,
        products: &Path,
    ) -> Result<Compiled, StartError> {
        let began = Instant::now();
        let _lock = loop {
            // The holder of the lock may be compiling the same thing, so look after each try.
            let lock = self.cache.try_lock(key);
            if let Some(compiled) = self.cache.get(key).filter(|it| self.is_current(it)) {
                restore(&compiled.files, products)?;
                return Ok(compiled);
            }
            if lock.is_some() || began.elapsed() > COMPILE_TIMEOUT {
                break lock;
            }
            self.check_cancelled()?;
            thread::sleep(TICK);
        };
        let Findings { mut found, left, is_incomplete, .. } = self.compile(command)?;
        // A file that the compiler rewrites is its own record, such as the counts that ccache keeps.
        found.retain(|fact| left.iter().all(|written| written.path() != fact.path()));
        let compiled = Compiled {
            files: collect(products)?,
            facts: found,
            variables: Variables::of_this_process(),
            only_for_run: is_incomplete.then_some(self.assignment.run),
        };
        if let Err(error) = self.cache.put(key, &compiled) {
            tracing::debug!("cannot keep compiled code: {error}");
        }
        Ok(compiled)
    }

    fn is_current(&self, compiled: &Compiled) -> bool {
        let variables = compiled.variables.changed(&Variables::of_this_process());
        let mut unpacked = || Some(self.folder.code.clone());
        let change = |fact: &Fact| fact.change(&self.current_folder, &variables, &mut unpacked);
        compiled.only_for_run.is_none_or(|run| run == self.assignment.run)
            && (compiled.facts.iter().find_map(change))
                .inspect(|change| tracing::debug!("compiling again, since {change}"))
                .is_none()
    }

    fn compile(&self, command: &CommandLine) -> Result<Findings, StartError> {
        let (mut connection, descriptors) = HostConnection::new(false)?;
        let observer = observed::observer(command, None, self.folder, &connection)?;
        let mut compiler = HostProcess::spawn(
            command,
            &[],
            self.folder.path(),
            descriptors,
            Some(&observer),
            Placement::Background,
        )?;
        let (began, name) = (Instant::now(), command[0].display());
        let status = loop {
            connection.exchange(TICK)?;
            if let Some(status) = compiler.exited()? {
                break status;
            }
            self.check_cancelled()?;
            if began.elapsed() > COMPILE_TIMEOUT {
                return Err(StartError::Rejected(format!(
                    "{name} timed out after {COMPILE_TIMEOUT:?}"
                )));
            }
        };
        if status.success() {
            return Ok(observer.findings(0));
        }
        Err(StartError::Rejected(
            match self.folder.with_users_paths(connection.printed()).trim_end() {
                "" => format!("{name} ended with {status}"),
                message => message.to_owned(),
            },
        ))
    }

    fn check_cancelled(&self) -> Result<(), StartError> {
        if self.assignment.cancelled.is_cancelled() { Err(StartError::Cancelled) } else { Ok(()) }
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
