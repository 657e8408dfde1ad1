//! How a transport describes itself to the [`Registry`](crate::Registry).

use std::sync::Arc;

use dmf_core::agent::Transport;

use crate::Endpoint;

/// A transport, or what is wrong with its URL, in words that do not quote a password.
pub type OpenResult = Result<Arc<dyn Transport>, String>;

/// One kind of middleware.
#[derive(Clone, Copy, Debug)]
pub struct Middleware {
    /// Its name, which is also a URL scheme.
    pub name: &'static str,
    /// Its further URL schemes.
    pub other_schemes: &'static [&'static str],
    /// What its name alone stands for.
    pub default_url: &'static str,
    /// A few words for a listing.
    pub description: &'static str,
    /// Whether a run hosts the broker when there is none, so that a worker should wait for one.
    pub self_hosted: bool,
    /// Checks a URL and makes its transport, without connecting.
    pub open: fn(Endpoint) -> OpenResult,
}

impl Middleware {
    pub(crate) fn schemes(&self) -> impl Iterator<Item = &'static str> {
        [self.name].into_iter().chain(self.other_schemes.iter().copied())
    }
}
