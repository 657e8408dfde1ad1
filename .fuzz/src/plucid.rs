//! Programs in pLucid, and input in its notation.

#![no_main]

use lucid_frontend::{Dialect, plucid};

libfuzzer_sys::fuzz_target!(|source: &str| {
    gipsy_fuzz::exercise(source, Dialect::PLucid);
    let mut reader = plucid::ValueReader::default();
    reader.feed(source);
    reader.finish();
    while let Some(value) = reader.values.pop_front() {
        drop(plucid::show(&value).to_string());
    }
});
