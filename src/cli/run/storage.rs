//! Opens a run's store, and works out whom the results of its plain procedures belong to.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use dmf_core::{Signature, Value};
use gipsy_generator::store::Store;

use crate::cli::Failure;
use crate::input::Origin;

/// What a program is given beside its text, by name.
#[derive(Clone, Default)]
pub struct Provenance {
    pub settings: BTreeMap<String, Value>,
    pub inputs: BTreeMap<String, Origin>,
}

impl Provenance {
    fn signature(&self, text: &str) -> Result<Signature, Failure> {
        // An editor may change these without changing the program.
        let mut parts = vec![Value::from(&*text.replace("\r\n", "\n"))];
        for (name, value) in &self.settings {
            parts.extend([Value::from(&**name), value.clone()]);
        }
        for (name, origin) in &self.inputs {
            let hash = origin.hash().map_err(|error| Failure::file("read", &origin.path, error))?;
            parts.extend([Value::from(&**name), Value::Bytes(Arc::new(hash))]);
        }
        Ok(NOBODY.at(NOBODY, self.settings.len() as u32, &parts))
    }
}

const NOBODY: Signature = Signature([0; 16]);

/// Also gives the signature of the program. Its inputs are read for that only if it `calls_plain`
/// procedures.
pub async fn open(
    folder: &Path,
    text: &str,
    provenance: &Provenance,
    calls_plain: bool,
) -> Result<(Store, Signature), Failure> {
    let (folder, text, mut provenance) = (folder.to_owned(), text.to_owned(), provenance.clone());
    if !calls_plain {
        provenance.inputs.clear();
    }
    let opening = tokio::task::spawn_blocking(move || {
        let store = Store::open_or_create(&folder)?;
        Ok((store, provenance.signature(&text)?))
    });
    opening.await.map_err(Failure::failed)?
}
