//! Procedures written in Rust, which a program that embeds the worker registers.

mod calls;
mod convert;

use std::collections::BTreeMap;
use std::sync::Arc;

use dmf_core::{Code, Need, Procedure, Value};

pub(crate) use calls::compute;
pub use convert::{FromValue, Function, IntoValue};

type ErasedFunction = dyn Fn(&[Value]) -> Result<Value, String> + Send + Sync;

/// A Rust function that Lucid programs can call.
#[derive(Clone)]
pub struct RustProcedure {
    name: String,
    version: String,
    immutable: bool,
    parameters: usize,
    call: Arc<ErasedFunction>,
}

impl RustProcedure {
    /// A plain procedure. Its parameters are [`FromValue`], and its result is [`IntoValue`].
    pub fn new<Parameters, F: Function<Parameters>>(name: &str, function: F) -> Self {
        let label = name.to_owned();
        Self {
            name: name.into(),
            version: "1".into(),
            immutable: false,
            parameters: F::PARAMETERS,
            call: Arc::new(move |arguments| function.call(&label, arguments)),
        }
    }

    /// Promises that the arguments alone decide the result, so that equal calls run only once.
    #[must_use]
    pub fn immutable(self) -> Self {
        Self { immutable: true, ..self }
    }

    /// Names this edition of the function; the default is `1`. Change it whenever a result could
    /// change. The stored results and the workers of other versions are then not used.
    #[must_use]
    pub fn version(self, version: &str) -> Self {
        Self { version: version.into(), ..self }
    }

    /// What programs call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many arguments it takes.
    pub fn parameters(&self) -> usize {
        self.parameters
    }

    /// Whether it was made [immutable](Self::immutable).
    pub fn is_immutable(&self) -> bool {
        self.immutable
    }

    /// The procedure as demands refer to it.
    pub fn procedure(&self) -> Procedure {
        Procedure::new(self.name.clone(), Code::Rust { version: self.version.clone() })
    }
}

/// The Rust procedures of one process, by name.
#[derive(Clone, Default)]
pub struct RustProcedures(BTreeMap<String, RustProcedure>);

impl RustProcedures {
    /// Adds one, in place of any with the same name.
    pub fn register(&mut self, procedure: RustProcedure) {
        self.0.insert(procedure.name.clone(), procedure);
    }

    /// The one with this name.
    pub fn get(&self, name: &str) -> Option<&RustProcedure> {
        self.0.get(name)
    }

    /// The names and versions that a worker offers in its settings.
    pub fn offered(&self) -> Vec<String> {
        let offer = |procedure: &RustProcedure| match procedure.procedure().need() {
            Some(Need::Rust(offer)) => Some(offer),
            _ => None,
        };
        self.iter().filter_map(offer).collect()
    }

    /// All, in order of name.
    pub fn iter(&self) -> impl Iterator<Item = &RustProcedure> {
        self.0.values()
    }
}
