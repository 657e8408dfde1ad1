//! Takes a program through analysis and compilation for one query.

use std::collections::BTreeSet;

use dmf_core::Value;
use dmf_core::value::Span;
use lucid_frontend::Dialect;
use lucid_frontend::core::{ProcedureId, Program};

use crate::code::{Code, compile};
use crate::intension::{Distribution, outermost_variable};
use crate::plan::{self, Dim, Dims, Facts, INTENSIONAL, Plan, Sort, Split, Strictness};
use crate::query::position;
use crate::retirement::Analysed;
use crate::warehouse::Heap;
use crate::{Detail, Environment, Query, QueryError, RunError, Sink, Summary, Tags, schedule};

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
    /// Translate to machine code, on processors for which that is written.
    pub machine_code: bool,
    /// Let a filter test later tags while it waits, if it calls only immutable procedures.
    pub lookahead: bool,
    /// How many old cells a stream keeps as it advances. `None` keeps all.
    pub retained: Option<usize>,
}

impl Optimisations {
    pub(crate) const RETAINED: usize = 64;
}

impl Default for Optimisations {
    fn default() -> Self {
        Self {
            copies: true,
            in_place: true,
            by_value: true,
            shifts: true,
            sweeps: true,
            machine_code: true,
            lookahead: true,
            retained: Some(Self::RETAINED),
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
    pub(crate) analysed: Option<Analysed>,
    pub(crate) translates: bool,
    pub(crate) inputs: Vec<String>,
    pub(crate) detail: Option<Detail>,
    streams: bool,
    distribution: Option<Distribution>,
    rank: Vec<String>,
    endless: Vec<(Span, String)>,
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
        Self::build(program, query, optimisations.clone(), None, None)
    }

    /// Like [`Self::new`], for a run that follows each row with [`Sink::explained`]. Such a run
    /// keeps every value that it computes, and is slower.
    pub fn explaining(
        program: &Program,
        query: &Query,
        detail: Detail,
    ) -> Result<Self, QueryError> {
        let plainly = Optimisations {
            in_place: false,
            by_value: false,
            sweeps: false,
            lookahead: false,
            retained: None,
            ..Optimisations::default()
        };
        Self::build(program, query, plainly, Some(detail), None)
    }

    /// Like [`Self::new`], for a run that has workers evaluate a variable of the outermost `where`.
    /// [`Self::distribution`] says what came of it.
    pub fn distributing(
        program: &Program,
        query: &Query,
        variable: &str,
    ) -> Result<Self, QueryError> {
        Self::build(program, query, Optimisations::default(), None, Some(variable))
    }

    /// The worker's part of a split program. Each demand replaces its fixed tags.
    pub(crate) fn serving(program: &Program, split: &Split, optimisations: &Optimisations) -> Self {
        let mut plan = plan::expand(program, optimisations.copies);
        plan::fold_constants(&mut plan);
        split.keep_worker_s_part(&mut plan);
        let facts = decide_caching(&mut plan, &split.key(), optimisations);
        let mut heap = Heap::default();
        let strictness = Strictness::of(&plan, split.rank());
        Self {
            code: compile(
                &plan,
                &facts,
                &strictness,
                &split.key(),
                optimisations,
                false,
                &mut heap,
            ),
            heap,
            at: split.rank().iter().map(|dim| (dim, Value::Int(0))).collect(),
            axes: vec![],
            take: None,
            analysed: None,
            translates: optimisations.machine_code,
            inputs: vec![],
            detail: None,
            streams: false,
            rank: vec![],
            endless: vec![],
            distribution: None,
        }
    }

    fn build(
        program: &Program,
        query: &Query,
        mut optimisations: Optimisations,
        detail: Option<Detail>,
        distributed: Option<&str>,
    ) -> Result<Self, QueryError> {
        let is_plucid = program.dialect == Dialect::PLucid;
        if is_plucid && program.inputs.len() > 1 {
            // Inputs that share one text get their values in the order of demand, which these change.
            (optimisations.by_value, optimisations.sweeps) = (false, false);
        }
        let mut plan = plan::expand(program, optimisations.copies);
        plan::fold_constants(&mut plan);

        let mut given = Dims::default();
        let mut resolve = |name: &str| {
            let known: Vec<String> =
                program.outermost.iter().map(|&dimension| program[dimension].clone()).collect();
            let Some(dim) = known.iter().rposition(|known| known == name).map(Dim::new) else {
                return Err(QueryError::UnknownDimension { name: name.into(), known });
            };
            let label = &plan.dimensions[dim].label;
            if given.insert(dim) {
                Ok((dim, label))
            } else {
                Err(QueryError::Repeated(name.into()))
            }
        };
        let mut at = Vec::new();
        for (name, tag) in &query.at {
            let (dim, label) = resolve(name)?;
            at.push((dim, position(label, tag)?));
        }
        let mut axes = Vec::new();
        for axis in &query.over {
            let (dim, label) = resolve(&axis.dimension)?;
            axes.push((dim, axis.tags.positions(label)?));
        }
        let visible = Facts::visible(&plan);
        let endless = plan::endless_searches(&plan, &visible);
        let visible = &visible[plan.result()].rank;
        let streams = !given.contains(&TIME) && (is_plucid || visible.contains(&TIME));
        let outermost = program.outermost.iter().enumerate();
        let rank = outermost.filter(|(dim, _)| visible.contains(&Dim::new(*dim)));
        let rank = rank.map(|(_, &dimension)| program[dimension].clone()).collect();
        if streams {
            let declared = Tags::Declared.positions(&plan.dimensions[TIME].label);
            axes.insert(0, (TIME, declared.unwrap_or(Tags::From(0))));
            given.insert(TIME);
        }
        // Evaluation that resumes after a wait leaves other tags behind, so each row sets them all.
        at.extend(
            (0..program.outermost.len())
                .map(Dim::new)
                .filter(|dim| !given.contains(dim))
                .map(|dim| (dim, Value::Int(0))),
        );

        let mut order: Vec<Dim> = axes.iter().map(|(dim, _)| *dim).collect();
        let driven: Dims = order.iter().copied().collect();
        let listed = axes.iter().filter_map(|(dim, tags)| {
            if let Tags::List(tags) = tags { Some((dim, &tags[..])) } else { None }
        });
        let tags = listed.chain(at.iter().map(|(dim, tag)| (dim, std::slice::from_ref(tag))));
        let irregular =
            tags.filter(|(_, tags)| tags.iter().any(|tag| Sort::of(tag) != Sort::Number));
        let irregular: Dims = irregular.map(|(dim, _)| *dim).collect();
        let variable =
            distributed.map(|name| outermost_variable(program, &plan, name)).transpose()?;
        let distribution = variable.map(|variable| {
            let Some(variable) = variable.filter(|&variable| plan.is_read(variable)) else {
                return Distribution::Unused;
            };
            let (facts, strictness) =
                (Facts::of(&plan, &driven), Strictness::of(&plan, irregular.clone()));
            Split::find(&plan, &facts, &strictness, variable)
                .map_or(Distribution::Entangled, Distribution::Split)
        });
        if let Some(Distribution::Split(split)) = &distribution {
            split.keep_generator_s_part(&mut plan);
        }
        let mut facts = decide_caching(&mut plan, &driven, &optimisations);
        if optimisations.lookahead {
            plan::find_lookaheads(&mut plan, &facts);
        }
        if !plan.lookaheads.is_empty() {
            facts = Facts::of(&plan, &driven);
        }
        let strictness = Strictness::of(&plan, irregular);
        if is_plucid {
            // `time` is the fastest dimension of a nested loop, so it keys last.
            order = plan.dimensions.indices().skip(1).collect();
        }
        let mut heap = Heap::default();
        let code = compile(
            &plan,
            &facts,
            &strictness,
            &order,
            &optimisations,
            detail.is_some(),
            &mut heap,
        );
        Ok(Self {
            code,
            heap,
            at,
            axes,
            take: query.take,
            analysed: Analysed::new(plan, facts, &optimisations),
            translates: optimisations.machine_code,
            inputs: program.inputs.clone(),
            detail,
            streams,
            distribution,
            rank,
            endless,
        })
    }

    /// The dimension of each tag that a row has.
    pub fn axes(&self) -> Vec<String> {
        self.axes.iter().map(|(dim, _)| self.code.dimensions[*dim].name.to_string()).collect()
    }

    /// The outermost dimensions that the result can vary along.
    pub fn rank(&self) -> &[String] {
        &self.rank
    }

    /// Whether the rows are a stream over `time` that the query did not ask for, and nothing else.
    pub fn is_plain_stream(&self) -> bool {
        self.streams && self.axes.len() == 1
    }

    /// The folds and searches that look for an `eod` that cannot come, each with its dimension.
    pub fn endless(&self) -> &[(Span, String)] {
        &self.endless
    }

    /// What came of [`Self::distributing`].
    pub fn distribution(&self) -> Option<&Distribution> {
        self.distribution.as_ref()
    }

    /// The program's procedures that a run can call.
    pub fn procedures(&self) -> BTreeSet<ProcedureId> {
        self.code
            .variables
            .iter()
            .filter_map(|variable| Some(variable.procedure.as_ref()?.id))
            .filter(|&id| id != INTENSIONAL)
            .collect()
    }

    /// Evaluates the rows. It blocks, so an async caller gives it a thread of its own.
    pub fn run(self, environment: &Environment, sink: &mut dyn Sink) -> Result<Summary, RunError> {
        schedule::run(self, environment, sink, None)
    }
}

/// Returns the facts of the plan as it then is.
fn decide_caching(plan: &mut Plan, driven: &Dims, optimisations: &Optimisations) -> Facts {
    let facts = Facts::of(plan, driven);
    plan::decide_caching(plan, &facts, driven, optimisations.in_place);
    Facts::of(plan, driven)
}
