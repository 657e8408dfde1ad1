//! Checks that no text makes the front end panic. The folder is hidden so that `cargo install --git`
//! finds only one package with a binary. From the repository's root:
//!
//! ```sh
//! cargo install --locked cargo-fuzz
//! mkdir -p .fuzz/corpus/ipl
//! RUSTC_BOOTSTRAP=1 cargo fuzz run --fuzz-dir .fuzz -s none ipl .fuzz/corpus/ipl examples -- -max_total_time=600
//! ```
//!
//! The other target is `plucid`.

use lucid_frontend::{Dialect, Options, compile, outline};

/// Compiles a text, and prints whatever comes of it.
pub fn exercise(source: &str, dialect: Dialect) {
    drop(outline(source, dialect));
    match compile(source, &Options { dialect, ..Options::default() }) {
        Ok(program) => drop((program.to_string(), program.to_dot())),
        Err(errors) => errors.iter().for_each(|error| drop(error.render("fuzz", source, false))),
    }
}
