//! `gipsy repl`.

mod definitions;
mod prompt;
mod query;

use std::io::{self, IsTerminal};
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use clap::Args;
use gipsy_generator::{Axis, Detail};
use gipsy_runtime::output::Format;
use gipsy_runtime::{Error, Input, RunOptions, Runtime, Source};
use lucid_frontend::{Declaration, Outline, closest, outline};
use tokio::signal::unix::{SignalKind, signal};

use super::console;
use super::error::CommandError;
use super::program::CompileFlags;
use super::run::{self, ExecutionFlags};
use super::setup::Setup;
use super::signals::Signals;
use super::tables::TableFlags;
use definitions::{Definitions, GivenValue};
use prompt::EntryReader;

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
pub struct ReplFlags {
    /// A program to load first
    program: Option<PathBuf>,
    #[command(flatten)]
    compile: CompileFlags,
    #[command(flatten)]
    tables: TableFlags,
    #[command(flatten)]
    execution: ExecutionFlags,
}

struct Repl<'a> {
    flags: &'a ReplFlags,
    setup: &'a Setup<'a>,
    definitions: Definitions,
    runtime: Runtime,
    /// How many tags of a dimension a table shows.
    length: u16,
}

/// Handles entries until the input ends. Without a terminal, it fails at the end if any entry did.
pub async fn execute(flags: ReplFlags, setup: &Setup<'_>) -> Result<(), CommandError> {
    let dialect = flags.compile.dialect(flags.program.as_deref());
    let mut repl = Repl {
        flags: &flags,
        setup,
        definitions: Definitions::new(dialect),
        runtime: flags.execution.start_runtime(setup)?,
        length: 10,
    };
    flags.program.as_deref().map(|path| repl.load(path)).transpose()?;
    for (name, value) in &flags.compile.set {
        repl.definitions.set_given(name, GivenValue::Setting(value.clone()));
    }
    flags.compile.input.iter().cloned().try_for_each(|input| repl.input(input))?;

    let is_typed = io::stdin().is_terminal();
    if is_typed {
        console::say(concat!("gipsy ", env!("CARGO_PKG_VERSION"), "; `:help` lists the commands"));
    }
    let unreadable = |error: &dyn std::error::Error| {
        CommandError::failed(format!("cannot read from the prompt: {error}"))
    };
    let mut terminate = signal(SignalKind::terminate()).map_err(|error| unreadable(&error))?;
    let mut prompt = EntryReader::new(dialect).map_err(|error| unreadable(&error))?;
    let mut outcome = Ok(());
    loop {
        let reading = tokio::task::spawn_blocking(move || (prompt.read(), prompt));
        let entry;
        (entry, prompt) = tokio::select! {
            read = reading => read.map_err(|error| unreadable(&error))?,
            _ = terminate.recv() => return Err(CommandError::interrupted()),
        };
        let entry = entry.map_err(|error| unreadable(&error))?;
        let is_quit = |entry: &String| matches!(entry.trim(), ":q" | ":quit" | ":exit");
        let Some(entry) = entry.filter(|entry| !is_quit(entry)) else { return outcome };
        match repl.handle_entry(&entry).await {
            Ok(()) => {}
            Err(error) if error.is_interruption() && !is_typed => return Err(error),
            Err(error) if error.is_interruption() => console::say(" interrupted"),
            Err(error) => {
                console::report(error);
                outcome = if is_typed { Ok(()) } else { Err(CommandError::rendered(1, "")) };
            }
        }
    }
}

