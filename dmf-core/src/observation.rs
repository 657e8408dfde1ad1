//! What calls found on their machines, on its way from workers to the store.
//!
//! A worker writes down *facts*, such as "this file had these contents". A stored result is used
//! again only while its facts hold. Only workers read facts: to everything else they are bytes.

use serde::{Deserialize, Serialize};

use crate::{Digest, ResourceId};

/// The identity of a [`FactList`]: the hash of its parents and its facts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ListId(#[serde(with = "serde_bytes")] pub [u8; 16]);

/// Some facts, and the lists that they add to. The list holds if all of those do.
///
/// Many results share one list, and many lists share a parent, so each fact is stored about once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FactList {
    /// The lists that it adds to.
    pub parents: Vec<ListId>,
    /// The facts, in the worker's encoding.
    #[serde(with = "serde_bytes")]
    pub facts: Vec<u8>,
}

impl FactList {
    /// Its identity. Stores keep these, so the hash must not change.
    pub fn id(&self) -> ListId {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&(self.parents.len() as u64).to_le_bytes());
        self.parents.iter().for_each(|parent| _ = hasher.update(&parent.0));
        let mut id = [0; 16];
        hasher.update(&self.facts).finalize_xof().fill(&mut id);
        ListId(id)
    }
}

/// What a result depends on beside its procedure's code and its arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dependence {
    /// Nothing, or the run did not ask.
    #[default]
    Nothing,
    /// The facts of this list.
    Facts(ListId),
    /// The worker's system could not observe the call.
    Unknown,
}

/// What a worker observed of one call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observation {
    /// What the result depends on.
    pub dependence: Dependence,
    /// What the generator has not been told before. Most calls have none.
    pub news: Option<Box<News>>,
}

/// The part of an [`Observation`] that matters even if nobody wants the call's result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct News {
    /// New lists, each after its parents.
    pub lists: Vec<FactList>,
    /// The hash of each path that the call wrote or removed, and of the folder that holds it.
    pub changed: Vec<PathHash>,
}

impl News {
    /// Adds what was learnt later.
    pub fn append(&mut self, mut later: Self) {
        self.lists.append(&mut later.lists);
        self.changed.append(&mut later.changed);
    }
}

/// A hash of a path on a worker's machine.
pub type PathHash = u64;

/// Whether the facts of one list still hold, whatever is true of its parents.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    /// They do, until one of these paths changes.
    Holds(Vec<PathHash>),
    /// They do not. This says what has changed, as in "data.csv is gone".
    Stale(String),
}

/// The one argument of a demand with [`Code::Check`](crate::Code::Check), as encoded bytes. The
/// result is the encoding of one [`Verdict`] for each list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckRequest {
    /// Among them, and before its children, is each parent that has no parents itself.
    pub lists: Vec<FactList>,
    /// The resources that hold the run's code.
    pub packages: Vec<(Digest, ResourceId)>,
}
