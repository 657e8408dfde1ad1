//! Describes one evaluation, and runs it as `gipsy run` would.

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use dmf_core::dispatcher::Batch;
use gipsy_generator::{Axis, Detail, Tags};
use gipsy_runtime::input::TableOptions;
use gipsy_runtime::output::{Format, WriteOptions};
use gipsy_runtime::{
    Extensions, Program, ProgramOptions, RunOptions, Runtime, RuntimeOptions, Source, Statistics,
};
use gipsy_worker::IntoValue;
use lucid_frontend::Dialect;

use super::error::Error;
use super::rows::Rows;

/// A program, the rows that are wanted of it, and where its procedures run.
///
/// Each method does what the flag of `gipsy run` with its name does. Nothing is taken from
/// `gipsy.toml`, nor from the environment variables that stand for flags.
#[must_use = "nothing is evaluated until the rows are asked for"]
pub struct Evaluation {
    source: Source,
    extensions: Extensions,
    program: ProgramOptions,
    /// Each as `NAME[.DIM]=FILE`.
    inputs: Vec<String>,
    run: RunOptions,
    /// For a runtime of its own, which it starts unless it is given one.
    runtime_options: RuntimeOptions,
    runtime: Option<Runtime>,
}

impl Evaluation {
    pub(super) fn new(extensions: Extensions, source: Source) -> Self {
        let (program, inputs, run, runtime_options, runtime) = Default::default();
        Self { source, extensions, program, inputs, run, runtime_options, runtime }
    }

    /// The program's syntax.
    pub fn dialect(mut self, dialect: Dialect) -> Self {
        self.program.dialect = dialect;
        self
    }

    /// Defines a name, or replaces a definition of the outermost `where`.
    pub fn set(mut self, name: &str, value: impl IntoValue) -> Self {
        self.program.settings.push((name.into(), value.into_value()));
        self
    }

    /// Makes `NAME` or `NAME.DIM` the stream of a file, a folder or a pattern. A prefix such as
    /// `csv:` names the format.
    pub fn input(mut self, stream: &str, file: &str) -> Self {
        self.inputs.push(format!("{stream}={file}"));
        self
    }

    /// Settles ambiguous tables, as `--header`, `--column` and their like do.
    pub fn tables(mut self, tables: TableOptions) -> Self {
        self.program.tables = tables;
        self
    }

    /// Gives a dimension one tag in every row.
    pub fn at(mut self, dimension: &str, tag: impl IntoValue) -> Self {
        self.run.query.at.push((dimension.into(), tag.into_value()));
        self
    }

    /// Asks for a row at each of these tags. Repeated, it gives the product.
    pub fn over(self, dimension: &str, tags: RangeInclusive<i64>) -> Self {
        self.axis(dimension, Tags::Range(*tags.start(), *tags.end()))
    }

    /// The same for tags of any kind.
    pub fn over_each(self, dimension: &str, tags: impl IntoIterator<Item: IntoValue>) -> Self {
        self.axis(dimension, Tags::List(tags.into_iter().map(IntoValue::into_value).collect()))
    }

    /// The same from one tag on, until `eod`.
    pub fn over_from(self, dimension: &str, first: i64) -> Self {
        self.axis(dimension, Tags::From(first))
    }

    /// The same for the tags that a dimension declares, or the rows of the inputs along it.
    pub fn over_all(self, dimension: &str) -> Self {
        self.axis(dimension, Tags::Declared)
    }

    fn axis(mut self, dimension: &str, tags: Tags) -> Self {
        self.run.query.over.push(Axis { dimension: dimension.into(), tags });
        self
    }

    /// Stops after this many rows. Unlike [`Iterator::take`], it calls no procedure for later ones.
    pub fn take(mut self, rows: u64) -> Self {
        self.run.query.take = Some(rows);
        self
    }

    /// Gives each row as soon as it is known, whatever rows come before it.
    pub fn unordered(mut self) -> Self {
        self.run.query.unordered = true;
        self
    }

    /// Has [`write`](Self::write) include the rows that fail, with an `error` column.
    pub fn failed_rows(mut self) -> Self {
        self.run.failed_rows = true;
        self
    }

    /// Gives the tree of demands behind each row, this deep.
    pub fn explain(mut self, depth: usize) -> Self {
        self.run.explain = Some(Detail { depth, ..Detail::default() });
        self
    }

