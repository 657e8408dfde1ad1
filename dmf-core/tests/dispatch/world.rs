//! Generators and workers on faulty brokers, with a record of every call that starts.

use std::collections::BTreeMap;
use std::io;
use std::ops::{Deref, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use dmf_core::agent::NodeId;
use dmf_core::dispatch::Assignment;
use dmf_core::dispatcher::{Fleet, GeneratorSettings, WorkerSettings};
use dmf_core::{
    Code, Computed, Demand, DemandSource, Dispatcher, FleetKey, IDemandDispatcher, Outcome,
    Procedure, Signature, Value, WorkerDispatcher,
};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::subscriber::DefaultGuard;

use crate::line::Line;
use crate::network::{Broker, Cable};

pub const HOUR: Duration = Duration::from_secs(3600);

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// A call of the one test procedure. It takes `millis`, does `act`, and returns its key.
pub fn call(key: i64, millis: i64, act: impl Into<Value>) -> Demand {
    let procedure = Procedure::new("work", Code::BuiltIn);
    call_of(procedure, vec![Value::Int(key), Value::Int(millis), act.into()])
}

pub fn call_of(procedure: Procedure, arguments: Vec<Value>) -> Demand {
    let signature = Signature::of_call(&procedure, &arguments);
    Demand { signature, procedure: Arc::new(procedure), arguments, seed: 0 }
}

pub fn calls(keys: Range<i64>, millis: i64) -> Vec<Demand> {
    keys.map(|key| call(key, millis, "")).collect()
}

/// A call that a slot began.
#[derive(Clone, Debug)]
pub struct Start {
    pub key: i64,
    pub worker: NodeId,
    pub at: Instant,
    pub cancelled: CancellationToken,
    pub run_ended: CancellationToken,
    pub gpus: Vec<String>,
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct World {
    pub brokers: Vec<Broker>,
    pub key: FleetKey,
    pub name: String,
    pub starts: Arc<Mutex<Vec<Start>>>,
    /// The line between the brokers and the nodes that join from now on.
    pub line: Mutex<Line>,
    last_id: AtomicU64,
    log: Log,
    _logging: DefaultGuard,
}

/// A generator or a worker.
pub struct Member<D = WorkerDispatcher> {
    dispatcher: Arc<D>,
    pub cable: Cable,
    /// How many of its slots run.
    pub slots: Arc<AtomicU64>,
    /// What it answers to every demand, while its machine is broken.
    pub fault: Arc<Mutex<Option<Outcome>>>,
}

impl<D> Member<D> {
    fn new(dispatcher: D, cable: Cable) -> Self {
        Self {
            dispatcher: Arc::new(dispatcher),
            cable,
            slots: Arc::default(),
            fault: Arc::default(),
        }
    }
}

impl<D> Clone for Member<D> {
    fn clone(&self) -> Self {
        Self {
            dispatcher: self.dispatcher.clone(),
            cable: self.cable.clone(),
            slots: self.slots.clone(),
            fault: self.fault.clone(),
        }
    }
}

impl<D> Deref for Member<D> {
    type Target = D;

    fn deref(&self) -> &D {
        &self.dispatcher
    }
}

impl World {
    pub fn new() -> Self {
        Self::with(0, 1)
    }

    pub fn with(seed: u64, brokers: u64) -> Self {
        let log = Log::default();
        let writer = log.clone();
        let logger = tracing_subscriber::fmt().without_time().with_writer(move || writer.clone());
        Self {
            brokers: (0..brokers).map(|index| Broker::new(seed * 8 + index)).collect(),
            key: FleetKey::from_text("a key for the tests").unwrap(),
            name: "default".into(),
            starts: Arc::default(),
            line: Mutex::default(),
            last_id: AtomicU64::new(0),
            log,
            _logging: tracing::subscriber::set_default(logger.finish()),
        }
    }

    pub fn broker(&self) -> &Broker {
        &self.brokers[0]
    }

    pub fn fleet(&self, cable: &Cable) -> Fleet {
        let transports = self.brokers.iter().map(|broker| cable.to(broker)).collect();
        Fleet { name: self.name.clone(), key: Some(self.key.clone()), ..Fleet::new(transports) }
    }

    fn next_id(&self) -> Option<NodeId> {
        Some(NodeId(97 * (1 + self.last_id.fetch_add(1, Ordering::Relaxed))))
    }

    pub async fn generator(&self) -> Member<Dispatcher> {
        self.generator_with(GeneratorSettings::default()).await
    }

    pub async fn generator_with(&self, settings: GeneratorSettings) -> Member<Dispatcher> {
        let cable = Cable::over(self.line.lock().clone());
        let settings = GeneratorSettings { id: self.next_id(), ..settings };
        let dispatcher = Dispatcher::connect(&self.fleet(&cable), settings).await.unwrap();
        Member::new(dispatcher, cable)
    }

    pub async fn worker(&self, slots: usize) -> Member {
        self.worker_with(offer(slots)).await
    }

    pub async fn worker_with(&self, settings: WorkerSettings) -> Member {
        self.try_worker(settings).await.expect("a broker answers")
    }

    pub async fn try_worker(&self, settings: WorkerSettings) -> Option<Member> {
        let cable = Cable::over(self.line.lock().clone());
        let settings = WorkerSettings { id: self.next_id(), ..settings };
        let dispatcher = WorkerDispatcher::connect(&self.fleet(&cable), settings).await.ok()?;
        let worker = Member::new(dispatcher, cable);
        worker.spawn(pool(worker.clone(), self.starts.clone()));
        Some(worker)
    }

    /// Keeps workers going for as long as `work` lasts, and replaces those that die.
    pub async fn supervise<T>(
        &self,
        workers: &Mutex<Vec<Member>>,
        slots: usize,
        work: impl Future<Output = T>,
    ) -> T {
        let replace = async {
            loop {
                sleep(ms(200)).await;
                let dead = workers.lock().iter().position(|worker| worker.cable.cut.is_cancelled());
                if let Some(dead) = dead
                    && let Some(worker) = self.try_worker(offer(slots)).await
                {
                    workers.lock()[dead] = worker;
                }
            }
        };
        tokio::select! {
            biased;
            outcome = work => outcome,
            never = replace => never,
        }
    }

    pub async fn workers(&self, count: usize, slots: usize) -> Vec<Member> {
        let mut workers = Vec::new();
        for _ in 0..count {
            workers.push(self.worker(slots).await);
        }
        workers
    }

    pub fn starts_of(&self, key: i64) -> Vec<Start> {
        self.starts.lock().iter().filter(|start| start.key == key).cloned().collect()
    }

    /// The keys that were started more than once, with how often.
    pub fn repeats(&self) -> Vec<(i64, usize)> {
        let mut counts = BTreeMap::new();
        self.starts.lock().iter().for_each(|start| *counts.entry(start.key).or_insert(0) += 1);
        counts.into_iter().filter(|(_, count)| *count > 1).collect()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&self.log.0.lock()).into()
    }

    /// Asserts that the user was told this so many times.
    #[track_caller]
    pub fn assert_told(&self, words: &str, times: usize) {
        assert_eq!(self.log().matches(words).count(), times, "{words:?} in:\n{}", self.log());
    }
}

pub fn offer(slots: usize) -> WorkerSettings {
    WorkerSettings { slots, host: "lab".into(), ..WorkerSettings::default() }
}

impl<D> Member<D> {
    pub fn kill(&self) {
        self.cable.cut.cancel();
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.cable.cut.clone().run_until_cancelled_owned(task));
    }
}

