//! A dispatcher that hands out what a test gives it, and records what comes back.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, thread};

use async_trait::async_trait;
use bytes::Bytes;
use dmf_core::dispatch::{Assignment, DispatchError, Ticket};
use dmf_core::unit::{BaseType, Prototype, Type};
use dmf_core::value::Failure;
use dmf_core::*;
use gipsy_worker::{Packaged, Pool, Sources, package};
use lucid_frontend::python_imports;
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub struct Script {
    assignments: tokio::sync::Mutex<mpsc::UnboundedReceiver<Option<Assignment>>>,
    resources: Mutex<HashMap<ResourceId, Bytes>>,
    results: Mutex<HashMap<Signature, Computed>>,
    handed_back: Mutex<Vec<Signature>>,
    answered_twice: AtomicU64,
}

impl Script {
    fn write_resource(&self, bytes: Bytes) -> ResourceId {
        let id = ResourceId::of(&bytes);
        self.resources.lock().unwrap().insert(id, bytes);
        id
    }
}

#[async_trait]
impl DemandSource for Script {
    async fn read_demands(&self) -> Option<Assignment> {
        self.assignments.lock().await.recv().await.flatten()
    }

    async fn read_resource(&self, _: Ticket, id: ResourceId) -> Result<Bytes, DispatchError> {
        self.resources.lock().unwrap().get(&id).cloned().ok_or(DispatchError::NoResource(id))
    }

    fn write_results(&self, _: Ticket, results: Vec<Computed>) {
        let mut known = self.results.lock().unwrap();
        for result in results {
            let twice = known.insert(result.signature, result).is_some();
            self.answered_twice.fetch_add(twice.into(), Ordering::Relaxed);
        }
    }

    fn hand_back(&self, _: Ticket, demands: Vec<Signature>) {
        self.handed_back.lock().unwrap().extend(demands);
    }
}

/// A pool, with the run and the code that its next assignments belong to.
pub struct Rig {
    pub pool: Pool,
    pub code: Code,
    pub run: u128,
    pub run_ended: CancellationToken,
    pub timeout: Option<Duration>,
    /// A place for procedures to leave files, which they know as `SCRATCH`.
    pub scratch: TempDir,
    script: Arc<Script>,
    feed: mpsc::UnboundedSender<Option<Assignment>>,
    pub shared: Vec<Value>,
    cancelled: CancellationToken,
    serial: AtomicU64,
}

impl Rig {
    /// One slot, for built-in procedures.
    pub fn new() -> Self {
        let (feed, assignments) = mpsc::unbounded_channel();
        let script = Arc::new(Script {
            assignments: assignments.into(),
            resources: Mutex::default(),
            results: Mutex::default(),
            handed_back: Mutex::default(),
            answered_twice: AtomicU64::default(),
        });
        Self {
            pool: Pool::start(script.clone(), 1),
            code: Code::BuiltIn,
            run: 1,
            run_ended: CancellationToken::new(),
            timeout: None,
            shared: Vec::new(),
            scratch: TempDir::new().unwrap(),
            script,
            feed,
            cancelled: CancellationToken::new(),
            serial: AtomicU64::default(),
        }
    }

    /// One slot, for a segment that starts on line 11 of `case.ipl`.
    pub fn python(source: &str) -> Self {
        let mut rig = Self::new();
        let prelude = format!("import os, sys, time\nSCRATCH = {:?}", rig.scratch.path());
        let segments = [(2, &prelude[..]), (11, source.strip_prefix('\n').unwrap_or(source))];
        rig.offer(Language::Python, python_package(rig.scratch.path(), &segments).resource);
        rig
    }

    /// The same for any language, with no `SCRATCH`.
    pub fn of(language: Language, source: &str, prototypes: &[Prototype]) -> Self {
        let segments = [(11, source.strip_prefix('\n').unwrap_or(source))];
        Self::beside(&language.into(), folder_of(&[]).path(), &segments, prototypes)
    }

    /// One slot, for a unit of a `case.ipl` in `folder`.
    pub fn beside(
        unit: &Unit,
        folder: &Path,
        segments: &[(u32, &str)],
        prototypes: &[Prototype],
    ) -> Self {
        let mut rig = Self::new();
        let sources = Sources { unit, program: "case.ipl", folder, segments, prototypes };
        rig.offer(unit.language, package(&sources, python_imports).unwrap().resource);
        rig
    }

    pub fn offer(&mut self, language: Language, resource: Bytes) {
        let resource = self.script.write_resource(resource);
        self.code = Code::Hosted { language, resource, digest: Digest::default() };
    }

    /// Gives out one assignment, with a call for each list of arguments.
    pub fn assign(&self, name: &str, calls: impl IntoIterator<Item = Vec<Value>>) -> Assignment {
        let procedure = Arc::new(Procedure::new(name, self.code.clone()));
        let demand = |arguments| {
            let serial = u128::from(self.serial.fetch_add(1, Ordering::Relaxed));
            let signature = Signature(serial.to_be_bytes());
            Demand { signature, procedure: procedure.clone(), arguments, seed: serial as u64 }
        };
        let assignment = Assignment {
            ticket: Ticket(0),
            demands: calls.into_iter().map(demand).collect(),
            shared: self.shared.clone(),
            gpus: Vec::new(),
            timeout: self.timeout,
            observed: false,
            cancelled: self.cancelled.child_token(),
            run: self.run,
            run_ended: self.run_ended.clone(),
        };
        self.feed.send(Some(assignment.clone())).unwrap();
        assignment
    }

