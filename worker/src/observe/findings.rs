//! Collects the facts of one call: the files as it found them, and those that it wrote as it left
//! them.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::fact::{Fact, Subject};
use super::files::{self, Stamp};
use super::question::{FactAnswer, Question};
use super::system_calls::Action;
use super::temporary::TemporaryPaths;

/// A larger file is known by its stamp, so that reading a little of it does not cost reading it all.
const LARGEST_HASHED: u64 = 256 << 20;
/// The kernel follows this many links in one path.
const MOST_LINKS: usize = 40;
/// The kernel follows `#!` lines this deep, and reads this much of each.
const INTERPRETERS: usize = 4;
const INTERPRETER_LINE: u64 = 256;

/// What one call depends on. Paths are absolute, or start in the worker's current folder.
#[derive(Debug, Default)]
pub struct Findings {
    /// What it found, before it changed anything.
    pub found: Vec<Fact>,
    /// The files and folders that it wrote or removed, as it left them.
    pub left: Vec<Fact>,
    /// The facts about the host's temporary files, each with the name that was chosen at random.
    pub temporary: Vec<(OsString, Fact)>,
    /// The absolute paths that it changed, with the folders whose names it changed.
    pub changed: Vec<PathBuf>,
    /// Whether it used files that could not be observed.
    pub is_incomplete: bool,
}

struct NotedFact {
    fact: Fact,
    /// Whether the call saw the contents of a file, which then count even if it replaces them.
    was_read: bool,
}

/// The findings of the call that is running.
#[derive(Default)]
pub struct Collector {
    /// The worker's current folder.
    folder: PathBuf,
    found: BTreeMap<Subject, NotedFact>,
    /// Each path that the call may have changed, with its stamp before.
    written: BTreeMap<PathBuf, Option<Stamp>>,
    appended: BTreeMap<PathBuf, Option<Stamp>>,
    /// The folders that the call made or moved into place. Every file in them counts as written.
    own_folders: BTreeSet<PathBuf>,
    /// The files that any call of this host has appended to.
    logs: BTreeSet<PathBuf>,
    /// The files that any call of this host has opened to read.
    opened: BTreeSet<PathBuf>,
    pub temporary: TemporaryPaths,
    pub is_incomplete: bool,
}

