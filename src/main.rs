//! The `gipsy` command line.

fn main() {}
