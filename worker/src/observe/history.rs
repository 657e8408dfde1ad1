//! Turns the findings of a host's calls into the lists of facts that their results depend on.
//!
//! A host may keep what a call has read, so each later call depends on that too. Each such call
//! adds one list, whose parent is the list before. A file whose path was an argument is left out of
//! that chain, and counts only for the calls that are given it.

use std::path::{Path, PathBuf};

use dmf_core::Value;
use dmf_core::observation::{Dependence, ListId, News, Observation};
use dmf_core::signature::LARGE;
use rustc_hash::{FxHashMap, FxHashSet};

use super::fact::{Answer, Fact, ListBody, Start, Subject};
use super::files::PathHasher;
use super::findings::Findings;

pub struct History {
    /// The worker's current folder.
    folder: PathBuf,
    /// Whether a call can see what earlier calls in the host have done.
    calls_share_memory: bool,
    start: ListId,
    /// The list of all that the host may have kept.
    kept: ListId,
    /// The facts in that list and its parents.
    kept_facts: FxHashSet<(Subject, Answer)>,
    /// Where calls share no memory, the other facts that some call has found.
    seen_facts: FxHashSet<(Subject, Answer)>,
    /// What calls found out about the absolute paths that they were given.
    given: FxHashMap<PathBuf, Vec<Fact>>,
    made: FxHashSet<ListId>,
    untold: News,
    /// Whether the host may have kept something that could not be observed.
    is_incomplete: bool,
}

impl History {
    /// Begins with what compiling and loading the code found.
    pub fn new(start: Start, loading: Findings, folder: PathBuf, calls_share_memory: bool) -> Self {
        let start_list = ListBody::Start(start).list(Vec::new());
        let start = start_list.id();
        let mut history = Self {
            folder,
            calls_share_memory,
            start,
            kept: start,
            kept_facts: FxHashSet::default(),
            seen_facts: FxHashSet::default(),
            given: FxHashMap::default(),
            made: FxHashSet::default(),
            untold: News { lists: vec![start_list], changed: Vec::new() },
            is_incomplete: loading.is_incomplete,
        };
        history.note_changes(&loading.changed);
        history.keep([loading.found, loading.left].concat());
        history
    }

    /// What to report with the result of a call that had these arguments and findings.
    pub fn observe(&mut self, arguments: &[Value], findings: Findings) -> Observation {
        let Findings { mut found, left, changed, is_incomplete } = findings;
        self.note_changes(&changed);
        found.retain(|fact| !self.kept_facts.contains(&key(fact)));
        let list = if self.calls_share_memory {
            let own = self.keep_unless_given(arguments, found);
            self.add(self.kept, [own, left].concat())
        } else {
            // Most of what such a call finds, every call finds, and one list of that serves them all.
            let (new, usual) =
                found.into_iter().partition(|fact| self.seen_facts.insert(key(fact)));
            let usual = self.add(self.kept, usual);
            self.add(usual, [new, left].concat())
        };
        self.is_incomplete |= is_incomplete;
        let dependence =
            if self.is_incomplete { Dependence::Unknown } else { Dependence::Facts(list) };
        let has_news = !self.untold.lists.is_empty() || !self.untold.changed.is_empty();
        Observation { dependence, news: has_news.then(|| std::mem::take(&mut self.untold).into()) }
    }

    /// Adds facts to the chain, and returns instead those about the paths among the arguments,
    /// with what earlier calls found out about them.
    fn keep_unless_given(&mut self, arguments: &[Value], found: Vec<Fact>) -> Vec<Fact> {
        if found.is_empty() && self.given.is_empty() {
            return Vec::new();
        }
        let mut paths = Vec::new();
        arguments.iter().for_each(|argument| add_paths(argument, &self.folder, &mut paths));
        paths.sort();
        paths.dedup();
        let mut others = Vec::new();
        for fact in found {
            match fact.path().map(|path| self.folder.join(path)) {
                Some(path) if paths.binary_search(&path).is_ok() => {
                    let known = self.given.entry(path).or_default();
                    if !known.iter().any(|it| key(it) == key(&fact)) {
                        known.push(fact);
                    }
                }
                _ => others.push(fact),
            }
        }
        self.keep(others);
        paths.iter().filter_map(|path| self.given.get(path)).flatten().cloned().collect()
    }

    fn keep(&mut self, facts: Vec<Fact>) {
        self.kept_facts.extend(facts.iter().map(key));
        self.kept = self.add(self.kept, facts);
    }

    /// The list that adds these facts to another.
    fn add(&mut self, parent: ListId, facts: Vec<Fact>) -> ListId {
        if facts.is_empty() {
            return parent;
        }
        let mut parents = vec![self.start, parent];
        parents.dedup();
        let list = ListBody::Facts(facts).list(parents);
        let id = list.id();
        if self.made.insert(id) {
            self.untold.lists.push(list);
        }
        id
    }

    fn note_changes(&mut self, paths: &[PathBuf]) {
        let mut hasher = PathHasher::default();
        self.untold.changed.extend(paths.iter().map(|path| hasher.hash(path)));
    }
}

fn key(fact: &Fact) -> (Subject, Answer) {
    (fact.subject.clone(), fact.answer)
}

/// Adds each text in a value as an absolute path. A large value is data, and is not searched.
fn add_paths(value: &Value, folder: &Path, paths: &mut Vec<PathBuf>) {
    match value.view() {
        _ if value.size() >= LARGE => {}
        Value::Str(text) => paths.push(folder.join(&**text)),
        // A path object prints as its path.
        Value::Object(object) => paths.push(folder.join(&*object.label)),
        Value::Array(items) => items.iter().for_each(|item| add_paths(item, folder, paths)),
        Value::Record(fields) => fields.iter().for_each(|(_, it)| add_paths(it, folder, paths)),
        _ => {}
    }
}