impl Collector {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, ..Self::default() }
    }

    /// Notes what is about to be done to a path. `may_read_variables` is as in [`Fact`].
    pub fn note(&mut self, action: Action, path: &Path, may_read_variables: bool) {
        let absolute = self.folder.join(path);
        match action {
            Action::Find => _ = self.ask(Question::Kind, path),
            Action::ReadLink => _ = self.ask(Question::Link, path),
            Action::List => _ = self.ask(Question::Names, path),
            Action::StatLink if absolute.is_symlink() => _ = self.ask(Question::Link, path),
            Action::Stat | Action::StatLink => {
                // Python opens the compiled form of a module, and only asks about its source.
                let is_read = self.opened.contains(path) || path.extension() == Some("py".as_ref());
                let question =
                    if is_read { contents_or_stamp(&absolute) } else { Question::Status };
                if let Some(found) = self.ask(question, path) {
                    found.fact.may_read_variables |= may_read_variables && is_read;
                }
            }
            Action::Read => self.read(path, may_read_variables),
            Action::Run => {
                let programs =
                    std::iter::successors(Some(path.to_owned()), |it| self.interpreter(it));
                for program in programs.take(1 + INTERPRETERS).collect::<Vec<_>>() {
                    self.read(&program, true);
                }
            }
            Action::Append => {
                self.logs.insert(path.into());
                self.appended.entry(path.into()).or_insert_with(|| Stamp::of_path(&absolute));
            }
            Action::MakeFolder | Action::MakePrivateFolder if absolute.exists() => {
                _ = self.ask(Question::Kind, path)
            }
            Action::MakeFolder | Action::MakePrivateFolder | Action::MoveHere => {
                self.write(path);
                self.own_folders.insert(path.into());
            }
            Action::MoveAway => {
                if !self.appended.contains_key(path) {
                    self.read(path, false);
                }
                self.write(path);
            }
            Action::Write | Action::ChangeName | Action::MakePrivateFile => self.write(path),
        }
    }

    /// Notes a fact that the caller has found out. The first about each subject counts.
    pub fn note_fact(&mut self, subject: Subject, answer: impl FnOnce() -> FactAnswer) {
        let found = |subject: &Subject| Fact::new(subject.clone(), answer());
        self.found
            .entry(subject)
            .or_insert_with_key(|it| NotedFact { fact: found(it), was_read: true });
    }

    fn is_written(&self, path: &Path) -> bool {
        self.written.contains_key(path) || path.ancestors().any(|it| self.own_folders.contains(it))
    }

    /// Spells an absolute path without the links and folders that the host made on the way to it,
    /// since they may be gone when the fact is checked.
    pub fn without_own_detours(&self, action: Action, mut path: PathBuf) -> PathBuf {
        // Most calls make nothing. Every folder in `own_folders` is in `written` too.
        if self.written.is_empty() && self.temporary.is_empty() {
            return path;
        }
        for _ in 0..MOST_LINKS {
            match self.without_first_detour(action, &path) {
                Some(shorter) => path = shorter,
                None => break,
            }
        }
        path
    }

    fn without_first_detour(&self, action: Action, path: &Path) -> Option<PathBuf> {
        let (mut start, mut rest) = (PathBuf::new(), path.components());
        while let Some(part) = rest.next() {
            start.push(part);
            let kept = start.strip_prefix(&self.folder).unwrap_or(&start);
            if !self.is_written(kept) && self.temporary.name(kept).is_none() {
                continue;
            }
            let mut after = rest.clone();
            let next = after.next();
            if (next.is_some() || action.follows_link())
                && let Ok(target) = fs::read_link(&start)
            {
                return Some(start.with_file_name(target).components().chain(rest).collect());
            }
            if next == Some(Component::ParentDir) {
                return Some(start.parent()?.components().chain(after).collect());
            }
        }
        None
    }

    /// Asks about a path, unless the call has done so already, or has put it there itself.
    fn ask(&mut self, question: Question, path: &Path) -> Option<&mut NotedFact> {
        if self.is_written(path) {
            return None;
        }
        let subject = Subject::Path(path.into(), question);
        let found = || NotedFact { fact: fact(question, path, &self.folder), was_read: false };
        Some(self.found.entry(subject).or_insert_with(found))
    }

    fn read(&mut self, path: &Path, may_read_variables: bool) {
        let absolute = self.folder.join(path);
        if self.is_written(path) {
            return;
        }
        // The hash replaces the status, so that touching the file changes nothing.
        self.found.remove(&Subject::Path(path.into(), Question::Status));
        self.opened.insert(path.into());
        let Some(found) = self.ask(contents_or_stamp(&absolute), path) else { return };
        found.was_read = matches!(found.fact.answer, FactAnswer::Hash(_));
        found.fact.may_read_variables |= may_read_variables && found.was_read;
        // What is later reached through this folder is known by its real path.
        if found.fact.answer == FactAnswer::Folder
            && fs::canonicalize(&absolute).is_ok_and(|real| real != absolute)
        {
            self.ask(Question::RealPath, path);
        }
    }

    fn write(&mut self, path: &Path) {
        let before = self.appended.remove(path);
        let before = || before.unwrap_or_else(|| Stamp::of_path(&self.folder.join(path)));
        self.written.entry(path.into()).or_insert_with(before);
    }

    /// The program that a script's `#!` line names. The kernel opens it without a system call.
    fn interpreter(&self, script: &Path) -> Option<PathBuf> {
        let script = Some(self.folder.join(script)).filter(|script| script.is_file())?;
        let mut start = Vec::new();
        File::open(script).ok()?.take(INTERPRETER_LINE).read_to_end(&mut start).ok()?;
        let line = start.strip_prefix(b"#!")?.trim_ascii_start();
        let program = line.split(u8::is_ascii_whitespace).next()?;
        Some(OsStr::from_bytes(program).into())
    }

    /// Ends the call, which must have returned, and starts afresh for the next.
    pub fn finish(&mut self) -> Findings {
        let mut findings = Findings { is_incomplete: self.is_incomplete, ..Findings::default() };
        if self.found.is_empty() && self.written.is_empty() && self.appended.is_empty() {
            return findings;
        }
        // A call often looks at a path before it writes there, and what it left is what counts.
        for NotedFact { fact, was_read } in std::mem::take(&mut self.found).into_values() {
            let is_own = |path: &Path| self.written.contains_key(path) || self.logs.contains(path);
            if was_read || !fact.path().is_some_and(is_own) {
                findings.found.push(fact);
            }
        }
        for folder in std::mem::take(&mut self.own_folders) {
            self.note_contents_as_written(&folder);
        }
        let written = std::mem::take(&mut self.written).into_iter().map(|path| (path, true));
        let appended = std::mem::take(&mut self.appended).into_iter().map(|path| (path, false));
        for ((path, before), counts) in written.chain(appended) {
            let absolute = self.folder.join(&path);
            let now = Stamp::of_path(&absolute);
            // A temporary file was not there before, and is not there now.
            if counts && (before.is_some() || now.is_some()) {
                findings.left.push(fact(contents_or_stamp(&absolute), &path, &self.folder));
            }
            if before.is_some() != now.is_some() {
                findings.changed.extend(absolute.parent().map(Path::to_owned));
            }
            if before != now {
                findings.changed.push(absolute);
            }
        }
        for facts in [&mut findings.found, &mut findings.left] {
            facts.retain(|fact| {
                let name = fact.path().and_then(|path| self.temporary.name(path));
                findings.temporary.extend(name.map(|name| (name.into(), fact.clone())));
                name.is_none()
            });
        }
        self.temporary.end_call(&self.folder);
        findings
    }

    /// A folder that was moved into place brings files that were written under other paths.
    fn note_contents_as_written(&mut self, folder: &Path) {
        let mut folders = vec![folder.to_owned()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(self.folder.join(&folder)).into_iter().flatten().flatten() {
                let path = folder.join(entry.file_name());
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push(path.clone());
                }
                self.written.entry(path).or_insert(None);
            }
        }
    }
}

fn contents_or_stamp(path: &Path) -> Question {
    let is_large = fs::metadata(path).is_ok_and(|file| file.len() > LARGEST_HASHED);
    if is_large { Question::Stamp } else { Question::Contents }
}

fn fact(question: Question, path: &Path, folder: &Path) -> Fact {
    let (answer, stamp) = files::ask(question, &folder.join(path), folder);
    Fact { stamp, ..Fact::new(Subject::Path(path.into(), question), answer) }
}
