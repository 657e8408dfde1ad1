//! The whole `gipsy` command, with two procedures and a transport of its own.
//!
//! ```sh
//! cargo run --example own_runtime -- worker --transport folder:///tmp/spool &
//! cargo run --example own_runtime -- run -e 'collatz(27)' --transport folder:///tmp/spool
//! ```

mod folder;

use std::process::ExitCode;

use gipsy::{Gipsy, RustProcedure};

/// How many steps of the Collatz rule lead from `n` to 1.
fn collatz(mut n: u64) -> Result<u32, &'static str> {
    let mut steps = 0;
    while n != 1 {
        n = match n {
            0 => return Err("0 never reaches 1"),
            _ if n.is_multiple_of(2) => n / 2,
            _ => n.checked_mul(3).and_then(|n| n.checked_add(1)).ok_or("it grows too large")?,
        };
        steps += 1;
    }
    Ok(steps)
}

fn main() -> ExitCode {
    Gipsy::new()
        .procedure(RustProcedure::new("collatz", collatz).immutable().version("2"))
        .procedure(RustProcedure::new("pid", std::process::id))
        .transport(folder::MIDDLEWARE)
        .main()
}
