//! The `gipsy` command.

fn main() -> std::process::ExitCode {
    gipsy::cli::main(&gipsy::transports::Registry::default())
}
