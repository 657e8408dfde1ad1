//! What an error value carries so that the call which gave it can be run again.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Demand, Procedure, Value, codec};

/// A call of a hosted procedure, with all that decides its result.
#[derive(Debug, Serialize, Deserialize)]
pub struct FailedCall {
    /// What was called.
    pub procedure: Arc<Procedure>,
    /// Its arguments.
    pub arguments: Vec<Value>,
    /// The seed of its random numbers.
    pub seed: u64,
}

impl FailedCall {
    /// The bytes for [`Failure::call`](crate::value::Failure::call).
    pub fn encode(&self) -> Bytes {
        codec::encode(self).into()
    }
}

impl From<&Demand> for FailedCall {
    fn from(Demand { procedure, arguments, seed, .. }: &Demand) -> Self {
        Self { procedure: procedure.clone(), arguments: arguments.clone(), seed: *seed }
    }
}
