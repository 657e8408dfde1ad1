//! Makes figures of trials: a row for each case, comparisons, and a model for sizing a fleet.

pub mod compare;
pub mod curve;
pub mod fit;
mod model;
mod row;
mod statistics;

pub use model::Model;
pub(crate) use row::group;
pub use row::{ResultRow, varying};
pub use statistics::Estimate;
