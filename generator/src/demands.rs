//! The generator's side of procedural demands: which are outstanding, and which tasks wait for
//! each.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use dmf_core::{Code, Demand, IDemandDispatcher, Procedure, Signature, Value};
use lucid_frontend::core::ProcedureId;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::memo::Memo;

/// Demands are handed over this many at a time while the engine has more to make.
const FLUSH_COUNT: usize = 256;
/// A call quicker than this is not worth watching for repeats.
const MIN_WATCHED_TIME: Duration = Duration::from_micros(50);
/// How many different calls are watched for repeats.
const MAX_WATCHED: usize = 1 << 14;

/// How many more tasks than demands may wait for results, as when many make the same call.
const MAX_JOINED: usize = 1 << 14;

/// How a program's procedures reach workers.
pub struct ProcedureDispatch {
    /// Takes the demands.
    pub dispatcher: Arc<dyn IDemandDispatcher>,
    /// What to ask for, for each procedure of [`Generator::procedures`](crate::Generator::procedures).
    pub procedures: std::collections::BTreeMap<ProcedureId, Arc<Procedure>>,
}

/// What tells one call of a plain procedure from the others: its call path, site and tags.
type SiteKey<'a> = (Signature, u32, &'a [Value]);

struct Outstanding {
    procedure: ProcedureId,
    /// The signature of the code and arguments alone. It is the demand's own if that is immutable.
    call: Signature,
    tasks: SmallVec<[usize; 2]>,
}

#[derive(Default)]
pub struct Demands<'a> {
    dispatch: Option<&'a ProcedureDispatch>,
    window: usize,
    unsent: Vec<Demand>,
    outstanding: FxHashMap<Signature, Outstanding>,
    /// How many tasks wait for a demand that another task made.
    joined: usize,
    /// On a worker, how many intensional demands it has begun. This number and a [`SiteKey`] tell
    /// its plain calls apart without hashing their arguments, since no store will look them up.
    intensional_count: Option<i64>,
    immutable: Memo,
    /// For some calls of plain procedures, a signature of what they returned.
    watched: FxHashMap<Signature, Signature>,
    /// For each plain procedure, the time spent getting the same result from the same arguments.
    pub repeated: FxHashMap<ProcedureId, Duration>,
}

impl<'a> Demands<'a> {
    pub fn new(dispatch: Option<&'a ProcedureDispatch>, max_memory: u64) -> Self {
        let mut demands = Self::default();
        (demands.dispatch, demands.immutable) = (dispatch, Memo::new(max_memory));
        demands.flush();
        demands
    }

    /// The dispatcher, if any demand is outstanding.
    pub fn dispatcher(&self) -> Option<&'a dyn IDemandDispatcher> {
        self.dispatch.map(|dispatch| &*dispatch.dispatcher).filter(|_| !self.outstanding.is_empty())
    }

    /// Notes that a worker starts on another intensional demand.
    pub fn begin_intensional(&mut self) {
        *self.intensional_count.get_or_insert(0) += 1;
    }

    /// Whether the rows answer intensional demands.
    pub fn is_worker(&self) -> bool {
        self.intensional_count.is_some()
    }

    /// Whether exactly one demand is outstanding, as in a chain of dependent calls.
    pub fn is_chain(&self) -> bool {
        self.outstanding.len() == 1
    }

    pub fn window(&self) -> usize {
        self.window
    }

    pub fn has_room(&self) -> bool {
        self.outstanding.len() < self.window && self.joined < MAX_JOINED
    }

    /// Demands a call for a task, unless its result can be returned at once. Only a plain procedure
    /// has a `site_key`.
    pub fn request(
        &mut self,
        id: ProcedureId,
        arguments: Vec<Value>,
        site_key: Option<SiteKey>,
        task: usize,
    ) -> Option<Value> {
        let Some(procedure) = self.dispatch.and_then(|dispatch| dispatch.procedures.get(&id))
        else {
            return Some(Value::error("this run has no workers for the procedure"));
        };
        let call = match self.intensional_count.filter(|_| site_key.is_some()) {
            Some(intensional_count) => {
                Signature::of_call(procedure, &[Value::Int(intensional_count)])
            }
            None => Signature::of_call(procedure, &arguments),
        };
        let signature = match site_key {
            Some((path, site, tags)) => call.at(path, site, tags),
            None if let Some(value) = self.immutable.get(call) => return Some(value),
            None => call,
        };
        match self.outstanding.entry(signature) {
            Entry::Occupied(mut known) => {
                known.get_mut().tasks.push(task);
                self.joined += 1;
            }
            Entry::Vacant(new) => {
                new.insert(Outstanding { procedure: id, call, tasks: smallvec![task] });
                let seed = seed(procedure, &arguments, site_key);
                let procedure = procedure.clone();
                self.unsent.push(Demand { signature, procedure, arguments, seed });
            }
        }
        if self.unsent.len() >= FLUSH_COUNT {
            self.flush();
        }
        None
    }

    /// Hands over the demands made so far, and learns the window.
    pub fn flush(&mut self) {
        self.window = self.dispatch.map_or(usize::MAX, |dispatch| {
            if !self.unsent.is_empty() {
                dispatch.dispatcher.write_demands(std::mem::take(&mut self.unsent));
            }
            dispatch.dispatcher.window()
        });
    }

    /// Forgets the results of immutable procedures.
    pub fn forget_results(&mut self) {
        self.immutable.clear();
    }

    /// Records a result, and returns the tasks that wait for it.
    pub fn complete(
        &mut self,
        signature: Signature,
        value: &Value,
        computing: Duration,
    ) -> SmallVec<[usize; 2]> {
        let Some(Outstanding { procedure, call, tasks }) = self.outstanding.remove(&signature)
        else {
            return smallvec![];
        };
        self.joined -= tasks.len() - 1;
        if call == signature {
            self.immutable.insert(call, value.clone());
        } else if computing >= MIN_WATCHED_TIME
            && !self.is_worker()
            && procedure != crate::INTENSIONAL
        {
            self.watch(procedure, call, value, computing);
        }
        tasks
    }

    /// Adds to `repeated` if the same arguments have given this result before.
    fn watch(&mut self, id: ProcedureId, call: Signature, value: &Value, computing: Duration) {
        let procedure = self.dispatch.map(|dispatch| &dispatch.procedures[&id]);
        let Some(procedure) = procedure.filter(|it| it.code != Code::BuiltIn) else { return };
        let result = Signature::of_call(procedure, std::slice::from_ref(value));
        if self.watched.get(&call) == Some(&result) {
            *self.repeated.entry(id).or_default() += computing;
        } else if self.watched.len() < MAX_WATCHED {
            self.watched.insert(call, result);
        }
    }
}

/// The seed of a call's random numbers. Unlike the signature, it stays the same when the
/// procedure's code is edited, and when a worker makes the call for a distributed variable.
fn seed(procedure: &Procedure, arguments: &[Value], site_key: Option<SiteKey>) -> u64 {
    let hash = match (&procedure.code, site_key) {
        (Code::Hosted { .. }, Some((path, site, tags))) => path.at(path, site, tags),
        (Code::Hosted { .. }, None) => {
            Signature::of_call(&Procedure { code: Code::BuiltIn, ..procedure.clone() }, arguments)
        }
        _ => return 0,
    };
    u128::from_le_bytes(hash.0) as u64
}

impl Drop for Demands<'_> {
    fn drop(&mut self) {
        if let Some(dispatcher) = self.dispatcher() {
            self.outstanding.keys().for_each(|&signature| dispatcher.cancel_demand(signature));
        }
    }
}
