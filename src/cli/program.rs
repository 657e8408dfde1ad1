//! The flags that name a program and say what it is compiled with.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use dmf_core::Value;
use gipsy_runtime::input::TableOptions;
use gipsy_runtime::{Error, Input, Program, ProgramOptions, Source, dialect_of};
use lucid_frontend::Dialect;

use super::parsers::assignment;
use super::setup::Setup;

#[derive(Args)]
#[group(skip)]
pub struct ProgramFlags {
    /// A Lucid or hybrid program
    #[arg(required_unless_present = "expression", conflicts_with = "expression")]
    program: Option<PathBuf>,
    /// Use this text as the program
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    expression: Option<String>,
    #[command(flatten)]
    compile: CompileFlags,
}

/// What a program is compiled with.
#[derive(Args)]
#[group(skip)]
pub struct CompileFlags {
    /// The syntax [default: plucid for a .lu or .l file, else ipl]
    #[arg(long, ignore_case = true, value_name = "ipl|plucid", hide_possible_values = true)]
    dialect: Option<DialectName>,
    /// Define a name, or replace an outermost definition. What is not a literal is a string
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub set: Vec<(String, Value)>,
    /// Make NAME the stream of the rows of a file or a pattern such as '*.csv.gz', of a folder's
    /// files, or for `-` of standard input. A prefix names the format: csv:, tsv:, json:, jsonl: or lines:
    #[arg(short, long, value_name = "NAME[.DIM]=FILE", help_heading = "Inputs")]
    pub input: Vec<Input>,
}

#[derive(Clone, Copy, ValueEnum)]
enum DialectName {
    #[value(aliases = ["gipl", "indexical", "lucx"])]
    Ipl,
    Plucid,
}

impl ProgramFlags {
    pub fn compile(&self, tables: TableOptions, setup: &Setup) -> Result<Program, Error> {
        let source = match &self.program {
            Some(path) => Source::read(path)?,
            None => Source::inline(self.expression.clone().unwrap_or_default()),
        };
        let options = ProgramOptions {
            dialect: self.compile.dialect(self.program.as_deref()),
            settings: self.compile.set.clone(),
            inputs: self.compile.input.clone(),
            tables,
        };
        Program::compile(source, options, &setup.extensions.procedures)
    }
}

impl CompileFlags {
    pub fn dialect(&self, program: Option<&Path>) -> Dialect {
        match self.dialect {
            Some(DialectName::Plucid) => Dialect::PLucid,
            Some(DialectName::Ipl) => Dialect::Ipl,
            None => program.map(dialect_of).unwrap_or_default(),
        }
    }
}
