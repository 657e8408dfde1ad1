//! `gipsy repl`.

mod prompt;
mod scope;
mod view;

use std::io::{self, IsTerminal};
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use gipsy_generator::{Axis, Detail, Generator, Optimisations};
use lucid_frontend::{Input, closest, outline};
use tokio::signal::unix::{SignalKind, signal};

use super::run::{self, Job, Means, Provenance};
use super::source::{self, Given, Source};
use super::{Failure, Setting, console};
use crate::input::{Origin, TableOptions};
use crate::output::{Encoder, Format, Grid};
use crate::procedures::declared;
use prompt::Prompt;
use scope::{Outside, Scope};

const HELP: &str = "\
x = 1 fby x + 1;            define a variable or function, or replace one
dimension d, e;             declare dimensions
EXPRESSION                  show its value, or a table of its first values
#PYTHON                     start a segment of procedures; an empty line ends it
:table EXPR over d=0..3 e   show it at these tags, which are written as for --over
:take N                     show N tags of each dimension from now on
:explain EXPR               show the demands behind its first value
:load FILE                  add a program's definitions and segments; `it` is its result
:input NAME[.DIM]=FILE      add an input stream
:list                       show what is defined
:forget NAME...             remove definitions, dimensions, or segments by function or tag
:reset                      remove everything
:quit                       leave; so does Ctrl-D

An unfinished entry goes on in the next line. Ctrl-C drops it, or stops an evaluation.";

#[derive(Args)]
#[command(after_help = "\
At the prompt, :help lists what can be entered.

Examples:
  gipsy repl
  gipsy repl prog.ipl --input rows=data.csv")]
pub struct Options {
    /// A program to load first
    program: Option<PathBuf>,
    #[command(flatten)]
    given: Given,
    #[command(flatten)]
    tables: TableOptions,
    #[command(flatten)]
    means: Means,
}

struct Session<'a> {
    options: &'a Options,
    setting: &'a Setting<'a>,
    scope: Scope,
    /// Only the inputs, since settings are part of the text that is compiled.
    provenance: Provenance,
    /// How many tags of a dimension a table shows.
    length: u16,
}

/// Without a terminal it fails at the end if any entry did.
pub async fn converse(options: Options, setting: &Setting<'_>) -> Result<(), Failure> {
    let dialect = options.given.dialect(options.program.as_deref());
    let mut session = Session {
        options: &options,
        setting,
        scope: Scope::new(dialect),
        provenance: Provenance::default(),
        length: 10,
    };
    options.program.as_deref().map(|path| session.load(path)).transpose()?;
    for (name, value) in &options.given.set {
        session.scope.give(name, Outside::Setting(value.clone()));
    }
    options.given.input.iter().try_for_each(|input| session.input(input))?;

    let is_typed = io::stdin().is_terminal();
    if is_typed {
        console::say(concat!("gipsy ", env!("CARGO_PKG_VERSION"), "; `:help` lists the commands"));
    }
    let broken = |error: &dyn std::error::Error| {
        Failure::failed(format!("cannot read from the prompt: {error}"))
    };
    let mut terminate = signal(SignalKind::terminate()).map_err(|error| broken(&error))?;
    let (mut prompt, mut outcome) = (Prompt::new(dialect).map_err(|error| broken(&error))?, Ok(()));
    loop {
        let reading = tokio::task::spawn_blocking(move || (prompt.read(), prompt));
        let entry;
        (entry, prompt) = tokio::select! {
            read = reading => read.map_err(|error| broken(&error))?,
            _ = terminate.recv() => return Err(Failure::interrupted()),
        };
        let entry = entry.map_err(|error| broken(&error))?;
        let Some(entry) = entry.filter(|entry| !matches!(entry.trim(), ":q" | ":quit" | ":exit"))
        else {
            return outcome;
        };
        match session.obey(&entry).await {
            Ok(()) => {}
            Err(failure) if failure.is_interruption() && !is_typed => return Err(failure),
            Err(failure) if failure.is_interruption() => console::say(" interrupted"),
            Err(failure) => {
                failure.report();
                outcome = if is_typed { Ok(()) } else { Err(Failure::rendered(1, "")) };
            }
        }
    }
}

