//! A generator's dispatcher and its workers, in a fleet that nothing else belongs to.

use std::ffi::OsStr;
use std::ops::Range;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use dmf_core::dispatcher::{GeneratorSettings, WorkerSettings};
use dmf_core::{Dispatcher, IDemandDispatcher};
use gipsy_runtime::{Connection, ConnectionOptions, Worker};

use super::channel::{DemandChannel, POLL_INTERVAL};
use super::context::TrialContext;
use super::demands::BuiltInDemands;
use super::error::{STALL_LIMIT, TrialError, TrialResult};
use super::usage::UsageMeter;

/// How long workers have to leave by themselves, which clears their traces from the broker.
const EXIT_LIMIT: Duration = Duration::from_secs(3);

pub struct TrialFleet<'a> {
    context: &'a TrialContext<'a>,
    name: String,
    demands: BuiltInDemands,
    pub generator: Dispatcher,
    /// The slots of a transport that cannot leave this process.
    local_worker: Option<Worker>,
    processes: Vec<Child>,
    killed: usize,
}

impl<'a> TrialFleet<'a> {
    /// Returns when the generator knows every worker.
    pub fn start(context: &'a TrialContext) -> TrialResult<Self> {
        let (case, runtime) = (&context.spec.case, context.runtime);
        let name = format!("bench-{:016x}", fastrand::u64(..));
        let options = ConnectionOptions {
            transports: vec![context.spec.url.clone()],
            fleet: Some(name.clone()),
            durable: case.durable,
        };
        let connection = Connection::open(&options, context.registry, true)?;
        let settings = GeneratorSettings {
            title: "gipsy bench".into(),
            batch: case.batch(),
            ..Default::default()
        };
        let mut fleet = Self {
            context,
            name,
            demands: BuiltInDemands::new(case),
            generator: runtime.block_on(Dispatcher::connect(&connection.fleet, settings))?,
            local_worker: None,
            processes: Vec::new(),
            killed: 0,
        };
        let slots = case.workers as usize;
        if connection.is_remote() {
            for _ in 0..slots {
                let mut worker =
                    fleet.command(["worker", "--supervised", "--jobs=1", "--quiet"])?;
                fleet.processes.push(worker.stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?);
            }
        } else {
            let settings = WorkerSettings { slots, ..Default::default() };
            let procedures = Default::default();
            let starting = Worker::start(&connection.fleet, settings, &procedures);
            fleet.local_worker = Some(runtime.block_on(starting)?);
        }
        let started = Instant::now();
        while fleet.generator.progress().slots < slots {
            context.study.check()?;
            fleet.check_workers()?;
            if started.elapsed() > STALL_LIMIT {
                return Err(TrialError::Stalled("word from every worker").into());
            }
            thread::sleep(Duration::from_millis(2));
        }
        Ok(fleet)
    }

    /// Whether other processes can join the fleet.
    pub fn is_remote(&self) -> bool {
        self.local_worker.is_none()
    }

    /// A command of this executable, as a member of the fleet.
    pub fn command(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> io::Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        // A command line is public, and a URL may hold a password.
        command.args(arguments).env("GIPSY_TRANSPORT", &self.context.spec.url);
        command.env("GIPSY_FLEET", &self.name);
        command.env("GIPSY_DURABLE", self.context.spec.case.durable.to_string());
        Ok(command)
    }

    pub fn meter(&self) -> UsageMeter {
        UsageMeter::new(self.context, self.processes.iter().map(Child::id).collect())
    }

    pub fn kill_worker(&mut self) -> io::Result<()> {
        self.killed += 1;
        self.processes[self.killed - 1].kill()
    }

    /// Fails if a worker has ended that should not have.
    pub fn check_workers(&mut self) -> TrialResult<()> {
        for process in &mut self.processes[self.killed..] {
            if let Some(status) = process.try_wait()? {
                return Err(format!("a worker ended ({status})").into());
            }
        }
        Ok(())
    }
}

impl DemandChannel for TrialFleet<'_> {
    fn window(&self) -> usize {
        self.generator.window()
    }

    fn send(&self, numbers: Range<u64>) -> TrialResult<()> {
        self.generator.write_demands(numbers.map(|number| self.demands.demand(number)).collect());
        Ok(())
    }

    fn receive(&self) -> TrialResult<Vec<u64>> {
        let results =
            self.context.within(POLL_INTERVAL, self.generator.read_results()).transpose()?;
        results.iter().flatten().map(|result| Ok(self.demands.check(result)?)).collect()
    }
}

impl Drop for TrialFleet<'_> {
    /// The workers go first, since the generator may be hosting their broker.
    fn drop(&mut self) {
        let closed = Instant::now();
        self.processes.iter_mut().for_each(|process| process.stdin = None);
        for process in &mut self.processes {
            while matches!(process.try_wait(), Ok(None)) && closed.elapsed() < EXIT_LIMIT {
                thread::sleep(Duration::from_millis(2));
            }
            let _ = process.kill().and_then(|()| process.wait());
        }
        if let Some(worker) = &self.local_worker {
            // `Worker::close` would wait for demands that are still being computed.
            self.context.runtime.block_on(worker.dispatcher.close());
        }
        self.context.runtime.block_on(self.generator.close());
    }
}
