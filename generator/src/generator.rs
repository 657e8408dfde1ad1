//! Takes a program through analysis and compilation for one query.

use std::collections::BTreeSet;

use dmf_core::Value;
use lucid_frontend::core::{ProcedureId, Program};

use crate::code::{Code, compile};
use crate::plan::{self, Dim, Dims, Facts, Reach};
use crate::warehouse::Heap;
use crate::warehouse::tags::TagNumbers;
use crate::{Environment, Query, QueryError, RunError, Sink, Summary, Tags, schedule};

/// Ways to run faster, none of which changes a result. All are on by default.
#[derive(Clone, Debug)]
pub struct Optimisations {
    /// Give each call its own copy of its function.
    pub copies: bool,
    /// Do not cache a variable that is used once.
    pub in_place: bool,
    /// Evaluate an argument that is sure to be demanded before the call.
    pub by_value: bool,
    /// Fold `prev` and `next` into the reads below them.
    pub shifts: bool,
    /// Run a recurrence forward as a loop.
    pub sweeps: bool,
    /// How many old cells a stream keeps as it advances. `None` keeps all.
    pub retained: Option<usize>,
}

impl Default for Optimisations {
    fn default() -> Self {
        Self {
            copies: true,
            in_place: true,
            by_value: true,
            shifts: true,
            sweeps: true,
            retained: Some(64),
        }
    }
}

/// A program compiled for one [`Query`].
pub struct Generator {
    pub(crate) code: Code,
    pub(crate) heap: Heap,
    pub(crate) at: Vec<(Dim, Value)>,
    pub(crate) axes: Vec<(Dim, Tags)>,
    pub(crate) take: Option<u64>,
    pub(crate) reach: Option<Reach>,
    streams: bool,
}

const TIME: Dim = Dim::from_raw_unchecked(0);

impl Generator {
    /// Compiles a program. If its result depends on `time` and the query does not mention that,
    /// `time` from 0 becomes the first axis.
    pub fn new(
        program: &Program,
        query: &Query,
        optimisations: &Optimisations,
    ) -> Result<Self, QueryError> {
        let mut given = Dims::default();
        let mut resolve = |name: &str, tags: &[Value]| {
            let known: Vec<String> =
                program.outermost.iter().map(|&dimension| program[dimension].clone()).collect();
            let Some(dim) = known.iter().rposition(|known| known == name).map(Dim::new) else {
                return Err(QueryError::UnknownDimension { name: name.into(), known });
            };
            if let Some(value) = tags.iter().find(|tag| TagNumbers::default().number(tag).is_none())
            {
                return Err(QueryError::NotATag(name.into(), value.clone()));
            }
            if given.insert(dim) { Ok(dim) } else { Err(QueryError::Repeated(name.into())) }
        };
        let mut at = Vec::new();
        for (name, tag) in &query.at {
            at.push((resolve(name, std::slice::from_ref(tag))?, tag.clone()));
        }
        let mut axes = Vec::new();
        for axis in &query.over {
            let listed = if let Tags::List(tags) = &axis.tags { &tags[..] } else { &[] };
            axes.push((resolve(&axis.dimension, listed)?, axis.tags.clone()));
        }

        let mut plan = plan::expand(program, optimisations.copies);
        plan::fold_constants(&mut plan);
        let streams = !given.contains(&TIME) && Facts::visible_rank(&plan).contains(&TIME);
        if streams {
            axes.insert(0, (TIME, Tags::From(0)));
            given.insert(TIME);
        }
        // Evaluation that resumes after a wait leaves other tags behind, so each row sets them all.
        at.extend(
            (0..program.outermost.len())
                .map(Dim::new)
                .filter(|dim| !given.contains(dim))
                .map(|dim| (dim, Value::Int(0))),
        );

        let order: Vec<Dim> = axes.iter().map(|(dim, _)| *dim).collect();
        let driven: Dims = order.iter().copied().collect();
        let facts = Facts::of(&plan, &driven);
        plan::decide_caching(&mut plan, &facts, &driven, optimisations.in_place);
        let facts = Facts::of(&plan, &driven);
        let ascending = axes.first().and_then(|(dim, tags)| Some((*dim, tags.ascending_from()?)));
        let reach = ascending
            .filter(|_| facts[plan.result()].waits && optimisations.retained.is_some())
            .map(|(dim, start)| Reach::of(&plan, &facts, dim, start, axes.len() == 1));
        let mut heap = Heap::default();
        let code = compile(&plan, &facts, &order, optimisations, &mut heap);
        Ok(Self { code, heap, at, axes, take: query.take, reach, streams })
    }

    /// The dimension of each tag that a row has.
    pub fn axes(&self) -> Vec<String> {
        self.axes.iter().map(|(dim, _)| self.code.dimensions[*dim].clone()).collect()
    }

    /// Whether the rows are a stream over `time` that the query did not ask for, and nothing else.
    pub fn is_plain_stream(&self) -> bool {
        self.streams && self.axes.len() == 1
    }

    /// The procedures that a run can call.
    pub fn procedures(&self) -> BTreeSet<ProcedureId> {
        self.code
            .variables
            .iter()
            .filter_map(|variable| Some(variable.procedure.as_ref()?.id))
            .collect()
    }

    /// Evaluates the rows. It blocks, so an async caller gives it a thread of its own.
    pub fn run(self, environment: &Environment, sink: &mut dyn Sink) -> Result<Summary, RunError> {
        schedule::run(self, environment, sink)
    }
}
