//! Reads and compiles the program that a command is given.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use dmf_core::Value;
use lucid_frontend::core::Program;
use lucid_frontend::{Diagnostic, MAX_SOURCE_SIZE};

use super::{Failure, console};

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// A Lucid or hybrid program
    #[arg(required_unless_present = "expression", conflicts_with = "expression")]
    program: Option<PathBuf>,
    /// Use this text as the program
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    expression: Option<String>,
    /// Define a name, or replace an outermost definition. What is not a literal is a string
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, Value)>,
}

pub struct Source {
    /// What messages call it.
    pub name: String,
    /// Where the files that it mentions are.
    pub folder: PathBuf,
    pub text: String,
}

impl Options {
    pub fn compile(&self) -> Result<(Source, Program), Failure> {
        let source = match &self.program {
            Some(path) => {
                let folder = path
                    .parent()
                    .filter(|folder| *folder != Path::new(""))
                    .unwrap_or(Path::new("."));
                Source {
                    name: path.display().to_string(),
                    folder: folder.into(),
                    text: read_text(path)?,
                }
            }
            None => Source {
                name: "<expression>".into(),
                folder: ".".into(),
                text: self.expression.clone().unwrap_or_default(),
            },
        };
        let options = lucid_frontend::Options { settings: self.set.clone(), ..Default::default() };
        match lucid_frontend::compile(&source.text, &options) {
            Ok(program) => Ok((source, program)),
            Err(errors) => Err(Failure::rendered(
                2,
                errors.iter().map(|error| source.render(error)).collect::<Vec<_>>().join("\n\n"),
            )),
        }
    }
}

impl Source {
    pub fn render(&self, diagnostic: &Diagnostic) -> String {
        diagnostic.render(&self.name, &self.text, console::has_colour())
    }
}

/// Parses `NAME=VALUE`.
pub fn assignment(text: &str) -> Result<(String, Value), String> {
    let (name, value) = text.split_once('=').ok_or("expected a name, `=` and a value")?;
    Ok((name.trim().into(), lucid_frontend::literal(value)))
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
        (text, _, false) => Ok(text.into_owned()),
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