    /// Has workers evaluate this variable of the outermost `where`.
    pub fn distribute(mut self, variable: &str) -> Self {
        self.run.distribute = Some(variable.into());
        self
    }

    /// Uses only workers that have this tag. It can be repeated.
    pub fn require(mut self, tag: &str) -> Self {
        self.run.require.push(tag.into());
        self
    }

    /// Sets how many demands travel in one message.
    pub fn batch(mut self, batch: Batch) -> Self {
        self.run.batch = batch;
        self
    }

    /// Limits how long one call may take.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.run.timeout = Some(limit);
        self
    }

    /// Sets the further tries for a call whose worker or host dies.
    pub fn retries(mut self, retries: u32) -> Self {
        self.run.retries = Some(retries);
        self
    }

    /// Stops with an error once the whole process holds more bytes than this.
    pub fn max_memory(mut self, bytes: u64) -> Self {
        self.run.max_memory = Some(bytes);
        self
    }

    /// Writes counts and timings to a file, as JSON.
    pub fn stats(mut self, file: impl Into<PathBuf>) -> Self {
        self.run.stats = Some(file.into());
        self
    }

    /// Writes the timeline of every demand to a file.
    pub fn trace(mut self, file: impl Into<PathBuf>) -> Self {
        self.run.trace = Some(file.into());
        self
    }

    /// Uses a transport, by name or URL. Repeated, it uses all together. The default is `local`.
    pub fn transport(mut self, transport: &str) -> Self {
        self.runtime_options.connection.transports.push(transport.into());
        self
    }

    /// Uses the fleet with this name.
    pub fn fleet(mut self, name: &str) -> Self {
        self.runtime_options.connection.fleet = Some(name.into());
        self
    }

    /// Has the broker keep waiting demands on disk.
    pub fn durable(mut self) -> Self {
        self.runtime_options.connection.durable = true;
        self
    }

    /// Starts this many slots in this process. The default is one for each core, unless the fleet
    /// has workers.
    pub fn workers(mut self, slots: usize) -> Self {
        self.runtime_options.workers = Some(slots);
        self
    }

    /// Keeps the results of procedures in a folder, and uses those that are there.
    pub fn store(mut self, folder: impl Into<PathBuf>) -> Self {
        self.runtime_options.store = Some(folder.into());
        self
    }

    /// Runs on a runtime that other evaluations share. That runtime's options take the place of
    /// `transport`, `fleet`, `durable`, `workers` and `store`, which must not be given too.
    pub fn on(self, runtime: &Runtime) -> Self {
        Self { runtime: Some(runtime.clone()), ..self }
    }

    /// Compiles the program, and starts evaluating it on threads of its own.
    pub fn rows(self) -> Result<Rows, Error> {
        match self.runtime() {
            Ok(runtime) => Ok(Rows(Ok(self.prepare(&runtime)?.rows()))),
            Err(error) => Ok(Rows(Err(Some(error)))),
        }
    }

    /// Evaluates the program, and writes its rows as `gipsy run --format` prints them. Failed rows
    /// and what procedures print go to standard error.
    pub fn write(
        self,
        format: Format,
        rows: impl Write + Send + 'static,
    ) -> Result<Statistics, Error> {
        let (runtime, rows, messages) = (self.runtime()?, Box::new(rows), Box::new(io::stderr()));
        let options = WriteOptions { format, rows, messages, colour: false, offers_rerun: false };
        let finished = self.prepare(&runtime)?.write(options).wait();
        finished.outcome?;
        Ok(finished.statistics.expect("a run that succeeds has evaluated"))
    }

    fn runtime(&self) -> Result<Runtime, Error> {
        match &self.runtime {
            Some(runtime) if self.runtime_options == RuntimeOptions::default() => Ok(runtime.clone()),
            Some(_) => Err(Error::Invalid(
                "an evaluation on a shared runtime takes its transports, workers and store from that".into(),
            )),
            None => Ok(Runtime::start(self.runtime_options.clone(), self.extensions.clone())?),
        }
    }

    fn prepare(mut self, runtime: &Runtime) -> Result<gipsy_runtime::PreparedRun, Error> {
        let inputs = self.inputs.iter().map(|input| input.parse().map_err(Error::Invalid));
        self.program.inputs = inputs.collect::<Result<_, _>>()?;
        let program = Program::compile(self.source, self.program, runtime.procedures())?;
        Ok(runtime.prepare(program, self.run)?)
    }
}
