//! Keeps failed calls in the user's cache folder, and runs one again in the foreground.

use std::io;

use bytes::Bytes;
use dmf_core::{Code, DemandSource, FailedCall, PROTOCOL_VERSION, codec};
use futures::executor::block_on;

use crate::cache::UserCache;
use crate::host::{Host, Placement, StartError};
use crate::progress::AssignmentProgress;

/// How many hexadecimal digits name a failed call.
const NAME_DIGITS: usize = 10;

/// Another version of gipsy may encode calls differently, and so must not find this one.
fn key(name: &str) -> blake3::Hash {
    blake3::hash(&codec::encode(&(PROTOCOL_VERSION, name)))
}

/// Saves the bytes of a [`FailedCall`], and returns a name for it.
pub fn save_failed_call(call: &Bytes) -> io::Result<String> {
    let name = blake3::hash(call).to_hex()[..NAME_DIGITS].to_owned();
    UserCache::of_failed_calls().put(&key(&name), call).map(|()| name)
}

/// The call that was saved under this name, if it is still kept.
pub fn load_failed_call(name: &str) -> Option<FailedCall> {
    codec::decode(&UserCache::of_failed_calls().get::<Bytes>(&key(name))?).ok()
}

/// Computes a dispatcher's next assignment, which must be hosted, on a host that has this process's
/// standard input and standard error.
pub fn compute_in_foreground(dispatcher: &dyn DemandSource) {
    let Some(assignment) = block_on(dispatcher.read_demands()) else { return };
    let progress = || AssignmentProgress::new(dispatcher, &assignment);
    let Code::Hosted { resource, digest, .. } = assignment.demands[0].procedure.code else {
        return progress().refuse("only a procedure that has a host can run in the foreground");
    };
    let start = |code: Bytes| Host::start(&code, digest, &assignment, Placement::Foreground);
    match block_on(dispatcher.read_resource(assignment.ticket, resource)).map(start) {
        Ok(Ok(host)) => {
            Box::new(host).compute(progress()).into_iter().for_each(|it| it.shut_down())
        }
        Ok(Err(StartError::Cancelled)) => {}
        Ok(Err(error)) => progress().refuse(&error.to_string()),
        Err(error) => progress().refuse(&error.to_string()),
    }
}
