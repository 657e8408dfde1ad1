//! The last step of compilation, and all that the scheduler needs to run its result.

use dmf_core::Value;

use crate::code::{Bytecode, Tracing, compile};
use crate::plan::{Analysis, Dim, Dims, Plan, Strictness};
use crate::retirement::AnalysedPlan;
use crate::warehouse::Heap;
use crate::{Detail, Optimisations, Tags};

pub struct CompiledQuery {
    pub code: Bytecode,
    /// Holds the code's constants.
    pub heap: Heap,
    pub uses_machine_code: bool,
    /// The tags that are the same in every row.
    pub fixed: Vec<(Dim, Value)>,
    /// The dimensions along which rows advance, slowest first.
    pub axes: Vec<(Dim, Tags)>,
    pub take: Option<u64>,
    /// Present if the results of procedures are to be retired.
    pub analysed: Option<AnalysedPlan>,
    /// The names of the program's inputs.
    pub inputs: Vec<String>,
    /// Present if the rows are to be explained.
    pub detail: Option<Detail>,
}

impl CompiledQuery {
    /// Compiles a plan, for one row until the caller sets the other fields. Rows give tags that are
    /// not numbers to the dimensions `non_numeric`. Keys start with the dimensions of `key_order`.
    pub fn new(
        plan: &Plan,
        analysis: &Analysis,
        non_numeric: Dims,
        key_order: &[Dim],
        optimisations: &Optimisations,
        tracing: Tracing,
    ) -> Self {
        let (mut heap, strictness) = (Heap::default(), Strictness::of(plan, non_numeric));
        Self {
            code: compile(
                plan,
                analysis,
                &strictness,
                key_order,
                optimisations,
                tracing,
                &mut heap,
            ),
            heap,
            uses_machine_code: optimisations.machine_code,
            fixed: vec![],
            axes: vec![],
            take: None,
            analysed: None,
            inputs: vec![],
            detail: None,
        }
    }
}
