//! Describes one evaluation, and runs it as `gipsy run` would.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use dmf_core::dispatcher::GeneratorSettings;
use gipsy_generator::{Axis, Environment, Generator, Optimisations, Query, Tags};
use gipsy_worker::IntoValue;
use lucid_frontend::core::Program;
use lucid_frontend::{Diagnostic, Dialect};

use super::rows::{Outlet, Rows};
use super::{Error, Gipsy};
use crate::cli::Failure;
use crate::cli::connection::Choice;
use crate::cli::run::{Brief, Provenance, Staff, explain, half_of_memory};
use crate::cli::source::Source;
use crate::input::read_whole;
use crate::procedures::declared;

/// A program, the rows that are wanted of it, and where its procedures run.
///
/// Each method does what the flag of `gipsy run` with its name does. Nothing is taken from
/// `gipsy.toml`, nor from the environment variables that stand for flags.
#[must_use = "nothing is evaluated until the rows are asked for"]
pub struct Evaluation {
    gipsy: Gipsy,
    source: Source,
    dialect: Dialect,
    provenance: Provenance,
    query: Query,
    transports: Vec<String>,
    fleet: Option<String>,
    workers: Option<usize>,
    settings: GeneratorSettings,
    store: Option<PathBuf>,
}

impl Evaluation {
    pub(super) fn new(gipsy: Gipsy, source: Source) -> Self {
        Self {
            settings: GeneratorSettings { title: source.name.clone(), ..Default::default() },
            gipsy,
            source,
            dialect: Dialect::default(),
            provenance: Provenance::default(),
            query: Query::default(),
            transports: Vec::new(),
            fleet: None,
            workers: None,
            store: None,
        }
    }

    /// The program's syntax.
    pub fn dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// Defines a name, or replaces a definition of the outermost `where`.
    pub fn set(mut self, name: &str, value: impl IntoValue) -> Self {
        self.provenance.settings.insert(name.into(), value.into_value());
        self
    }

    /// Gives a dimension one tag in every row.
    pub fn at(mut self, dimension: &str, tag: impl IntoValue) -> Self {
        self.query.at.push((dimension.into(), tag.into_value()));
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

    fn axis(mut self, dimension: &str, tags: Tags) -> Self {
        self.query.over.push(Axis { dimension: dimension.into(), tags });
        self
    }

    /// Stops after this many rows. Unlike [`Iterator::take`], it calls no procedure for later ones.
    pub fn take(mut self, rows: u64) -> Self {
        self.query.take = Some(rows);
        self
    }

    /// Uses a transport, by name or URL. Repeated, it uses all together. The default is `local`.
    pub fn transport(mut self, transport: &str) -> Self {
        self.transports.push(transport.into());
        self
    }

    /// Uses the fleet with this name.
    pub fn fleet(self, name: &str) -> Self {
        Self { fleet: Some(name.into()), ..self }
    }

    /// Starts this many slots in this process. The default is one for each core, unless the fleet
    /// has workers.
    pub fn workers(self, slots: usize) -> Self {
        Self { workers: Some(slots), ..self }
    }

    /// Limits how long one call may take.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.settings.timeout = Some(limit);
        self
    }

    /// Keeps the results of procedures in a folder, and uses those that are there.
    pub fn store(self, folder: impl Into<PathBuf>) -> Self {
        Self { store: Some(folder.into()), ..self }
    }

    /// Compiles the program, and starts evaluating it on threads of its own.
    pub fn rows(self) -> Result<Rows, Error> {
        let program = self.compile()?;
        let generator = Generator::new(&program, &self.query, &Optimisations::default())
            .map_err(|error| Error::Invalid(error.to_string()))?;
        Rows::start(generator.axes(), move |outlet| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let runtime = runtime.map_err(Failure::failed)?;
            runtime.block_on(self.run(&program, generator, outlet))
        })
    }

    fn compile(&self) -> Result<Program, Error> {
        let options = lucid_frontend::Options {
            settings: self.provenance.settings.clone().into_iter().collect(),
            dialect: self.dialect,
            procedures: declared(&self.gipsy.procedures),
            ..Default::default()
        };
        let Source { name, text, .. } = &self.source;
        lucid_frontend::compile(text, &options).map_err(|errors| {
            let render = |error: &Diagnostic| error.render(name, text, false);
            Error::Invalid(errors.iter().map(render).collect::<Vec<_>>().join("\n\n"))
        })
    }

    async fn run(
        self,
        program: &Program,
        generator: Generator,
        mut outlet: Outlet,
    ) -> Result<(), Failure> {
        let Self { gipsy, source, provenance, store, transports, fleet, workers, settings, .. } =
            self;
        let mut choice = Choice::open(transports, &gipsy.transports, true)?;
        choice.fleet.name = fleet.unwrap_or(choice.fleet.name);
        let brief = Brief {
            source: &source,
            program,
            needed: generator.procedures(),
            registered: &gipsy.procedures,
            parcel: None,
            store: store.as_deref().map(|folder| (folder, &provenance)),
        };
        let (mut staff, max_memory) = (Staff::default(), half_of_memory());
        let outcome = async {
            let environment = Environment {
                link: staff.hire(&choice, settings, workers, brief).await?,
                max_memory: max_memory.0,
                interrupt: outlet.interrupt(),
                read_file: Box::new(|path| read_whole(path.as_ref())),
                ..Environment::default()
            };
            let run = tokio::task::spawn_blocking(move || generator.run(&environment, &mut outlet));
            let outcome = run.await.map_err(Failure::failed)?;
            outcome.map(drop).map_err(|error| explain(error, &source, max_memory))
        };
        let outcome = outcome.await;
        let stored = staff.close_store(outcome.is_ok()).await;
        staff.dismiss().await;
        stored.and(outcome)
    }
}