impl Member<Dispatcher> {
    /// Writes demands as the window allows, and returns their values in order.
    pub async fn evaluate(&self, demands: Vec<Demand>) -> Vec<Value> {
        let order: Vec<_> = demands.iter().map(|demand| demand.signature).collect();
        let mut unwritten = demands.into_iter();
        let mut values = BTreeMap::new();
        while values.len() < order.len() {
            let outstanding = order.len() - unwritten.len() - values.len();
            let room = self.window().saturating_sub(outstanding);
            self.write_demands(unwritten.by_ref().take(room).collect());
            let results = timeout(10 * HOUR, self.read_results()).await.expect("the run hangs");
            for Computed { signature, outcome, .. } in results.unwrap() {
                let Outcome::Returned(value) = outcome else { panic!("{outcome:?}") };
                assert!(values.insert(signature, value).is_none(), "a demand has two results");
            }
        }
        order.iter().map(|signature| values[signature].clone()).collect()
    }

    /// Evaluates demands that must each return their key, and returns how long that took.
    pub async fn complete(&self, demands: Vec<Demand>) -> Duration {
        let since = Instant::now();
        let keys: Vec<_> = demands.iter().map(|demand| demand.arguments[0].clone()).collect();
        for (value, key) in self.evaluate(demands).await.iter().zip(&keys) {
            assert_eq!(value, key);
        }
        since.elapsed()
    }
}

