//! `local`: a broker inside the process. Each one opened is a new, empty broker.

use std::sync::Arc;

use dmf_core::memory::MemoryTransport;

use crate::{Endpoint, Middleware, OpenResult};

pub(crate) const MIDDLEWARE: Middleware = Middleware {
    name: "local",
    other_schemes: &[],
    default_url: "local://",
    description: "inside this process, with nothing to install",
    self_hosted: false,
    open,
};

fn open(endpoint: Endpoint) -> OpenResult {
    if endpoint.url().as_str() != MIDDLEWARE.default_url {
        return Err("it stays inside this process, so it takes no address".into());
    }
    Ok(Arc::new(MemoryTransport::default()))
}
