//! `gipsy check`.

use clap::{Args, ValueEnum};
use gipsy_generator::Generator;

use super::console;
use super::error::CommandError;
use super::program::ProgramFlags;
use super::setup::Setup;

#[derive(Args)]
#[command(after_help = "\
Examples:
  gipsy check prog.ipl
  gipsy check prog.ipl --emit native
  gipsy check prog.ipl --emit dot | dot -Tsvg > prog.svg
  gipsy check -e 'n where n = 1 fby n + 1; end' --emit core")]
pub struct CheckFlags {
    #[command(flatten)]
    program: ProgramFlags,
    /// Print the compiled program
    #[arg(long, value_name = "FORM")]
    emit: Option<Emit>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Emit {
    /// The GIPL that it lowers to
    Core,
    /// Its dataflow graph, for Graphviz
    Dot,
    /// Which variables run as native code, and why the others do not
    Native,
}

pub fn execute(flags: &CheckFlags, setup: &Setup) -> Result<(), CommandError> {
    let program = flags.program.compile(Default::default(), setup)?;
    match flags.emit {
        Some(Emit::Core) => console::print(program.core)?,
        Some(Emit::Dot) => console::print(program.core.to_dot().trim_end())?,
        Some(Emit::Native) => {
            let generator = Generator::new(&program.core, &Default::default(), &Default::default());
            let strategies =
                generator.expect("a query without axes suits any program").strategies();
            strategies.iter().try_for_each(console::print)?
        }
        None => tracing::info!("{} compiles", program.source.name),
    }
    Ok(())
}
