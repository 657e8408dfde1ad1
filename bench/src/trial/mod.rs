//! One measurement, in a process of its own.
//!
//! A study starts `gipsy bench trial` for each, so that no trial inherits another's memory or
//! threads. The two exchange the messages of `protocol`. The trial ends when its input closes.

mod capacity;
mod channel;
mod context;
mod demands;
mod error;
mod fleet;
mod latency;
mod process;
pub(crate) mod protocol;
pub(crate) mod raw;
mod recovery;
mod study_pipe;
mod throughput;
mod tracker;
pub(crate) mod usage;

use std::io::{self, Read, Write};

use gipsy_transports::Registry;
use tokio::runtime::Handle;

use crate::experiment::{Measure, Workload};
use crate::results::Sample;
use channel::DemandChannel;
use context::TrialContext;
use error::TrialResult;
use fleet::TrialFleet;
use protocol::{StudyRequest, TrialMessage, lines_of};
use study_pipe::StudyPipe;
use usage::UsageMeter;

/// Carries out the request that comes on `input`. It blocks, while another thread drives `runtime`.
pub fn serve(
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
    registry: &Registry,
    runtime: &Handle,
) -> io::Result<()> {
    let lines = lines_of(input);
    let request = serde_json::from_str(&lines.recv().unwrap_or_default())?;
    let study = StudyPipe::new(lines, output);
    let outcome = match request {
        StudyRequest::Measure(spec) => {
            measure(&TrialContext { spec: &spec, registry, runtime, study: &study })
        }
        #[cfg(feature = "zmq")]
        StudyRequest::Store(url) => keep_store(&url, &study),
        #[cfg(not(feature = "zmq"))]
        StudyRequest::Store(_) => Err("this gipsy was built without zmq".into()),
    };
    study.send(&TrialMessage::Done(outcome.map_err(|error| error.to_string())))
}

fn measure(context: &TrialContext) -> TrialResult<Sample> {
    let case = &context.spec.case;
    let time = |channel: &dyn DemandChannel, meter: UsageMeter| match case.measure {
        Measure::Latency { rate } => latency::measure(context, channel, meter, rate),
        Measure::Throughput { demands } => throughput::measure(context, channel, meter, demands),
        _ => Err(format!("{} has no raw form", case.measure).into()),
    };
    if let Measure::Capacity { cap_bytes } = case.measure {
        return capacity::measure(context, cap_bytes);
    }
    if let Workload::Command { line, .. } = &case.workload {
        return process::measure_command(context, line);
    }
    if case.raw {
        return time(&raw::RawChannel::start(context)?, UsageMeter::new(context, Vec::new()));
    }
    let mut fleet = TrialFleet::start(context)?;
    let sample = match (case.measure, &case.workload) {
        (Measure::Recovery { fault }, _) => recovery::measure(context, &mut fleet, fault),
        (_, Workload::Program(path)) => process::measure_program(context, &fleet, path),
        _ => time(&fleet, fleet.meter()),
    }?;
    fleet.check_workers()?;
    Ok(sample)
}

#[cfg(feature = "zmq")]
fn keep_store(url: &str, study: &StudyPipe) -> TrialResult<Sample> {
    let _store = gipsy_transports::DemandStore::bind(url)?;
    study.send(&TrialMessage::Done(Ok(Sample::default())))?;
    study.await_end();
    Err(error::TrialError::StudyEnded.into())
}
