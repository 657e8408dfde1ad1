//! Intensional demands: a variable that workers evaluate, one context for each demand.

use dmf_core::Value;
use lucid_frontend::core::Program;

use crate::code::{Tracing, compile};
use crate::compiled::CompiledQuery;
use crate::native::Source;
use crate::plan::{self, Split};
use crate::{Environment, Optimisations, RunError, Sink, schedule};

/// A distributed variable, compiled for a worker.
pub struct Intension(CompiledQuery);

impl Intension {
    /// `program` must have been compiled from the same text, with the same options and the same
    /// version of this crate, as the one that was split.
    pub fn new(program: &Program, split: &Split) -> Self {
        let (optimisations, rank, key) = (Optimisations::default(), split.rank.clone(), &split.key);
        // The worker's other slots have the other cores.
        let optimisations = Optimisations { threads: Some(1), ..optimisations };
        let mut plan = plan::expand(program, optimisations.copies);
        split.keep_worker_part(&mut plan);
        let analysis = plan::decide_caching(&mut plan, key, optimisations.in_place);
        // Each demand replaces these tags.
        let fixed = rank.iter().map(|dim| (dim, Value::Int(0))).collect();
        let (code, heap) =
            compile(&plan, &analysis, rank.clone(), key, &optimisations, Tracing::Off);
        let source = Source {
            plan,
            analysis,
            non_numeric: rank,
            row_dim: None,
            inputs_depend_on_order: false,
        }
        .into();
        let (axes, take, unordered, retires, fusions, inputs, detail) = Default::default();
        Self(CompiledQuery {
            code,
            heap,
            source,
            optimisations,
            fixed,
            axes,
            take,
            unordered,
            retires,
            fusions,
            inputs,
            detail,
        })
    }

    /// Answers each demand, given as its arguments, with one row, which may be `eod`. What it
    /// computes without procedures is kept from one to the next.
    pub fn serve(
        self,
        environment: &Environment,
        demands: &mut dyn Iterator<Item = Vec<Value>>,
        sink: &mut dyn Sink,
    ) -> Result<(), RunError> {
        schedule::run(self.0, environment, sink, Some(demands)).map(drop)
    }
}
