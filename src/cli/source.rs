//! Reads and compiles the program that a command is given.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use dmf_core::Value;
use lucid_frontend::core::Program;
use lucid_frontend::{Diagnostic, Dialect, Input, MAX_SOURCE_SIZE};

use super::{Failure, Setting, console};
use crate::input::Origin;

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// A Lucid or hybrid program
    #[arg(required_unless_present = "expression", conflicts_with = "expression")]
    program: Option<PathBuf>,
    /// Use this text as the program
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    expression: Option<String>,
    #[command(flatten)]
    pub given: Given,
}

/// What a program is compiled with.
#[derive(Args)]
#[group(skip)]
pub struct Given {
    /// The syntax [default: plucid for a .lu or .l file, else ipl]
    #[arg(long, ignore_case = true, value_name = "ipl|plucid", hide_possible_values = true)]
    dialect: Option<Syntax>,
    /// Define a name, or replace an outermost definition. What is not a literal is a string
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub set: Vec<(String, Value)>,
    /// Make NAME the stream of the rows of a file or a pattern such as '*.csv.gz', of a folder's
    /// files, or for `-` of standard input. A prefix names the format: csv:, tsv:, json:, jsonl: or lines:
    #[arg(short, long, value_name = "NAME[.DIM]=FILE", value_parser = input, help_heading = "Inputs")]
    pub input: Vec<(Input, Origin)>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Syntax {
    #[value(aliases = ["gipl", "indexical", "lucx"])]
    Ipl,
    Plucid,
}

pub struct Source {
    /// What messages call it.
    pub name: String,
    /// Where the files that it mentions are.
    pub folder: PathBuf,
    pub text: String,
}

impl Options {
    pub fn compile(&self, setting: &Setting) -> Result<(Source, Program), Failure> {
        let source = match &self.program {
            Some(path) => Source::read(path)?,
            None => Source::inline(self.expression.clone().unwrap_or_default()),
        };
        let program = source.compile(&self.for_front_end(setting))?;
        Ok((source, program))
    }

    pub fn for_front_end(&self, setting: &Setting) -> lucid_frontend::Options {
        lucid_frontend::Options {
            settings: self.given.set.clone(),
            inputs: self.given.input.iter().map(|(input, _)| input.clone()).collect(),
            dialect: self.given.dialect(self.program.as_deref()),
            procedures: crate::procedures::declared(setting.procedures),
        }
    }
}

impl Given {
    pub fn dialect(&self, program: Option<&Path>) -> Dialect {
        match self.dialect {
            Some(Syntax::Plucid) => Dialect::PLucid,
            Some(Syntax::Ipl) => Dialect::Ipl,
            None => program.map(dialect_of).unwrap_or_default(),
        }
    }
}

/// The dialect that a file's name suggests.
pub fn dialect_of(program: &Path) -> Dialect {
    let extension = program.extension().unwrap_or_default().to_ascii_lowercase();
    if extension == "lu" || extension == "l" { Dialect::PLucid } else { Dialect::Ipl }
}

impl Source {
    pub fn inline(text: String) -> Self {
        Self { name: "<expression>".into(), folder: ".".into(), text: with_line_feeds(text) }
    }

    pub fn read(path: &Path) -> Result<Self, Failure> {
        let folder = path.parent().filter(|folder| *folder != Path::new(""));
        Ok(Self {
            name: path.display().to_string(),
            folder: folder.unwrap_or(Path::new(".")).into(),
            text: read_text(path)?,
        })
    }

    pub fn compile(&self, options: &lucid_frontend::Options) -> Result<Program, Failure> {
        lucid_frontend::compile(&self.text, options).map_err(|errors| self.refusal(&errors))
    }

    pub fn refusal(&self, errors: &[Diagnostic]) -> Failure {
        let rendered: Vec<_> = errors.iter().map(|error| self.render(error)).collect();
        Failure::rendered(2, rendered.join("\n\n"))
    }

    pub fn render(&self, diagnostic: &Diagnostic) -> String {
        diagnostic.render(&self.name, &self.text, console::has_colour())
    }
}

/// Parses `NAME[.DIM]=FILE`.
pub fn input(text: &str) -> Result<(Input, Origin), String> {
    let usage = "expected a name, `=` and a file, such as rows=data.csv or rows.i=data.csv";
    let (stream, file) = text.split_once('=').ok_or(usage)?;
    let (name, dimension) = match stream.trim().split_once('.') {
        Some((name, dimension)) => (name, Some(dimension.into())),
        None => (stream.trim(), None),
    };
    Ok((Input { name: name.into(), dimension }, file.parse()?))
}

/// Parses `NAME=VALUE`.
pub fn assignment(text: &str) -> Result<(String, Value), String> {
    let (name, value) = text.split_once('=').ok_or("expected a name, `=` and a value")?;
    Ok((name.trim().into(), lucid_frontend::literal(value)))
}

/// Gives line feeds to a text whose first line ends in a lone carriage return. In any other text,
/// such a character may be part of a string, and stays.
fn with_line_feeds(text: String) -> String {
    let first_line = text.lines().next().unwrap_or_default();
    if first_line.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}

/// The text of a program or a settings file.
pub fn read_text(path: &Path) -> Result<String, Failure> {
    let mut bytes = Vec::new();
    let read = File::open(path)
        .and_then(|file| file.take(MAX_SOURCE_SIZE as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Failure::file("read", path, error))? > MAX_SOURCE_SIZE {
        return Err(Failure::file(
            "read",
            path,
            format!("it is larger than the limit of {} MiB", MAX_SOURCE_SIZE >> 20),
        ));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(with_line_feeds(text.into_owned())),
        (text, ..) => {
            let line =
                text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count()
                    + 1;
            Err(Failure::file(
                "read",
                path,
                format!("line {line} is not UTF-8 text; save the file as UTF-8"),
            ))
        }
    }
}
