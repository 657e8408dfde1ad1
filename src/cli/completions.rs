//! `gipsy completions`.

use clap::{Args, Command};
use clap_complete::Shell;

use super::console;
use super::error::CommandError;

#[derive(Args)]
#[command(after_help = "\
Save the script where the shell looks for it. For zsh that is a folder on $fpath.

Examples:
  gipsy completions bash > ~/.local/share/bash-completion/completions/gipsy
  gipsy completions zsh > ~/.zfunc/_gipsy
  gipsy completions fish > ~/.config/fish/completions/gipsy.fish")]
pub struct CompletionsFlags {
    /// The shell that will read it
    shell: Shell,
}

pub fn execute(flags: &CompletionsFlags, mut gipsy: Command) -> Result<(), CommandError> {
    // clap_complete panics if it cannot write, as when a pipe is closed.
    let mut script = Vec::new();
    let name = gipsy.get_name().to_owned();
    clap_complete::generate(flags.shell, &mut gipsy, name, &mut script);
    console::print(String::from_utf8_lossy(&script).trim_end())
}
