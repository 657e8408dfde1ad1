//! `gipsy run`.

pub mod inputs;
mod options;
mod printer;
mod progress;
mod report;
mod staff;
mod stats;
mod storage;
mod trace;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use gipsy_generator::{
    Distribution, Environment, Generator, Optimisations, Query, QueryError, RunError, Split,
    Summary,
};
use lucid_frontend::Diagnostic;
use lucid_frontend::core::Program;

use inputs::Inputs;
pub use options::{Means, Options, axis, half_of_memory};
use printer::Printer;
pub use staff::{Brief, Staff};
use stats::StatsFile;
pub use storage::Provenance;
use trace::TraceFile;

use super::signals::Signals;
use super::source::Source;
use super::{Failure, Setting, console};
use crate::input::read_whole;
use crate::intension::Parcel;
use crate::output::Encoder;

/// How long an interrupted evaluation has to notice. It may be stuck writing its output.
const GRACE: Duration = Duration::from_millis(500);
/// Time spent on repeated arguments that earns a hint.
const NOTICEABLE: Duration = Duration::from_millis(200);

/// A compiled program, and where its input and output go.
pub struct Job<'a> {
    pub source: Source,
    pub program: &'a Program,
    pub generator: Generator,
    /// The variable that the generator was asked to distribute, and how the program was compiled.
    pub distributed: Option<(String, lucid_frontend::Options)>,
    pub inputs: Inputs,
    pub provenance: Provenance,
    pub encoder: Encoder,
    /// Whether a long run may show its progress, which would hide what someone is typing.
    pub shows_progress: bool,
    pub started: Instant,
}

pub async fn run(options: Options, setting: &Setting<'_>) -> Result<(), Failure> {
    let started = Instant::now();
    let (source, program) = options.source.compile(setting)?;
    let given = &options.source.given;
    let (inputs, is_typed) = inputs::open(&program, &given.input, &options.tables)?;
    let mut query = options.query();
    // A guess that is not stored would end a run that has nothing but its store.
    let means = &options.means;
    let replays = means.store.is_some()
        && means.workers.or(setting.config.workers) == Some(0)
        && !means.connection.for_run(setting)?.is_remote();
    let optimisations = Optimisations { lookahead: !replays, ..Optimisations::default() };
    let generator = loop {
        let built = match (options.explanation(), &options.distribute) {
            (Some(detail), _) => Generator::explaining(&program, &query, detail),
            (_, Some(variable)) => Generator::distributing(&program, &query, variable),
            _ => Generator::new(&program, &query, &optimisations),
        };
        if let Err(QueryError::NoTagSet(name)) = &built
            && let Some(tags) = inputs::tags_along(name, &program, &given.input, &inputs)
        {
            query
                .over
                .iter_mut()
                .filter(|axis| axis.dimension == *name)
                .for_each(|axis| axis.tags = tags.clone());
        } else {
            break built.map_err(Failure::usage)?;
        }
    };
    point_out_mistakes(&generator, &query, &source);
    let encoder = Encoder::new(options.format, &generator, program.dialect);
    let origins = given.input.iter().map(|(input, origin)| (input.name.clone(), origin.clone()));
    let provenance =
        Provenance { settings: given.set.iter().cloned().collect(), inputs: origins.collect() };
    let job = Job {
        source,
        program: &program,
        generator,
        distributed: options
            .distribute
            .clone()
            .map(|name| (name, options.source.for_front_end(setting))),
        inputs,
        provenance,
        encoder,
        shows_progress: !is_typed,
        started,
    };
    evaluate(job, &options.means, setting).await
}

