//! All that the scheduler needs to run a compiled program.

use std::sync::Arc;

use dmf_core::Value;

use crate::code::Bytecode;
use crate::native::Source;
use crate::plan::{Dim, Fusions};
use crate::warehouse::Heap;
use crate::{Detail, Optimisations, Tags};

pub struct CompiledQuery {
    pub code: Bytecode,
    /// Holds the code's constants.
    pub heap: Heap,
    /// The plan that the code was made from.
    pub source: Arc<Source>,
    pub optimisations: Optimisations,
    /// The tags that are the same in every row.
    pub fixed: Vec<(Dim, Value)>,
    /// The dimensions along which rows advance, slowest first.
    pub axes: Vec<(Dim, Tags)>,
    pub take: Option<u64>,
    pub unordered: bool,
    /// Whether the results of procedures are to be retired.
    pub retires: bool,
    pub fusions: Fusions,
    /// The names of the program's inputs.
    pub inputs: Vec<String>,
    /// Present if the rows are to be explained.
    pub detail: Option<Detail>,
}