impl Session<'_> {
    async fn obey(&mut self, entry: &str) -> Result<(), Failure> {
        let Some(request) = entry.trim().strip_prefix(':') else { return self.enter(entry).await };
        let (command, argument) = request.split_once(char::is_whitespace).unwrap_or((request, ""));
        match (command, argument.trim()) {
            ("help" | "h" | "?", _) => console::print(HELP)?,
            ("list", _) => console::print(self.scope.listing())?,
            ("reset", _) => self.scope = Scope::new(self.scope.dialect),
            ("table" | "take" | "explain" | "load" | "input" | "forget", "") => {
                let usage = HELP.lines().find(|line| line.starts_with(&format!(":{command} ")));
                return Err(Failure::usage(format!(
                    "`:{command}` needs more\n{}",
                    usage.unwrap_or_default()
                )));
            }
            ("table", request) => {
                let (expression, axes) = view::split(request).map_err(Failure::usage)?;
                self.show(expression, axes, None).await?;
            }
            ("take", count) => {
                let refusal = |_| Failure::usage("`:take` needs a number from 1 to 65535");
                self.length = count.parse::<NonZeroU16>().map_err(refusal)?.get();
            }
            ("explain", expression) => {
                self.show(expression, Vec::new(), Some(Detail::default())).await?
            }
            ("load", path) => self.load(Path::new(path.trim_matches(['"', '\''])))?,
            ("input", input) => self.input(&source::input(input).map_err(Failure::usage)?)?,
            ("forget", names) => {
                if let Some(name) =
                    names.split_whitespace().filter(|name| !self.scope.forget(name)).last()
                {
                    return Err(Failure::usage(format!("nothing is called `{name}`")));
                }
            }
            _ => {
                let commands =
                    HELP.lines().filter_map(|line| line.strip_prefix(':')?.split(' ').next());
                let hint = closest(command, commands)
                    .map_or("`:help` lists them".into(), |near| format!("did you mean `:{near}`?"));
                return Err(Failure::usage(format!("there is no command `:{command}`; {hint}")));
            }
        }
        Ok(())
    }

    /// A whole program is evaluated, and leaves only its segments behind.
    async fn enter(&mut self, entry: &str) -> Result<(), Failure> {
        let source = Source { name: scope::NAME.into(), folder: ".".into(), text: entry.into() };
        let mut parts =
            outline(entry, self.scope.dialect).map_err(|errors| source.refusal(&errors))?;
        let Some(subject) = parts.subject.take() else {
            self.scope.add(parts, None);
            return Ok(());
        };
        let mut program = subject;
        if !parts.declarations.is_empty() {
            program += " where\n";
            program.extend(parts.declarations.drain(..).map(|local| format!("  {}\n", local.text)));
            program += "end";
        }
        self.scope.add(parts, None);
        self.show(&program, Vec::new(), None).await
    }

    fn load(&mut self, path: &Path) -> Result<(), Failure> {
        let source = Source::read(path)?;
        if self.options.given.dialect(Some(path)) != self.scope.dialect {
            return Err(Failure::usage(format!(
                "{0} is in the other dialect; start with `gipsy repl {0}`",
                source.name
            )));
        }
        let mut parts =
            outline(&source.text, self.scope.dialect).map_err(|errors| source.refusal(&errors))?;
        if let Some(subject) = parts.subject.take() {
            let text = format!("it = {subject};");
            parts.declarations.insert(
                0,
                lucid_frontend::Declaration { name: "it".into(), is_dimension: false, text },
            );
        }
        let names: Vec<&str> =
            parts.declarations.iter().map(|declaration| &*declaration.name).collect();
        tracing::info!("loaded {}: {}", source.name, names.join(", "));
        self.scope.add(parts, Some(&source.name));
        self.scope.folder = source.folder;
        Ok(())
    }

    fn input(&mut self, (input, origin): &(Input, Origin)) -> Result<(), Failure> {
        if origin.is_standard_input() {
            return Err(Failure::usage(
                "the prompt reads standard input, so an input needs a file",
            ));
        }
        let source =
            run::inputs::source(&input.name, origin, self.scope.dialect, &self.options.tables)?;
        self.provenance.inputs.insert(input.name.clone(), origin.clone());
        self.scope.give(&input.name, Outside::Input(input.clone(), source));
        Ok(())
    }

    async fn show(
        &self,
        expression: &str,
        axes: Vec<Axis>,
        detail: Option<Detail>,
    ) -> Result<(), Failure> {
        let started = Instant::now();
        let (source, program, inputs) =
            self.scope.compile(expression, declared(self.setting.procedures))?;
        let query = view::query(&program, axes, if detail.is_some() { 1 } else { self.length });
        let generator = query.and_then(|query| match detail {
            Some(detail) => Generator::explaining(&program, &query, detail),
            None => Generator::new(&program, &query, &Optimisations::default()),
        });
        let generator = generator.map_err(Failure::usage)?;
        let encoder = match generator.axes() {
            axes if axes.is_empty() || detail.is_some() => {
                Encoder::new(Format::Text, &generator, program.dialect)
            }
            axes => Encoder::Grid(Grid::new(axes, program.dialect)),
        };
        let job = Job {
            source,
            program: &program,
            generator,
            distributed: None,
            inputs,
            provenance: self.provenance.clone(),
            encoder,
            shows_progress: false,
            started,
        };
        run::evaluate(job, &self.options.means, self.setting).await
    }
}
