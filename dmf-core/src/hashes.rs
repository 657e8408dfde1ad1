//! Remembers the hashes of large values, so that each is read once however many calls share it.
//!
//! A string has no room for its own hash, so one table serves the process. It changes no result.

use std::sync::LazyLock;

use blake3::Hash;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::value::{Identity, Value};

/// The table is swept after this many bytes were hashed for each entry, so sweeps cost little.
const BYTES_PER_SWEPT_ENTRY: usize = 4 << 10;

static HASHES: LazyLock<Mutex<Hashes>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Hashes {
    known: FxHashMap<Identity, Hash>,
    /// The bytes hashed since the last sweep.
    added: usize,
}

impl Hashes {
    fn sweep(&mut self) {
        self.known.retain(|identity, _| !identity.is_gone());
        self.added = 0;
    }
}

/// What `hash` gave for this value or a clone of it, or else what it gives now.
pub fn remembered(value: &Value, hash: impl FnOnce() -> Hash) -> Hash {
    let Some(identity) = Identity::of(value) else { return hash() };
    if let Some(known) = HASHES.lock().known.get(&identity) {
        return *known;
    }
    let id = hash();
    let mut hashes = HASHES.lock();
    hashes.added += value.size();
    if hashes.added >= hashes.known.len() * BYTES_PER_SWEPT_ENTRY {
        hashes.sweep();
    }
    hashes.known.insert(identity, id);
    id
}

/// Removes the entries of values that have been dropped.
pub fn sweep() {
    HASHES.lock().sweep();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_and_its_clones_are_hashed_once() {
        let (value, equal) = (Value::from("text"), Value::from("text"));
        let hash = remembered(&value, || [1; 32].into());
        sweep();
        assert_eq!(remembered(&value.clone(), || unreachable!()), hash);
        assert_eq!(remembered(&equal, || [2; 32].into()), [2; 32]);
    }

    #[test]
    fn a_new_value_never_gets_the_hash_of_one_that_has_gone() {
        for byte in 0..=255 {
            let hash = Hash::from([byte; 32]);
            assert_eq!(remembered(&Value::Bytes([byte; 64].into()), || hash), hash);
        }
    }
}