impl Repl<'_> {
    async fn handle_entry(&mut self, entry: &str) -> Result<(), CommandError> {
        let Some(request) = entry.trim().strip_prefix(':') else {
            return self.define_or_show(entry).await;
        };
        let (command, argument) = request.split_once(char::is_whitespace).unwrap_or((request, ""));
        match (command, argument.trim()) {
            ("help" | "h" | "?", _) => console::print(HELP)?,
            ("list", _) => console::print(self.definitions.listing())?,
            ("reset", _) => self.definitions = Definitions::new(self.definitions.dialect),
            ("table" | "take" | "explain" | "load" | "input" | "forget", "") => {
                let usage = HELP.lines().find(|line| line.starts_with(&format!(":{command} ")));
                let why = format!("`:{command}` needs more\n{}", usage.unwrap_or_default());
                return Err(CommandError::usage(why));
            }
            ("table", request) => {
                let (expression, axes) = query::split(request).map_err(CommandError::usage)?;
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
                let unknown = names.split_whitespace().filter(|it| !self.definitions.forget(it));
                if let Some(name) = unknown.last() {
                    return Err(CommandError::usage(format!("nothing is called `{name}`")));
                }
            }
            _ => {
                let commands =
                    HELP.lines().filter_map(|line| line.strip_prefix(':')?.split(' ').next());
                let hint = closest(command, commands)
                    .map_or("`:help` lists them".into(), |near| format!("did you mean `:{near}`?"));
                let why = format!("there is no command `:{command}`; {hint}");
                return Err(CommandError::usage(why));
            }
        }
        Ok(())
    }

    /// Adds an entry's definitions. If the entry has a result, it is a whole program: it is
    /// evaluated, and only its segments are kept.
    async fn define_or_show(&mut self, entry: &str) -> Result<(), CommandError> {
        let source =
            Source { name: definitions::NAME.into(), folder: ".".into(), text: entry.into() };
        let mut parts = self.outline(&source)?;
        let Some(mut program) = parts.subject.take() else {
            self.definitions.add(parts, None);
            return Ok(());
        };
        if !parts.declarations.is_empty() {
            program += " where\n";
            program.extend(parts.declarations.drain(..).map(|local| format!("  {}\n", local.text)));
            program += "end";
        }
        self.definitions.add(parts, None);
        self.show(&program, Vec::new(), None).await
    }

    fn load(&mut self, path: &Path) -> Result<(), CommandError> {
        let source = Source::read(path)?;
        if self.flags.compile.dialect(Some(path)) != self.definitions.dialect {
            let name = source.name;
            let why = format!("{name} is in the other dialect; start with `gipsy repl {name}`");
            return Err(CommandError::usage(why));
        }
        let mut parts = self.outline(&source)?;
        if let Some(subject) = parts.subject.take() {
            let text = format!("it = {subject};");
            let it = Declaration { name: "it".into(), is_dimension: false, text };
            parts.declarations.insert(0, it);
        }
        let names: Vec<&str> =
            parts.declarations.iter().map(|declaration| &*declaration.name).collect();
        tracing::info!("loaded {}: {}", source.name, names.join(", "));
        self.definitions.add(parts, Some(&source.name));
        self.definitions.folder = source.folder;
        Ok(())
    }

    fn outline(&self, source: &Source) -> Result<Outline, Error> {
        outline(&source.text, self.definitions.dialect)
            .map_err(|faults| Error::Compile(source.diagnostics(faults)))
    }

    fn input(&mut self, input: Input) -> Result<(), CommandError> {
        if input.origin.is_standard_input() {
            let why = "the prompt reads standard input, so an input needs a file";
            return Err(CommandError::usage(why));
        }
        let input = input.keep_open(self.definitions.dialect, &self.flags.tables.options())?;
        self.definitions.set_given(&input.stream.name.clone(), GivenValue::Input(input));
        Ok(())
    }

    async fn show(
        &self,
        expression: &str,
        axes: Vec<Axis>,
        explain: Option<Detail>,
    ) -> Result<(), CommandError> {
        let program = self.definitions.compile(expression, self.runtime.procedures())?;
        let (length, format) =
            if explain.is_some() { (1, Format::Text) } else { (self.length, Format::Grid) };
        let query = query::choose(&program.core, axes, length).map_err(CommandError::usage)?;
        let options =
            RunOptions { query, explain, ..self.flags.execution.run_options(&self.setup.config) };
        let prepared = self.runtime.prepare(program, options)?;
        run::print_rows(prepared, format, run::Extras::default(), &mut Signals::catch()?).await
    }
}
