//! Takes a program through analysis and compilation for one query.

use std::collections::BTreeSet;

use dmf_core::value::Span;
use lucid_frontend::Dialect;
use lucid_frontend::core::{DefinitionKind, ExprKind, ProcedureId, Program};

use crate::code::{Tracing, compile};
use crate::compiled::CompiledQuery;
use crate::native::{Source, Strategy, strategies};
use crate::plan::{
    self, Analysis, Dim, Dims, Distribution, Fusions, INTENSIONAL, Plan, Split, VarId,
};
use crate::{Detail, Environment, Optimisations, Query, QueryError, RunError, Sink, Summary, Tags};

/// A program compiled for one [`Query`].
pub struct Generator {
    compiled: CompiledQuery,
    /// Whether `time` was added as the first axis.
    streams: bool,
    /// What came of [`Self::distributing`].
    pub distribution: Option<Distribution>,
    /// The outermost dimensions that the result can vary along.
    pub rank: Vec<String>,
    /// The folds and searches that look for an `eod` that cannot come, each with its dimension.
    pub endless: Vec<(Span, String)>,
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
        Self::build(program, query, optimisations.clone(), Tracing::Off, None)
    }

    /// Like [`Self::new`], for a slower run that reports its work as [`Summary::steps`].
    pub fn counting(program: &Program, query: &Query) -> Result<Self, QueryError> {
        Self::build(program, query, Optimisations::default(), Tracing::Steps, None)
    }

    /// Like [`Self::new`], for a run that follows each row with [`Sink::explained`]. Such a run
    /// keeps every value that it computes, and is slower.
    pub fn explaining(
        program: &Program,
        query: &Query,
        detail: Detail,
    ) -> Result<Self, QueryError> {
        let optimisations = Optimisations {
            in_place: false,
            by_value: false,
            loops: false,
            lookahead: false,
            retained: None,
            ..Optimisations::default()
        };
        let mut generator = Self::build(program, query, optimisations, Tracing::Demands, None)?;
        generator.compiled.detail = Some(detail);
        Ok(generator)
    }

    /// Like [`Self::new`], for a run that has workers evaluate a variable of the outermost `where`.
    /// [`Self::distribution`] says what came of it.
    pub fn distributing(program: &Program, query: &Query, name: &str) -> Result<Self, QueryError> {
        Self::build(program, query, Optimisations::default(), Tracing::Off, Some(name))
    }

    fn build(
        program: &Program,
        query: &Query,
        mut optimisations: Optimisations,
        tracing: Tracing,
        distributed: Option<&str>,
    ) -> Result<Self, QueryError> {
        let is_plucid = program.dialect == Dialect::PLucid;
        let inputs_depend_on_order = is_plucid && program.inputs.len() > 1;
        optimisations.machine_code &= tracing == Tracing::Off;
        if inputs_depend_on_order {
            // Inputs that share one text get their values in the order of demand, which these change.
            (optimisations.by_value, optimisations.loops) = (false, false);
        }
        let mut plan = plan::expand(program, optimisations.copies);

        let names = Vec::from_iter(program.outermost.iter().map(|&it| program[it].clone()));
        let mut tags = query.resolve(&names, &plan)?;
        let visible = Analysis::visible(&plan);
        let endless = plan::endless_searches(&plan, &visible);
        let visible_rank = &visible[plan.result()].rank;
        let rank = visible_rank.iter().filter_map(|dim| names.get(dim.index()).cloned()).collect();
        let streams = !tags.mentions(TIME) && (is_plucid || visible_rank.contains(&TIME));
        if streams {
            let declared = Tags::Declared.positions(&plan.dimensions[TIME].info);
            tags.axes.insert(0, (TIME, declared.unwrap_or(Tags::From(0))));
        }
        tags.fix_others_at_zero(names.len());

        let mut key_order: Vec<Dim> = tags.axes.iter().map(|(dim, _)| *dim).collect();
        let (row_dims, non_numeric) = (Dims::from_iter(key_order.clone()), tags.non_numeric());
        let variable = distributed.map(|it| outermost_variable(program, &plan, it)).transpose()?;
        let distribution = variable.map(|variable| match variable {
            Some(variable) => Split::find(&plan, &row_dims, non_numeric.clone(), variable)
                .map_or(Distribution::Inseparable, Distribution::Split),
            None => Distribution::Unused,
        });
        if let Some(Distribution::Split(split)) = &distribution {
            split.keep_generator_part(&mut plan);
        }
        let mut analysis = plan::decide_caching(&mut plan, &row_dims, optimisations.in_place);
        if optimisations.lookahead {
            plan::find_lookaheads(&mut plan, &analysis);
        }
        if !plan.lookaheads.is_empty() {
            analysis = Analysis::of(&plan, &row_dims);
        }
        if is_plucid {
            // `time` is the fastest dimension of a nested loop, so it comes last in keys.
            key_order = plan.dimensions.indices().skip(1).collect();
        }
        let (code, heap) =
            compile(&plan, &analysis, non_numeric.clone(), &key_order, &optimisations, tracing);
        // An explanation shows every result, so none may stay on a worker.
        let fusions = (tracing != Tracing::Demands).then(|| Fusions::find(&plan, &analysis));
        let compiled = CompiledQuery {
            code,
            heap,
            retires: analysis[plan.result()].waits,
            source: Source {
                plan,
                analysis,
                non_numeric,
                row_dim: tags.axes.last().map(|it| it.0),
                inputs_depend_on_order,
            }
            .into(),
            optimisations,
            fixed: tags.fixed,
            axes: tags.axes,
            take: query.take,
            unordered: query.unordered,
            fusions: fusions.unwrap_or_default(),
            inputs: program.inputs.clone(),
            detail: None,
        };
        Ok(Self { compiled, streams, distribution, rank, endless })
    }

    /// The dimension of each tag that a row has.
    pub fn axes(&self) -> Vec<String> {
        let CompiledQuery { axes, code, .. } = &self.compiled;
        axes.iter().map(|(dim, _)| code.dimensions[*dim].name.to_string()).collect()
    }

    /// The most rows that a run can give, if that is known before it starts.
    pub fn most_rows(&self) -> Option<u64> {
        let CompiledQuery { axes, take, .. } = &self.compiled;
        let all = axes.iter().try_fold(1, |rows: u64, (_, tags)| rows.checked_mul(tags.count()?));
        all.into_iter().chain(*take).min()
    }

    /// Whether the rows are a stream over `time` that the query did not ask for, and nothing else.
    pub fn is_plain_stream(&self) -> bool {
        self.streams && self.compiled.axes.len() == 1
    }

    /// The program's procedures that a run can call.
    pub fn procedures(&self) -> BTreeSet<ProcedureId> {
        let calls = self.compiled.code.variables.iter().filter_map(|it| it.procedure.as_ref());
        calls.map(|call| call.id).filter(|&id| id != INTENSIONAL).collect()
    }

    /// How each variable and recursive function will run once it is hot.
    pub fn strategies(&self) -> Vec<Strategy> {
        strategies(&self.compiled.source)
    }

    /// Evaluates the rows. It blocks, so an async caller gives it a thread of its own.
    pub fn run(self, environment: &Environment, sink: &mut dyn Sink) -> Result<Summary, RunError> {
        crate::schedule::run(self.compiled, environment, sink, None)
    }
}

/// The plan's variable for a definition of the outermost `where`, if the result uses it.
fn outermost_variable(
    program: &Program,
    plan: &Plan,
    name: &str,
) -> Result<Option<VarId>, QueryError> {
    let listed = match &program[program.result].kind {
        ExprKind::Where { definitions, .. } => &definitions[..],
        _ => &[],
    };
    let written = listed.iter().map(|&definition| &program[definition]).filter(|it| !it.generated);
    let variables = written.filter(|it| matches!(it.kind, DefinitionKind::Variable(_)));
    let Some(definition) = variables.clone().find(|definition| definition.name == name) else {
        let known = variables.map(|definition| definition.name.clone()).collect();
        return Err(QueryError::UnknownVariable(name.into(), known));
    };
    let id =
        plan.variables.position(|it| it.name.span == definition.span && *it.name.text == *name);
    Ok(id.filter(|&id| plan.read_counts()[id] > 0))
}
