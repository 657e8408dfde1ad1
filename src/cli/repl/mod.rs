//! `gipsy repl`.

mod prompt;
mod scope;
mod view;

use std::io::{self, IsTerminal};
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use clap::Args;
use gipsy_generator::{Axis, Detail};
use gipsy_runtime::output::Format;
use gipsy_runtime::{Error, Input, RunOptions, Runtime, Source};
use lucid_frontend::{Outline, closest, outline};
use tokio::signal::unix::{SignalKind, signal};

use super::console;
use super::error::CommandError;
use super::program::CompileFlags;
use super::run::{self, ExecutionFlags};
use super::setup::Setup;
use super::signals::Signals;
use super::tables::TableFlags;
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
    given: CompileFlags,
    #[command(flatten)]
    tables: TableFlags,
    #[command(flatten)]
    execution: ExecutionFlags,
}

struct Session<'a> {
    options: &'a Options,
    setup: &'a Setup<'a>,
    scope: Scope,
    runtime: Runtime,
    /// How many tags of a dimension a table shows.
    length: u16,
}

/// Without a terminal it fails at the end if any entry did.
pub async fn converse(options: Options, setup: &Setup<'_>) -> Result<(), CommandError> {
    let dialect = options.given.dialect(options.program.as_deref());
    let mut session = Session {
        options: &options,
        setup,
        scope: Scope::new(dialect),
        runtime: options.execution.start_runtime(setup)?,
        length: 10,
    };
    options.program.as_deref().map(|path| session.load(path)).transpose()?;
    for (name, value) in &options.given.set {
        session.scope.give(name, Outside::Setting(value.clone()));
    }
    options.given.input.iter().cloned().try_for_each(|input| session.input(input))?;

    let is_typed = io::stdin().is_terminal();
    if is_typed {
        console::say(concat!("gipsy ", env!("CARGO_PKG_VERSION"), "; `:help` lists the commands"));
    }
    let broken = |error: &dyn std::error::Error| {
        CommandError::failed(format!("cannot read from the prompt: {error}"))
    };
    let mut terminate = signal(SignalKind::terminate()).map_err(|error| broken(&error))?;
    let (mut prompt, mut outcome) = (Prompt::new(dialect).map_err(|error| broken(&error))?, Ok(()));
    loop {
        let reading = tokio::task::spawn_blocking(move || (prompt.read(), prompt));
        let entry;
        (entry, prompt) = tokio::select! {
            read = reading => read.map_err(|error| broken(&error))?,
            _ = terminate.recv() => return Err(CommandError::interrupted()),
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
                outcome = if is_typed { Ok(()) } else { Err(CommandError::rendered(1, "")) };
            }
        }
    }
}

impl Session<'_> {
    async fn obey(&mut self, entry: &str) -> Result<(), CommandError> {
        let Some(request) = entry.trim().strip_prefix(':') else { return self.enter(entry).await };
        let (command, argument) = request.split_once(char::is_whitespace).unwrap_or((request, ""));
        match (command, argument.trim()) {
            ("help" | "h" | "?", _) => console::print(HELP)?,
            ("list", _) => console::print(self.scope.listing())?,
            ("reset", _) => self.scope = Scope::new(self.scope.dialect),
            ("table" | "take" | "explain" | "load" | "input" | "forget", "") => {
                let usage = HELP.lines().find(|line| line.starts_with(&format!(":{command} ")));
                return Err(CommandError::usage(format!(
                    "`:{command}` needs more\n{}",
                    usage.unwrap_or_default()
                )));
            }
            ("table", request) => {
                let (expression, axes) = view::split(request).map_err(CommandError::usage)?;
                self.show(expression, axes, None).await?;
            }
            ("take", count) => {
                let refusal = |_| CommandError::usage("`:take` needs a number from 1 to 65535");
                self.length = count.parse::<NonZeroU16>().map_err(refusal)?.get();
            }
            ("explain", expression) => {
                self.show(expression, Vec::new(), Some(Detail::default())).await?
            }
            ("load", path) => self.load(Path::new(path.trim_matches(['"', '\''])))?,
            ("input", input) => self.input(input.parse().map_err(CommandError::usage)?)?,
            ("forget", names) => {
                if let Some(name) =
                    names.split_whitespace().filter(|name| !self.scope.forget(name)).last()
                {
                    return Err(CommandError::usage(format!("nothing is called `{name}`")));
                }
            }
            _ => {
                let commands =
                    HELP.lines().filter_map(|line| line.strip_prefix(':')?.split(' ').next());
                let hint = closest(command, commands)
                    .map_or("`:help` lists them".into(), |near| format!("did you mean `:{near}`?"));
                return Err(CommandError::usage(format!(
                    "there is no command `:{command}`; {hint}"
                )));
            }
        }
        Ok(())
    }

    /// A whole program is evaluated, and leaves only its segments behind.
    async fn enter(&mut self, entry: &str) -> Result<(), CommandError> {
        let source = Source { name: scope::NAME.into(), folder: ".".into(), text: entry.into() };
        let mut parts = self.outline(&source)?;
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

    fn load(&mut self, path: &Path) -> Result<(), CommandError> {
        let source = Source::read(path)?;
        if self.options.given.dialect(Some(path)) != self.scope.dialect {
            return Err(CommandError::usage(format!(
                "{0} is in the other dialect; start with `gipsy repl {0}`",
                source.name
            )));
        }
        let mut parts = self.outline(&source)?;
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

    fn outline(&self, source: &Source) -> Result<Outline, Error> {
        outline(&source.text, self.scope.dialect)
            .map_err(|faults| Error::Compile(source.diagnostics(faults)))
    }

    fn input(&mut self, input: Input) -> Result<(), CommandError> {
        if input.origin.is_standard_input() {
            return Err(CommandError::usage(
                "the prompt reads standard input, so an input needs a file",
            ));
        }
        let input = input.keep_open(self.scope.dialect, &self.options.tables.options())?;
        self.scope.give(&input.stream.name.clone(), Outside::Input(input));
        Ok(())
    }

    async fn show(
        &self,
        expression: &str,
        axes: Vec<Axis>,
        explain: Option<Detail>,
    ) -> Result<(), CommandError> {
        let program = self.scope.compile(expression, self.runtime.procedures())?;
        let (length, format) =
            if explain.is_some() { (1, Format::Text) } else { (self.length, Format::Grid) };
        let query = view::query(&program.core, axes, length).map_err(CommandError::usage)?;
        let options =
            RunOptions { query, explain, ..self.options.execution.run_options(&self.setup.config) };
        let prepared = self.runtime.prepare(program, options)?;
        run::print_rows(prepared, format, false, &mut Signals::catch()?).await
    }
}
