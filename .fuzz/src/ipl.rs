//! Programs in GIPSY's dialects, and values on the command line.

#![no_main]

libfuzzer_sys::fuzz_target!(|source: &str| {
    gipsy_fuzz::exercise(source, lucid_frontend::Dialect::Ipl);
    lucid_frontend::literal(source);
});
