//! Procedural demands and their results.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::fusion::{FusedCalls, FusedResult};
use crate::observation::Observation;
use crate::signature::CanonicalHasher;
use crate::{CallOptions, Digest, Language, ResourceId, Signature, Value};

/// Where a worker finds a procedure.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Code {
    /// In the worker itself.
    BuiltIn,
    /// In a resource that the generator offers, run by a language host.
    Hosted {
        /// Which host runs it.
        language: Language,
        /// The packaged source.
        resource: ResourceId,
        /// What signatures know the code by.
        digest: Digest,
    },
    /// In a worker whose program has registered it under this name.
    Rust {
        /// Which edition of it.
        version: String,
    },
    /// Not a procedure, but a variable of a Lucid program, which the worker evaluates.
    Intensional {
        /// The program.
        resource: ResourceId,
        /// A language of the procedures that it calls.
        language: Option<Language>,
    },
    /// Not a procedure, but a [request](crate::observation::CheckRequest) to check the files that
    /// stored results depend on.
    Check(Need),
    /// Not one procedure, but several calls that [pass their results on](crate::fusion).
    Fused(Arc<FusedCalls>),
}

impl Code {
    /// The language that a worker needs a host for, if any.
    pub fn language(&self) -> Option<Language> {
        match self {
            Self::BuiltIn | Self::Rust { .. } | Self::Check(_) => None,
            Self::Hosted { language, .. } => Some(*language),
            Self::Intensional { language, .. } => *language,
            Self::Fused(fused) => fused.calls.first()?.procedure.code.language(),
        }
    }
}

/// Something that a worker can call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Procedure {
    /// Its name. That of a method is like `.move()`, of a field `.speed`, and of a function
    /// that `embed` calls `model.py:fit`. A method or field takes the object as first argument.
    pub name: String,
    /// Where it is.
    pub code: Code,
    /// The names of its last arguments, in a call such as `fit(7, rate=5)`.
    pub keywords: Vec<String>,
    /// How its calls are run.
    pub options: CallOptions,
}

impl Procedure {
    /// A procedure that is called without keywords.
    pub fn new(name: impl Into<String>, code: Code) -> Self {
        Self { name: name.into(), code, keywords: Vec::new(), options: CallOptions::default() }
    }

    /// What a worker must have to call it.
    pub fn need(&self) -> Option<Need> {
        match &self.code {
            Code::Rust { version } => Some(Need::Rust(format!("{}@{version}", self.name))),
            Code::Check(need) => Some(need.clone()),
            // A worker leaves out the later calls that it cannot make.
            Code::Fused(fused) => fused.calls.first()?.procedure.need(),
            code => code.language().map(Need::Host),
        }
    }

    /// The [seed](Demand::seed) of a call. That of a plain call comes from its `place`, a hash of its
    /// site and context. Unlike a stored signature, a seed stays the same when the code is edited.
    pub fn seed(&self, place: Option<Signature>, arguments: &[Value]) -> u64 {
        let Code::Hosted { .. } = self.code else { return 0 };
        let hash = place.unwrap_or_else(|| Signature::of_code(&Code::BuiltIn, self, arguments));
        u128::from_le_bytes(hash.0) as u64
    }
}

impl Signature {
    /// The signature of calling this code with these arguments, wherever that happens.
    pub fn of_call(procedure: &Procedure, arguments: &[Value]) -> Self {
        Self::of_code(&procedure.code, procedure, arguments)
    }

    fn of_code(code: &Code, procedure: &Procedure, arguments: &[Value]) -> Self {
        let mut hasher = CanonicalHasher::default();
        match code {
            Code::BuiltIn | Code::Check(_) | Code::Fused(_) => hasher.bytes(b'B', &[]),
            Code::Hosted { digest, .. } => hasher.bytes(b'H', &digest.0),
            Code::Intensional { resource, .. } => hasher.bytes(b'L', &resource.0),
            Code::Rust { version } => hasher.bytes(b'R', version.as_bytes()),
        }
        hasher.bytes(b'n', procedure.name.as_bytes());
        for keyword in &procedure.keywords {
            hasher.bytes(b'k', keyword.as_bytes());
        }
        hasher.values(arguments);
        hasher.finish()
    }
}

/// Something that only some workers have.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
pub enum Need {
    /// A host for a language.
    #[strum(transparent)]
    Host(Language),
    /// A Rust procedure, as `name@version`.
    #[strum(to_string = "the Rust procedure {0}")]
    Rust(String),
    /// The files of the machine with this name.
    #[strum(to_string = "the files of {0}")]
    Machine(String),
}

/// A request to call a procedure.
#[derive(Clone, Debug, PartialEq)]
pub struct Demand {
    /// Its identity.
    pub signature: Signature,
    /// What to call.
    pub procedure: Arc<Procedure>,
    /// Never `eod` or an error.
    pub arguments: Vec<Value>,
    /// Chooses the call's random numbers. It differs from call to call, and not from run to run.
    pub seed: u64,
}

/// How a call ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// It returned this value, which is an error if it raised or timed out. It is not tried again.
    Returned(Value),
    /// Its code does not compile or load, with the compiler's message. This ends the run.
    Unusable(String),
    /// Its host died under it, as described. The dispatcher tries it again, and after the last try
    /// gives the generator an error value, so a generator never reads this outcome.
    Crashed(String),
    /// An intensional demand gave this value though a call inside it failed. Another run may do better,
    /// so it is not stored.
    Recovered(Value),
    /// The result of each call of a fused demand, or `None` for one that is still to be made.
    /// Those that a generator reads have all returned.
    Fused(Vec<Option<FusedResult>>),
}

impl Outcome {
    /// The value that it gave, if any. For a fused demand, the last that it has.
    pub fn value(&self) -> Option<&Value> {
        match self {
            Self::Returned(value) | Self::Recovered(value) => Some(value),
            Self::Fused(results) => {
                results.iter().flatten().rev().find_map(|it| it.outcome.as_ref()?.value())
            }
            Self::Unusable(_) | Self::Crashed(_) => None,
        }
    }
}

/// The result of a demand.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Computed {
    /// Which demand this answers.
    pub signature: Signature,
    /// How it ended.
    pub outcome: Outcome,
    /// What the procedure printed.
    pub printed: String,
    /// How long the procedure ran.
    pub computing: Duration,
    /// What the call found on its machine, if the run stores results.
    pub observation: Observation,
}

impl Computed {
    /// The result of a call that printed nothing, took no time and was not observed.
    pub fn new(signature: Signature, outcome: Outcome) -> Self {
        let (printed, computing, observation) = Default::default();
        Self { signature, outcome, printed, computing, observation }
    }
}
