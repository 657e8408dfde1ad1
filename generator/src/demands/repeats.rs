//! Notices when a plain procedure gets the same result from the same arguments again, so that the
//! run can suggest `immutable`.

use std::collections::BTreeMap;
use std::time::Duration;

use dmf_core::Signature;
use dmf_core::fusion::Fingerprint;
use lucid_frontend::core::ProcedureId;
use rustc_hash::FxHashMap;

/// How many different calls are watched.
const MAX_WATCHED: usize = 1 << 14;

#[derive(Default)]
pub struct Repeats {
    /// For some calls, a signature of what they returned.
    watched: FxHashMap<Signature, Signature>,
    /// The time that each procedure has spent on repeats.
    pub wasted: BTreeMap<ProcedureId, Duration>,
}

impl Repeats {
    pub fn watch(&mut self, id: ProcedureId, fingerprint: Fingerprint, computing: Duration) {
        let Fingerprint { call, result } = fingerprint;
        if self.watched.get(&call) == Some(&result) {
            *self.wasted.entry(id).or_default() += computing;
        } else if self.watched.len() < MAX_WATCHED {
            self.watched.insert(call, result);
        }
    }
}
