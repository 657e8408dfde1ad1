//! Python, whose host is the two `.py` files here.

mod imports;
mod modules;

use super::Support;

pub const SUPPORT: Support = Support {
    program: "python3",
    variable: "GIPSY_PYTHON",
    // Unbuffered, which also covers C's standard streams: output survives a crash.
    options: &["-u"],
    host_files: &[
        ("gipsy_host.py", include_str!("gipsy_host.py")),
        ("gipsy_values.py", include_str!("gipsy_values.py")),
    ],
    source_file: "gipsy_program.py",
    gather: modules::gather,
};
