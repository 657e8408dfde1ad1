//! A distributed variable's way to a worker, and its evaluation there.

mod answers;

use std::sync::Arc;

use bytes::Bytes;
use dmf_core::dispatcher::{DirectDispatcher, GeneratorSettings};
use dmf_core::value::Failure;
use dmf_core::{Code, IDemandDispatcher, Procedure, codec};
use futures::executor::block_on;
use gipsy_generator::{Environment, Intension, ProcedureDispatch, RunError, Sink, Split};
use gipsy_worker::{EvaluationChannel, Evaluator, Pool, RustProcedures};
use lucid_frontend::core::ProcedureId;
use serde::{Deserialize, Serialize};

use answers::Answers;

/// A split names the nodes of a plan, which only this very version makes in the same order.
const VERSION: &str = concat!("gipsy ", env!("CARGO_PKG_VERSION"), "\n");

/// All that a worker needs to evaluate a variable.
#[derive(Serialize, Deserialize)]
pub struct DistributedVariable {
    pub variable: String,
    pub text: String,
    pub options: lucid_frontend::Options,
    pub split: Split,
    pub max_memory: u64,
    pub retries: u32,
    pub procedures: Vec<(u32, Procedure)>,
    /// The resources that they name.
    pub packages: Vec<Vec<u8>>,
}

impl DistributedVariable {
    /// Offers it as a resource, and returns what its demands call.
    pub fn offer(self, dispatcher: &dyn IDemandDispatcher) -> Procedure {
        let resource =
            dispatcher.write_resource([VERSION.as_bytes(), &codec::encode(&self)].concat().into());
        let language =
            self.procedures.iter().filter_map(|(_, procedure)| procedure.code.language()).max();
        Procedure::new(self.variable, Code::Intensional { resource, language })
    }

    fn open(resource: &[u8]) -> Result<Self, String> {
        let body =
            resource.strip_prefix(VERSION.as_bytes()).and_then(|body| codec::decode(body).ok());
        body.ok_or_else(|| format!("--distribute needs one version everywhere, and a worker has {}, which the run has not", VERSION.trim()))
    }
}

/// Evaluates variables, with a slot of its own for the procedures that they call.
pub struct VariableEvaluator {
    registered: RustProcedures,
}

impl VariableEvaluator {
    pub fn new(registered: RustProcedures) -> Self {
        Self { registered }
    }

    /// A generator and a worker that only see each other.
    fn link(
        &self,
        distributed: &DistributedVariable,
        channel: &EvaluationChannel,
    ) -> Result<(ProcedureDispatch, (Arc<DirectDispatcher>, Pool)), String> {
        let languages = gipsy_worker::languages();
        for (_, procedure) in &distributed.procedures {
            let is_here = match &procedure.code {
                Code::Rust { .. } => self
                    .registered
                    .get(&procedure.name)
                    .is_some_and(|known| known.procedure().code == procedure.code),
                code => code.language().is_none_or(|language| languages.contains(&language)),
            };
            if let Some(need) = procedure.need().filter(|_| !is_here) {
                return Err(format!(
                    "a worker that was to evaluate `{}` lacks {need}; choose the workers with --require",
                    distributed.variable
                ));
            }
        }
        let EvaluationChannel { timeout, observed, .. } = *channel;
        let settings = GeneratorSettings {
            timeout,
            observed,
            retries: distributed.retries,
            ..GeneratorSettings::default()
        };
        let both = Arc::new(DirectDispatcher::new(settings));
        let pool = Pool::start_with(both.clone(), 1, self.registered.clone(), None);
        for package in &distributed.packages {
            both.write_resource(Bytes::from(package.clone()));
        }
        let procedures = distributed
            .procedures
            .iter()
            .map(|(id, procedure)| (ProcedureId(*id), Arc::new(procedure.clone())));
        Ok((
            ProcedureDispatch { dispatcher: both.clone(), procedures: procedures.collect() },
            (both, pool),
        ))
    }

    /// Fails with why no demand can be answered.
    fn answer_all(&self, channel: &EvaluationChannel) -> Result<(), String> {
        let distributed = DistributedVariable::open(&channel.program)?;
        let program = lucid_frontend::compile(&distributed.text, &distributed.options)
            .map_err(|errors| errors[0].title.clone())?;
        let inner = (!distributed.procedures.is_empty()).then(|| self.link(&distributed, channel));
        let (dispatch, ends) = inner.transpose()?.unzip();
        let environment = Environment {
            dispatch,
            max_memory: distributed.max_memory,
            interrupt: channel.stop.clone(),
            ..Environment::default()
        };
        let mut answers = Answers::new(&channel.answers);
        let outcome = loop {
            match Intension::new(&program, &distributed.split).serve(
                &environment,
                &mut channel.demands.iter(),
                &mut answers,
            ) {
                Err(error @ RunError::OutOfMemory { span, .. }) => {
                    let failure = Failure {
                        span: Some(span),
                        ..Failure::new(format!("{error} on a worker; see --max-memory"))
                    };
                    let _ = answers.row(&[], &failure.into());
                }
                Err(RunError::Unusable(message)) => break Err(message),
                _ => break Ok(()),
            }
        };
        if let Some((both, pool)) = ends {
            both.close();
            block_on(pool.ended());
        }
        outcome
    }
}

impl Evaluator for VariableEvaluator {
    fn serve(&self, channel: EvaluationChannel) {
        if let Err(why) = self.answer_all(&channel) {
            // The demand that met the fault may have been read already, so the answer comes first.
            while Answers::new(&channel.answers).refuse(&why).is_continue()
                && channel.demands.recv().is_ok()
            {}
        }
    }
}
