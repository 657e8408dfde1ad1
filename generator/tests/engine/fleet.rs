//! A dispatcher that computes demands itself, one at a time and in a seeded order, and records them.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use dmf_core::dispatch::DispatchError;
use dmf_core::fusion::{FusedCalls, FusedResult, Operand};
use dmf_core::{
    Code, Computed, Demand, IDemandDispatcher, Outcome, Procedure, ResourceId, Signature, Value,
};

/// Every procedure returns its first argument, and fails on 13.
pub fn procedure(arguments: &[Value]) -> Value {
    match arguments.first() {
        Some(Value::Int(13)) => Value::error("unlucky"),
        first => first.cloned().unwrap_or(Value::Bool(true)),
    }
}

pub type Worker = Box<dyn Fn(Vec<Value>) -> Value + Send + Sync>;

pub struct Fleet {
    window: usize,
    slots: usize,
    /// If it takes fused demands, the percentage of their later calls that it leaves out.
    left_out: Option<u8>,
    pub log: Mutex<Log>,
    /// Answers the demands that call `intension`.
    pub worker: Option<Worker>,
}

pub struct Log {
    rng: fastrand::Rng,
    outstanding: Vec<Demand>,
    /// Each call made, as `name(arguments)`.
    pub calls: Vec<String>,
    /// One for each call.
    pub signatures: Vec<Signature>,
    pub seeds: Vec<u64>,
    /// The name of what each demand called.
    pub demanded: BTreeSet<String>,
    pub most_outstanding: usize,
}

impl Fleet {
    pub fn new(window: usize, seed: u64) -> Self {
        let log = Log {
            rng: fastrand::Rng::with_seed(seed),
            outstanding: vec![],
            calls: vec![],
            signatures: vec![],
            seeds: vec![],
            demanded: BTreeSet::new(),
            most_outstanding: 0,
        };
        Self { window, slots: 1, left_out: None, log: Mutex::new(log), worker: None }
    }

    pub fn fusing(self, percent_left_out: u8) -> Self {
        Self { left_out: Some(percent_left_out), ..self }
    }

    pub fn with_slots(self, slots: usize) -> Self {
        Self { slots, ..self }
    }

    fn make_calls(&self, fused: &FusedCalls, demand: &Demand, log: &mut Log) -> Outcome {
        let mut results: Vec<Option<FusedResult>> = Vec::new();
        for call in &fused.calls {
            let argument = |operand: &Operand| match *operand {
                Operand::Given(place) => Some(demand.arguments[place].clone()),
                Operand::ResultOf(index) => results[index]
                    .clone()?
                    .outcome?
                    .value()
                    .cloned()
                    .filter(|it| !matches!(it, Value::Error(_))),
            };
            let arguments: Option<Vec<_>> = call.operands.iter().map(argument).collect();
            let is_made = results.is_empty() || Some(log.rng.u8(..100)) >= self.left_out;
            let Some(arguments) = arguments.filter(|_| is_made) else {
                results.push(None);
                continue;
            };
            log.calls.push(describe(&call.procedure.name, &arguments));
            log.seeds.push(call.procedure.seed(call.place(&demand.arguments), &arguments));
            let outcome = Outcome::Returned(procedure(&arguments));
            if results.is_empty() && matches!(outcome.value(), Some(Value::Error(_))) {
                return outcome;
            }
            call.producers().for_each(|taken| results[taken].as_mut().unwrap().outcome = None);
            let (signature, computing, fingerprint) = Default::default();
            results.push(Some(FusedResult {
                signature,
                outcome: Some(outcome),
                computing,
                fingerprint,
            }));
        }
        Outcome::Fused(results)
    }
}

pub fn describe(name: &str, arguments: &[Value]) -> String {
    format!("{name}({})", arguments.iter().map(Value::to_string).collect::<Vec<_>>().join(", "))
}

/// That of a fused demand is like `score(load)`.
fn name(procedure: &Procedure) -> String {
    let Code::Fused(fused) = &procedure.code else { return procedure.name.clone() };
    let mut names: Vec<String> = Vec::new();
    for call in &fused.calls {
        let producers: Vec<_> = call.producers().map(|index| names[index].clone()).collect();
        names.push(format!("{}({})", call.procedure.name, producers.join(", ")).replace("()", ""));
    }
    names.pop().unwrap()
}

#[async_trait]
impl IDemandDispatcher for Fleet {
    fn window(&self) -> usize {
        self.window
    }

    fn write_demands(&self, demands: Vec<Demand>) {
        let mut log = self.log.lock().unwrap();
        for demand in demands {
            assert!(
                log.outstanding.iter().all(|known| known.signature != demand.signature),
                "two calls share a signature"
            );
            if !matches!(demand.procedure.code, Code::Fused(_)) {
                log.calls.push(describe(&demand.procedure.name, &demand.arguments));
                log.signatures.push(demand.signature);
                log.seeds.push(demand.seed);
            }
            log.demanded.insert(name(&demand.procedure));
            log.outstanding.push(demand);
        }
        log.most_outstanding = log.most_outstanding.max(log.outstanding.len());
    }

    async fn read_results(&self) -> Result<Vec<Computed>, DispatchError> {
        // Nothing is ready for a generator that only looks, so timing cannot change the order.
        let mut polled = false;
        std::future::poll_fn(|task| {
            task.waker().wake_by_ref();
            if std::mem::replace(&mut polled, true) {
                std::task::Poll::Ready(())
            } else {
                std::task::Poll::Pending
            }
        })
        .await;
        let log = &mut *self.log.lock().unwrap();
        let demand = log.outstanding.swap_remove(log.rng.usize(..log.outstanding.len()));
        let outcome = match (&demand.procedure.code, &self.worker) {
            (Code::Fused(fused), _) => self.make_calls(fused, &demand, log),
            (_, Some(worker)) if demand.procedure.name == "intension" => {
                Outcome::Returned(worker(demand.arguments))
            }
            _ => Outcome::Returned(procedure(&demand.arguments)),
        };
        Ok(vec![Computed {
            signature: demand.signature,
            outcome,
            printed: String::new(),
            computing: Duration::from_secs(1),
            observation: Default::default(),
        }])
    }

    fn slots(&self) -> usize {
        self.slots
    }

    fn may_store_results(&self) -> bool {
        self.left_out.is_none()
    }

    fn takes_fused(&self) -> bool {
        self.left_out.is_some()
    }

    fn cancel_demand(&self, _: Signature) {}

    fn write_resource(&self, bytes: Bytes) -> ResourceId {
        ResourceId::of(&bytes)
    }
}
