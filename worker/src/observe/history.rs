//! Turns the findings of a host's calls into the lists of facts that their results depend on.
//!
//! A host may keep what a call has read, so each later call depends on that too. Each such call
//! adds one list, whose parent is the list before. A file whose path was an argument is left out of
//! that chain, and counts only for the calls that are given it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use dmf_core::observation::{Dependence, ListId, News, Observation};
use dmf_core::signature::LARGE;
use dmf_core::{Value, codec};
use memchr::memmem;
use rustc_hash::{FxHashMap, FxHashSet};

use super::fact::{Fact, HostStart, ListBody, Subject};
use super::files::PathHasher;
use super::findings::Findings;
use super::question::FactAnswer;

pub struct History {
    /// The worker's current folder.
    folder: PathBuf,
    /// Whether a call can see what earlier calls in the host have done.
    calls_share_memory: bool,
    start: ListId,
    /// The latest list in the chain of facts that the host may remember from earlier calls.
    chain: ListId,
    /// The facts in that list and its parents.
    chain_facts: FxHashSet<(Subject, FactAnswer)>,
    /// Where calls share no memory, the other facts that some call has found.
    seen_facts: FxHashSet<(Subject, FactAnswer)>,
    /// What calls found out about the absolute paths that they were given.
    given: FxHashMap<PathBuf, Vec<Fact>>,
    made: FxHashSet<ListId>,
    unreported: News,
    /// Whether the host may have kept something that could not be observed.
    is_incomplete: bool,
}

impl History {
    /// Begins with what compiling and loading the code found.
    pub fn new(
        start: HostStart,
        loading: Findings,
        folder: PathBuf,
        calls_share_memory: bool,
    ) -> Self {
        let start_list = ListBody::Start(start).list(Vec::new());
        let start = start_list.id();
        let mut history = Self {
            folder,
            calls_share_memory,
            start,
            chain: start,
            chain_facts: FxHashSet::default(),
            seen_facts: FxHashSet::default(),
            given: FxHashMap::default(),
            made: FxHashSet::default(),
            unreported: News { lists: vec![start_list], changed: Vec::new() },
            is_incomplete: loading.is_incomplete,
        };
        history.note_changes(&loading.changed);
        history.extend_chain([loading.found, loading.left].concat());
        history
    }

    /// What to report with the result of a call that had these arguments and findings.
    pub fn observe(
        &mut self,
        arguments: &[Value],
        result: Option<&Value>,
        findings: Findings,
    ) -> Observation {
        let Findings { mut found, mut left, temporary, changed, is_incomplete } = findings;
        if !temporary.is_empty() {
            // A temporary file counts only if the program learns its name, and so can use it.
            let values = codec::encode(&(arguments, result));
            let is_named = |name: &OsStr| memmem::find(&values, name.as_encoded_bytes()).is_some();
            left.extend(temporary.into_iter().filter(|it| is_named(&it.0)).map(|it| it.1));
        }
        self.note_changes(&changed);
        found.retain(|fact| !self.chain_facts.contains(&key(fact)));
        let list = if self.calls_share_memory {
            let own = self.extend_chain_unless_given(arguments, found);
            self.add(self.chain, [own, left].concat())
        } else {
            // Most facts, such as those about libraries, are found by every call. They go in a list
            // of their own, which all those calls share.
            let (new, usual) =
                found.into_iter().partition(|fact| self.seen_facts.insert(key(fact)));
            let usual = self.add(self.chain, usual);
            self.add(usual, [new, left].concat())
        };
        self.is_incomplete |= is_incomplete;
        let dependence =
            if self.is_incomplete { Dependence::Unknown } else { Dependence::Facts(list) };
        let has_news = !self.unreported.lists.is_empty() || !self.unreported.changed.is_empty();
        Observation {
            dependence,
            news: has_news.then(|| std::mem::take(&mut self.unreported).into()),
        }
    }

    /// Adds the `found` facts to the chain, except those about paths among the arguments. Returns
    /// all the facts about those paths, from this call and earlier ones.
    fn extend_chain_unless_given(&mut self, arguments: &[Value], found: Vec<Fact>) -> Vec<Fact> {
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
        self.extend_chain(others);
        paths.iter().filter_map(|path| self.given.get(path)).flatten().cloned().collect()
    }

    fn extend_chain(&mut self, facts: Vec<Fact>) {
        self.chain_facts.extend(facts.iter().map(key));
        self.chain = self.add(self.chain, facts);
    }

    /// Makes the list that adds `facts` to `parent`, and queues it to be reported if it is new.
    fn add(&mut self, parent: ListId, facts: Vec<Fact>) -> ListId {
        if facts.is_empty() {
            return parent;
        }
        let mut parents = vec![self.start, parent];
        parents.dedup();
        let list = ListBody::Facts(facts).list(parents);
        let id = list.id();
        if self.made.insert(id) {
            self.unreported.lists.push(list);
        }
        id
    }

    fn note_changes(&mut self, paths: &[PathBuf]) {
        let mut hasher = PathHasher::default();
        self.unreported.changed.extend(paths.iter().map(|path| hasher.hash(path)));
    }
}

fn key(fact: &Fact) -> (Subject, FactAnswer) {
    (fact.subject.clone(), fact.answer)
}

/// Adds each text in a value as an absolute path. A large value is data, and is not searched.
fn add_paths(value: &Value, folder: &Path, paths: &mut Vec<PathBuf>) {
    match value.view() {
        _ if value.size() >= LARGE => {}
        Value::Str(text) => paths.push(folder.join(&**text)),
        Value::Object(object) => {
            // A path object prints as its path.
            paths.push(folder.join(&*object.label));
            object.fields.iter().for_each(|(_, it)| add_paths(it, folder, paths));
        }
        Value::Array(items) => items.iter().for_each(|item| add_paths(item, folder, paths)),
        Value::Record(fields) => fields.iter().for_each(|(_, it)| add_paths(it, folder, paths)),
        _ => {}
    }
}