pub async fn evaluate(job: Job<'_>, options: &Means, setting: &Setting<'_>) -> Result<(), Failure> {
    let Job {
        source,
        program,
        generator,
        distributed,
        inputs,
        provenance,
        encoder,
        shows_progress,
        started,
    } = job;
    let (source, max_memory) = (Arc::new(source), options.max_memory(&setting.config)?);
    let settings = options.generator_settings(&source.name, &setting.config)?;
    let choice = options.connection.for_run(setting)?;
    let inputs_read: Vec<_> =
        provenance.inputs.values().flat_map(|it| it.files()).flatten().collect();
    options.check_outputs(inputs_read.iter().map(AsRef::as_ref).chain([source.name.as_ref()]))?;
    let stats = options.stats.as_deref().map(StatsFile::create).transpose()?;
    let trace = options.trace.as_deref().map(TraceFile::create).transpose()?;

    let mut signals = Signals::catch()?;
    let brief = Brief {
        source: &source,
        program,
        needed: generator.procedures(),
        registered: setting.procedures,
        parcel: distributed.and_then(|(variable, options)| {
            let split = split_at(&variable, &generator)?;
            let (text, max_memory, retries) = (source.text.clone(), max_memory.0, settings.retries);
            Some(Parcel {
                variable,
                text,
                options,
                split,
                max_memory,
                retries,
                procedures: vec![],
                packages: vec![],
            })
        }),
        store: options.store.as_deref().map(|folder| (folder, &provenance)),
    };
    let mut staff = Staff::default();
    let slots = options.workers.or(setting.config.workers);
    let hired = signals.unless_stopped(staff.hire(&choice, settings, slots, brief)).await;
    let link = match hired.unwrap_or_else(|| Err(Failure::interrupted())) {
        Ok(link) => link,
        Err(failure) => {
            staff.dismiss().await;
            return Err(failure);
        }
    };
    let tracing = trace.map(|file| tokio::spawn(file.record(staff.dispatcher())));

    let mut printer = Printer::new(encoder, generator.axes(), program.dialect, source.clone());
    let tally = printer.tally();
    let environment = Environment {
        link,
        max_memory: max_memory.0,
        inputs,
        read_file: Box::new(|path| read_whole(path.as_ref())),
        ..Environment::default()
    };
    let interrupt = environment.interrupt.clone();
    let evaluating = Instant::now();
    let mut evaluation = tokio::task::spawn_blocking(move || {
        (generator.run(&environment, &mut printer), printer.finish())
    });
    let finished = tokio::select! {
        finished = &mut evaluation => finished.ok(),
        () = signals.next() => {
            interrupt.cancel();
            let _ = tokio::time::timeout(GRACE, evaluation).await;
            Some((Err(RunError::Interrupted), Ok(())))
        }
        never = super::signals::pause_with(staff.dispatcher().filter(|_| choice.is_remote())) => match never {},
        never = progress::show(&tally, staff.dispatcher()), if shows_progress => match never {},
    };
    progress::hide();
    let evaluated = evaluating.elapsed();
    let stored = staff.close_store(matches!(finished, Some((Ok(_), _)))).await;
    let has_left = signals.unless_stopped(staff.dismiss()).await.is_some();

    let counts = staff.dispatcher().map(|dispatcher| dispatcher.stats()).unwrap_or_default();
    let stats = stats.map_or(Ok(()), |file| {
        file.write(&source.name, &tally, started.elapsed(), evaluated, &counts, staff.store_stats())
    });
    // The trace ends when the run has left the fleet.
    let trace = match tracing.filter(|_| has_left) {
        Some(task) => task.await.unwrap_or_else(|panic| Err(Failure::failed(panic))),
        None => Ok(()),
    };
    stored?;
    let (outcome, printed) =
        finished.ok_or_else(|| Failure::failed("the engine stopped on a fault of its own"))?;
    hint_at_immutable(&outcome.map_err(|error| explain(error, &source, max_memory))?, program);
    printed.and(stats).and(trace)
}

fn point_out_mistakes(generator: &Generator, query: &Query, source: &Source) {
    for (span, dimension) in generator.endless() {
        let text = source.text.get(span.start as usize..span.end as usize).unwrap_or_default();
        tracing::warn!(
            "`{text}` cannot end, since its stream never turns to `eod` along `{dimension}`"
        );
    }
    let axes = generator.axes();
    for name in generator
        .rank()
        .iter()
        .filter(|name| !axes.contains(name) && query.at.iter().all(|(fixed, _)| fixed != *name))
    {
        tracing::info!(
            "the result varies along `{name}`, and is given at its first tag; see `--over {name}=…` and `--at`"
        );
    }
}

/// Where the program is split for a distributed variable. If it is not, it says why.
fn split_at(variable: &str, generator: &Generator) -> Option<Split> {
    match generator.distribution()? {
        Distribution::Split(split) => return Some(split.clone()),
        Distribution::Unused => tracing::warn!(
            "nothing is distributed, since `{variable}` is a constant or is not used"
        ),
        Distribution::Entangled => tracing::warn!(
            "`{variable}` is evaluated here and not by workers, since only some of its contexts need a result or an input that others share"
        ),
    }
    None
}

pub fn explain(error: RunError, source: &Source, max_memory: ByteSize) -> Failure {
    match &error {
        RunError::OutOfMemory { name, span, depth } => {
            let (label, advice) = match depth {
                Some(depth) => (
                    format!("{depth} demands are waiting for each other"),
                    format!("check that `{name}` reaches a base case"),
                ),
                None => (
                    "its values take most of it".into(),
                    format!("check whether `{name}` grows without end"),
                ),
            };
            let diagnostic = Diagnostic::new(format!(
                "{error}: the run passed its memory limit of {max_memory}"
            ));
            Failure::rendered(
                1,
                source.render(
                    &diagnostic
                        .label(*span, label)
                        .hint(format!("{advice}, or raise --max-memory")),
                ),
            )
        }
        RunError::Dispatch(_) => Failure::unavailable(error),
        RunError::Input(_) => Failure::usage(error),
        RunError::Interrupted => Failure::interrupted(),
        _ => Failure::failed(error.to_string().trim_end()),
    }
}

fn hint_at_immutable(summary: &Summary, program: &Program) {
    for (&procedure, wasted) in summary.repeated.iter().filter(|(_, wasted)| **wasted >= NOTICEABLE)
    {
        let (name, seconds) = (&program[procedure].name, wasted.as_secs_f64());
        console::say(&format!(
            "hint: `{name}` spent {seconds:.1} s getting the same results from arguments that it had already had. \
             If they alone decide its result, write `immutable {name};` under `#funcdecl`, and it will run once for each."
        ));
    }
}