async fn pool(worker: Member, starts: Arc<Mutex<Vec<Start>>>) {
    let mut slots = 0;
    while let Some(wanted) = worker.resized(slots).await {
        slots = wanted;
        for _ in worker.slots.fetch_max(slots as u64, Ordering::Relaxed)..slots as u64 {
            worker.spawn(slot(worker.clone(), starts.clone()));
        }
    }
}

async fn slot(worker: Member, starts: Arc<Mutex<Vec<Start>>>) {
    while let Some(assignment) = worker.read_demands().await {
        assignment.cancelled.run_until_cancelled(compute(&worker, &assignment, &starts)).await;
    }
    worker.slots.fetch_sub(1, Ordering::Relaxed);
}

async fn compute(worker: &Member, assignment: &Assignment, starts: &Mutex<Vec<Start>>) {
    let Assignment { ticket, demands, cancelled, run_ended, .. } = assignment;
    let mut results = Vec::new();
    for (index, Demand { signature, procedure, arguments, .. }) in demands.iter().enumerate() {
        let [Value::Int(key), Value::Int(millis), act] = &arguments[..] else { panic!() };
        let (key, at) = (*key, Instant::now());
        let (cancelled, run_ended) = (cancelled.clone(), run_ended.clone());
        let gpus = assignment.gpus.clone();
        starts.lock().push(Start { key, worker: worker.id(), at, cancelled, run_ended, gpus });
        let fault = worker.fault.lock().clone();
        if let Some(outcome) = fault {
            results.push(Computed::new(*signature, outcome));
            continue;
        }
        let time = ms(*millis as u64);
        let slow = time > ms(20);
        if slow {
            sleep(ms(20)).await;
            worker.write_results(*ticket, std::mem::take(&mut results));
            worker
                .hand_back(*ticket, demands[index + 1..].iter().map(|one| one.signature).collect());
        }
        if *act == "print".into() {
            assert!(worker.write_printed(*ticket, *signature, "one\ntw"));
        }
        if !time.is_zero() {
            tokio::time::sleep_until(at + time).await;
        }
        let outcome = match (&procedure.code, act) {
            (Code::Hosted { resource, .. }, _) => {
                match worker.read_resource(*ticket, *resource).await {
                    Ok(bytes) => Outcome::Returned(Value::Int(key + bytes.len() as i64)),
                    Err(error) => Outcome::Returned(Value::error(error.to_string())),
                }
            }
            (_, Value::Str(act)) => match &**act {
                "crash the host" => Outcome::Crashed("its host ended with signal 11".into()),
                "raise" => Outcome::Returned(Value::error("it raised")),
                "raise twice" if starts.lock().iter().filter(|it| it.key == key).count() <= 2 => {
                    Outcome::Returned(Value::error("it raised"))
                }
                "import" => Outcome::Returned(Value::error("ModuleNotFoundError: absent")),
                "return 1 MB" => Outcome::Returned(Value::Bytes(vec![0; 1_000_000].into())),
                "kill the worker" => {
                    worker.kill();
                    std::future::pending().await
                }
                _ => Outcome::Returned(Value::Int(key)),
            },
            (_, payload) => Outcome::Returned(payload.clone()),
        };
        let printed = if *act == "print".into() { "o".into() } else { String::new() };
        let computing = at.elapsed();
        results.push(Computed { printed, computing, ..Computed::new(*signature, outcome) });
        if slow {
            break;
        }
    }
    worker.write_results(*ticket, results);
}
