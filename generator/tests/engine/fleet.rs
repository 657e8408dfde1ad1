//! A dispatcher that computes demands itself, one at a time and in a seeded order, and records them.

use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use dmf_core::dispatch::DispatchError;
use dmf_core::{Computed, Demand, IDemandDispatcher, Outcome, ResourceId, Signature, Value};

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
    pub most_outstanding: usize,
}

impl Fleet {
    pub fn new(window: usize, seed: u64) -> Self {
        let log = Log {
            rng: fastrand::Rng::with_seed(seed),
            outstanding: vec![],
            calls: vec![],
            signatures: vec![],
            most_outstanding: 0,
        };
        Self { window, log: Mutex::new(log), worker: None }
    }
}

pub fn describe(name: &str, arguments: &[Value]) -> String {
    format!("{name}({})", arguments.iter().map(Value::to_string).collect::<Vec<_>>().join(", "))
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
            log.calls.push(describe(&demand.procedure.name, &demand.arguments));
            log.signatures.push(demand.signature);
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
        let outcome = Outcome::Returned(match &self.worker {
            Some(worker) if demand.procedure.name == "intension" => worker(demand.arguments),
            _ => procedure(&demand.arguments),
        });
        Ok(vec![Computed {
            signature: demand.signature,
            outcome,
            printed: String::new(),
            computing: Duration::from_secs(1),
            observation: Default::default(),
        }])
    }

    fn cancel_demand(&self, _: Signature) {}

    fn write_resource(&self, bytes: Bytes) -> ResourceId {
        ResourceId::of(&bytes)
    }
}
