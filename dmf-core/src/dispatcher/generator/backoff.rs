//! Tries a call again after it has raised or timed out, if its prototype asks for `retries`.

use std::sync::Arc;
use std::time::Duration;

use super::state::GeneratorRole;
use super::table::DemandStage;
use crate::dispatcher::links::Links;
use crate::wire::BatchId;
use crate::{Computed, Outcome, Value};

/// The wait before the second try. Each later wait is twice the one before, up to the longest.
const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(30);

impl GeneratorRole {
    /// Delays a failed demand that has tries left. Any other result is returned.
    pub(super) fn delay_if_failed(
        &mut self,
        mut result: Computed,
        (id, group): (BatchId, usize),
        links: &mut Links,
    ) -> Option<Computed> {
        let (signature, retries) =
            (result.signature, self.table.groups[group].procedure.options.retries);
        let (Outcome::Returned(Value::Error(failure)), 1..) = (&mut result.outcome, retries) else {
            return Some(result);
        };
        let failures = self.table.entries.get(&signature)?.failures;
        if failures >= retries {
            Arc::make_mut(failure).cause += &format!(" (on the last of {} tries)", failures + 1);
            return Some(result);
        }
        self.table.recall(id, vec![signature]).first()?;
        let entry = self.table.entries.get_mut(&signature)?;
        (entry.stage, entry.failures) = (DemandStage::Delayed, failures + 1);
        let demands = &mut self.table.groups[group];
        demands.delayed += 1;
        demands.retries += 1;
        // The delay varies by demand, so that calls which failed together do not return together.
        let spread = 1.0 + f64::from(signature.0[0]) / 1024.0;
        let delay = FIRST_DELAY.saturating_mul(2_u32.saturating_pow(failures)).min(LONGEST_DELAY);
        self.delayed.insert((links.now + delay.mul_f64(spread), signature));
        links.wake.timer = true;
        None
    }

    /// Makes the demands pending whose delay is over, and says whether others still wait.
    pub(super) fn end_delays(&mut self, links: &mut Links) -> bool {
        while let Some(&(due, signature)) = self.delayed.first()
            && due <= links.now
        {
            self.delayed.pop_first();
            if let Some(entry) = self.table.entries.get_mut(&signature)
                && entry.stage == DemandStage::Delayed
            {
                entry.stage = DemandStage::Pending;
                let demands = &mut self.table.groups[entry.group];
                demands.delayed -= 1;
                demands.pending.push_front(signature);
                links.wake.senders = true;
            }
        }
        !self.delayed.is_empty()
    }
}
