//! Works out which file a system call means, whether results depend on that file, and which
//! procedure call the system call belongs to.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Component, Path, PathBuf};

use dmf_core::Language;

use super::fact::Subject;
use super::files::{self, PYTHON_CACHE};
use super::findings::{Collector, Findings};
use super::question::{FactAnswer, Question};
use super::seccomp::PausedCall;
use super::system_calls::{self, Action, Effect, PathArgument};
use super::temporary::{self, SHARED_MEMORY};

/// The Python host looks for a file in this folder to say that a variable was read.
const VARIABLES: &str = "/gipsy-variable";
/// These paths are not observed, since they describe running processes, the hardware or the
/// network. The libraries that the loader's cache leads to are observed when they are opened.
const IGNORED: [&str; 6] =
    ["/proc", "/sys", "/dev", "/etc/ld.so.cache", "/etc/resolv.conf", "/etc/hosts"];
/// The prefixes of the files that semaphores and OpenMP keep in shared memory until their process ends.
const SHARED_MEMORY_LOCKS: [&str; 2] = ["sem.", "__KMP"];
/// A packaged file with one of these extensions is code, which the result's signature covers.
const CODE: [&str; 3] = ["py", "pyc", "so"];

/// What the observer must know of the process that it watches.
pub struct ObservedProcess {
    /// The program that is run. What launches it is not observed.
    pub program: OsString,
    /// The language of a host, or `None` for a compiler.
    pub language: Option<Language>,
    /// The worker's current folder.
    pub current_folder: PathBuf,
    /// The process's own temporary folder.
    pub own_folder: PathBuf,
    /// The folder in that one which holds the user's files.
    pub code_folder: PathBuf,
    /// Gives the number of the call that is running, counted from 1. Loading is call 0.
    pub current_call: Box<dyn Fn() -> u64 + Send>,
}

pub struct Recorder {
    process: ObservedProcess,
    /// The process's first thread, once it runs the program.
    main_thread: Option<u32>,
    /// Whether the process has touched the user's files. Until then only the interpreter runs.
    has_reached_code: bool,
    running: Collector,
    /// The call that `running` collects for.
    call: u64,
    /// The findings of earlier calls that have not been taken, with the number of each.
    finished: VecDeque<(u64, Findings)>,
    /// The number of the first call whose findings have not been taken.
    untaken: u64,
}

impl Recorder {
    pub fn new(process: ObservedProcess) -> Self {
        Self {
            running: Collector::new(process.current_folder.clone()),
            process,
            main_thread: None,
            has_reached_code: false,
            call: 0,
            finished: VecDeque::new(),
            untaken: 0,
        }
    }

    /// Makes the findings of this call and all later ones incomplete.
    pub fn mark_incomplete(&mut self) {
        self.running.is_incomplete = true;
    }

    /// The findings of a call that has ended. Calls are taken in order.
    pub fn take(&mut self, call: u64) -> Findings {
        self.untaken = call + 1;
        match self.finished.pop_front_if(|(finished, _)| *finished <= call) {
            Some((_, findings)) => findings,
            None if self.call <= call => self.running.finish(),
            None => Findings { is_incomplete: self.running.is_incomplete, ..Findings::default() },
        }
    }

    pub fn record(&mut self, paused: &PausedCall) {
        if self.main_thread.is_none() && !self.is_start(paused) {
            return;
        }
        // What a thread does between two calls counts toward the later one.
        let call = (self.process.current_call)().max(self.untaken);
        if call > self.call && self.call >= self.untaken {
            // The next call could change what the last one wrote, so that is looked at first.
            self.finished.push_back((self.call, self.running.finish()));
        }
        self.call = call;
        match system_calls::effect(paused) {
            Effect::Uses(uses) => {
                uses.into_iter()
                    .for_each(|(action, named)| self.note(action, named, paused.thread()));
            }
            Effect::AsksForCurrentFolder => self.note_name_of_current_folder(),
            Effect::Unknown => self.mark_incomplete(),
        }
    }

    fn is_start(&mut self, paused: &PausedCall) -> bool {
        if system_calls::runs_a_program(paused) {
            match paused.read_text(paused.argument(0)) {
                Ok(program) if program != self.process.program => return false,
                Ok(_) => {}
                Err(_) => self.mark_incomplete(),
            }
            self.main_thread = Some(paused.thread());
        }
        self.main_thread.is_some()
    }

