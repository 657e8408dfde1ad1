//! `gipsy man`: a page for each command, made from its help.

use std::path::PathBuf;
use std::{fs, io};

use clap::{Args, Command};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use gipsy_runtime::Error;

use super::console;
use super::error::CommandError;

#[derive(Args)]
#[command(after_help = "\
Examples:
  gipsy man | man -l -
  gipsy man fleet start | man -l -
  gipsy man --out ~/.local/share/man/man1")]
pub struct ManFlags {
    /// The command whose page to print [default: gipsy itself]
    command: Vec<String>,
    /// Write the page of every command to this folder instead
    #[arg(long, value_name = "DIR", conflicts_with = "command")]
    out: Option<PathBuf>,
}

pub fn execute(flags: &ManFlags, gipsy: Command) -> Result<(), CommandError> {
    let wanted = [&[gipsy.get_name().to_owned()], &flags.command[..]].concat().join(" ");
    let commands = documented(gipsy);
    let Some(folder) = &flags.out else {
        let command = commands.iter().find(|command| command.get_bin_name() == Some(&wanted));
        let command = command
            .ok_or_else(|| CommandError::usage(format!("there is no command `{wanted}`")))?;
        let mut page = Vec::new();
        render(command, &mut page).map_err(CommandError::failed)?;
        return console::print(String::from_utf8_lossy(&page).trim_end());
    };
    fs::create_dir_all(folder).map_err(|error| Error::file("make", folder, error))?;
    for command in &commands {
        let path = folder.join(Man::new(command.clone()).get_filename());
        let written = fs::File::create(&path).and_then(|mut file| render(command, &mut file));
        written.map_err(|error| Error::file("write", &path, error))?;
    }
    Ok(())
}

/// `gipsy` and every command under it that its help lists.
pub fn documented(gipsy: Command) -> Vec<Command> {
    let name = gipsy.get_name().to_owned();
    let mut gipsy = gipsy.bin_name(name).disable_help_subcommand(true);
    gipsy.build();
    let (mut found, mut waiting) = (Vec::new(), vec![gipsy]);
    while let Some(command) = waiting.pop() {
        waiting.extend(command.get_subcommands().filter(|it| !it.is_hide_set()).cloned());
        found.push(command);
    }
    found
}

/// The two parts of the text that ends a command's help.
pub fn notes_and_examples(command: &Command) -> (String, Vec<String>) {
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let (notes, examples) = text.split_once("Examples:\n").unwrap_or((&text, ""));
    (notes.trim().into(), examples.lines().map(|line| line.trim().into()).collect())
}

/// clap_mangen alone would run the examples together as one paragraph.
fn render(command: &Command, out: &mut impl io::Write) -> io::Result<()> {
    let (notes, examples) = notes_and_examples(command);
    Man::new(command.clone().after_help(None))
        .source(concat!("gipsy ", env!("CARGO_PKG_VERSION")))
        .render(out)?;
    let mut end = Roff::new();
    if !notes.is_empty() {
        end.control("SH", ["NOTES"]).text([roman(notes)]);
    }
    end.control("SH", ["EXAMPLES"]).control("nf", []);
    for example in examples {
        end.text([roman(example)]);
    }
    end.control("fi", []).to_writer(out)
}