    pub fn result(&self, demand: &Demand) -> Option<Computed> {
        self.script.results.lock().unwrap().get(&demand.signature).cloned()
    }

    pub fn handed_back(&self) -> Vec<Signature> {
        self.script.handed_back.lock().unwrap().clone()
    }

    /// Waits for all of an assignment's results, giving out again what is handed back.
    pub fn settle(&self, assignment: &Assignment) -> Vec<Computed> {
        let result = |demand| {
            eventually("a result", || {
                let mut back = std::mem::take(&mut *self.script.handed_back.lock().unwrap());
                back.sort();
                let again = |demand: &&Demand| back.binary_search(&demand.signature).is_ok();
                if !back.is_empty() {
                    let demands = assignment.demands.iter().filter(again).cloned().collect();
                    self.feed.send(Some(Assignment { demands, ..assignment.clone() })).unwrap();
                }
                self.result(demand)
            })
        };
        assignment.demands.iter().map(result).collect()
    }

    pub fn compute(&self, name: &str, arguments: &[Value]) -> Computed {
        self.settle(&self.assign(name, [arguments.to_vec()])).remove(0)
    }

    pub fn call(&self, name: &str, arguments: &[Value]) -> Value {
        returned(&self.compute(name, arguments))
    }

    /// The printed value of a call.
    pub fn show(&self, name: &str, arguments: &[Value]) -> String {
        self.call(name, arguments).to_string()
    }

    /// The cause of a call's error.
    pub fn cause(&self, name: &str, arguments: &[Value]) -> String {
        failure(self.call(name, arguments)).cause
    }

    /// Tells one slot to end.
    pub fn dismiss(&self) {
        self.feed.send(None).unwrap();
    }

    /// Waits for a procedure to make a file in `SCRATCH`, and reads it.
    pub fn note(&self, name: &str) -> String {
        note(&self.scratch.path().join(name))
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.cancelled.cancel();
        (0..self.pool.slots()).for_each(|_| self.dismiss());
        futures::executor::block_on(self.pool.ended());
        let twice = self.script.answered_twice.load(Ordering::Relaxed);
        assert!(twice == 0 || thread::panicking(), "{twice} demands were answered twice");
    }
}

pub fn python_package(folder: &Path, segments: &[(u32, &str)]) -> Packaged {
    let (unit, program) =
        (&Language::Python.into(), &folder.join("case.ipl").display().to_string());
    package(&Sources { unit, program, folder, segments, prototypes: &[] }, python_imports).unwrap()
}

pub const INT: BaseType = BaseType::Integer { bits: 32, signed: true };

/// A prototype on line 2.
pub fn prototype(result: BaseType, name: &str, parameters: &[BaseType]) -> Prototype {
    let scalar = |base| Type { base, rank: 0 };
    let parameters = parameters.iter().copied().map(scalar).collect();
    Prototype {
        name: name.into(),
        target: name.into(),
        parameters,
        result: scalar(result),
        line: 2,
    }
}

pub fn array(items: impl IntoIterator<Item = Value>) -> Value {
    Value::array(items.into_iter().collect()).unwrap()
}

/// A field that the generator can read without a demand.
pub fn field(object: &Value, name: &str) -> Option<String> {
    let Value::Object(object) = object else { panic!("not an object: {object}") };
    object.field(name).map(Value::to_string)
}

/// Checks that a slow call, the first of `name(1)`, `name(0)`, `name(0)`, holds up no other.
pub fn assert_hands_back(rig: &Rig, name: &str) {
    let assignment = rig.assign(name, each([1, 0, 0]));
    eventually("demands to be handed back", || (rig.handed_back().len() == 2).then_some(()));
    assert!(rig.settle(&assignment).iter().map(returned).eq([1, 0, 0].map(Value::Int)));
}

pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(90), "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// Waits for a file that ends with a line end.
pub fn note(path: &Path) -> String {
    eventually("a file", || fs::read_to_string(path).ok().filter(|text| text.ends_with('\n')))
}

/// Waits for each of the processes whose ids `ids` lists to end.
pub fn await_death(ids: &str) {
    assert!(!ids.trim().is_empty());
    for id in ids.split_whitespace() {
        eventually("a process to end", || (!is_running(id)).then_some(()));
    }
}

/// An orphan that nobody reaps stays listed, as a zombie.
pub fn is_running(id: &str) -> bool {
    fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// Calls of one integer argument each.
pub fn each(numbers: impl IntoIterator<Item = i64>) -> Vec<Vec<Value>> {
    numbers.into_iter().map(|number| vec![Value::Int(number)]).collect()
}

pub fn returned(computed: &Computed) -> Value {
    match &computed.outcome {
        Outcome::Returned(value) => value.clone(),
        other => panic!("no value: {other:?}"),
    }
}

pub fn failure(value: Value) -> Failure {
    match value {
        Value::Error(failure) => (*failure).clone(),
        other => panic!("not an error: {other}"),
    }
}

pub fn text(value: Value) -> String {
    match value {
        Value::Str(text) => text.to_string(),
        other => panic!("not a string: {other:?}"),
    }
}

pub fn unusable(computed: &Computed) -> &str {
    match &computed.outcome {
        Outcome::Unusable(message) => message,
        other => panic!("not unusable: {other:?}"),
    }
}

pub fn crashed(computed: &Computed) -> &str {
    match &computed.outcome {
        Outcome::Crashed(message) => message,
        other => panic!("not a crash: {other:?}"),
    }
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}

pub fn folder_of(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (path, content) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}