    fn note(&mut self, action: Action, PathArgument { base, path }: PathArgument, thread: u32) {
        let is_absolute = Path::new(&path).is_absolute();
        if path.is_empty() && !matches!(action, Action::List | Action::Run) {
            return;
        }
        let base = if is_absolute { Ok(PathBuf::new()) } else { fs::read_link(base) };
        // The descriptor is not open, or is no file's, so the system call will fail.
        let Some(absolute) = base.ok().map(|base| base.join(&path)).filter(|it| it.is_absolute())
        else {
            return;
        };
        let absolute = self.running.without_own_detours(action, absolute.components().collect());
        if let Ok(name) = absolute.strip_prefix(VARIABLES) {
            return self.running.note_fact(Subject::Variable(name.into()), || FactAnswer::File);
        }
        if absolute.components().any(|part| part == Component::Normal(PYTHON_CACHE.as_ref())) {
            return;
        }
        if absolute.starts_with(&self.process.own_folder) {
            return self.note_packaged_file(action, &absolute);
        }
        if is_ignored(&absolute) {
            return;
        }
        let path = self.path_to_keep(&absolute, is_absolute);
        // A shell function runs in a subshell, so it cannot keep a file until its host exits.
        let may_keep = self.call == 0 || self.process.language != Some(Language::Shell);
        if may_keep
            && temporary::makes_temporary(action, &absolute, self.process.own_folder.parent())
        {
            self.running.temporary.insert(path);
        }
        let is_python = self.process.language == Some(Language::Python);
        if action == Action::List && is_python && !self.has_reached_code {
            let (question, folder) = (Question::PythonStartNames, &self.process.current_folder);
            let answer = || files::ask(question, &absolute, folder).0;
            return self.running.note_fact(Subject::Path(path.into(), question), answer);
        }
        // A Python module reports the variables that it reads, and a file that a compiler reads is
        // not run. Any other file may be code that reads variables unseen.
        let is_module = is_python
            && self.main_thread == Some(thread)
            && absolute.extension() == Some(OsStr::new("py"));
        self.running.note(action, path, self.process.language.is_some() && !is_module);
    }

    /// The path to record. One below the current folder is made relative, to be checked from
    /// wherever the call would run. If the process gave it as absolute, the call depends on that
    /// folder too.
    fn path_to_keep<'a>(&mut self, absolute: &'a Path, was_absolute: bool) -> &'a Path {
        match absolute.strip_prefix(&self.process.current_folder) {
            Ok(relative) if was_absolute && relative.as_os_str().is_empty() => {
                self.note_name_of_current_folder();
                absolute
            }
            Ok(relative) if was_absolute => {
                self.depend_on_current_folder();
                relative
            }
            Ok(relative) if relative.as_os_str().is_empty() => Path::new("."),
            Ok(relative) => relative,
            Err(_) => absolute,
        }
    }

    /// A compiler's products do not depend on the name of the folder that it runs in.
    fn note_name_of_current_folder(&mut self) {
        if self.process.language.is_some() {
            self.depend_on_current_folder();
        }
    }

    fn depend_on_current_folder(&mut self) {
        let answer = || files::hash_of_path(&self.process.current_folder);
        self.running.note_fact(Subject::CurrentFolder, answer);
    }

    /// In the process's own folder, only the data files of packages count.
    fn note_packaged_file(&mut self, action: Action, absolute: &Path) {
        let Ok(path) = absolute.strip_prefix(&self.process.code_folder) else { return };
        self.has_reached_code = true;
        let is_code = path.extension().is_some_and(|ending| CODE.iter().any(|it| ending == *it));
        let question = match action {
            Action::List if !path.as_os_str().is_empty() => Question::Names,
            _ if is_code || path.components().count() < 2 => return,
            Action::Find => Question::Kind,
            Action::Stat | Action::StatLink | Action::Read | Action::Run => Question::Contents,
            _ => return,
        };
        let answer = || files::ask(question, absolute, &self.process.current_folder).0;
        self.running.note_fact(Subject::Packaged(path.into(), question), answer);
    }
}

fn is_ignored(absolute: &Path) -> bool {
    // SQLite keeps this index beside a database for as long as the database is open.
    if absolute.as_os_str().as_encoded_bytes().ends_with(b"-shm") {
        return true;
    }
    match absolute.strip_prefix(SHARED_MEMORY) {
        Ok(name) => SHARED_MEMORY_LOCKS.iter().any(|it| name.to_string_lossy().starts_with(it)),
        Err(_) => IGNORED.iter().any(|it| absolute.starts_with(it)),
    }
}
