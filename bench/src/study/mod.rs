//! Carries out an experiment: finds the transports, and runs the trials that a folder still lacks.

mod process;
mod runner;
mod site;
mod target;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::Path;
use std::time::Duration;

use gipsy_transports::{OpenError, Registry};
use procfs_core::{FromRead, LoadAverage};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::experiment::{Cell, Experiment, ExperimentError, Measure, Workload};
use crate::results::{self, Build, FORMAT_VERSION, Folder, Header, Machine, Plan, Results};
use crate::results::{ResultsError, Sample, TransportRecord, Trial};
use runner::Runner;
use target::Target;

const TIMEOUT: Duration = Duration::from_secs(180);

/// Why a study does not run. No text in it holds a password.
#[derive(Debug, thiserror::Error)]
pub enum StudyError {
    /// The experiment is at fault.
    #[error(transparent)]
    Experiment(#[from] ExperimentError),
    /// It names a transport that does not exist.
    #[error(transparent)]
    Transport(#[from] OpenError),
    /// A file cannot be used.
    #[error(transparent)]
    Results(#[from] ResultsError),
    /// A program among the workloads fails even in one process.
    #[error("{0}")]
    Program(String),
    /// There is nothing to measure. Each transport's reason has been logged.
    #[error("none of the transports that remain to be measured answers")]
    Unavailable,
    /// It was interrupted before it saved anything.
    #[error("interrupted")]
    Interrupted,
}

/// What a study needs of the program that runs it.
pub struct Surroundings<'a> {
    /// The `gipsy` that trials and workers run.
    pub executable: &'a Path,
    /// Its transports.
    pub registry: &'a Registry,
    /// A runtime that another thread drives.
    pub runtime: &'a Handle,
    /// Cancel it to stop the study. The trial under way is not saved.
    pub interrupt: &'a CancellationToken,
}

/// How far a study has come.
pub struct Progress<'a> {
    /// The trials that have run in this sitting.
    pub done: usize,
    /// All that are to run in it.
    pub total: usize,
    /// The repeat that is under way, from 0.
    pub repeat: u32,
    /// The cell that is measured next.
    pub cell: &'a Cell,
}

/// An experiment whose transports are resolved and whose cells are known.
pub struct Study {
    plan: Plan,
    targets: Vec<Target>,
    /// One for each sweep.
    timeouts: Vec<Duration>,
}

/// A repeat, a sweep, and a cell in it.
type Turn<'a> = (u32, usize, &'a Cell);

impl Study {
    /// `configured` holds the URLs that the user's settings give in place of the defaults.
    pub fn new(
        experiment: Experiment,
        configured: &[String],
        registry: &Registry,
    ) -> Result<Self, StudyError> {
        let Experiment { name, title, description, .. } = experiment;
        let (mut targets, mut sweeps, mut timeouts) = (Vec::new(), Vec::new(), Vec::new());
        let (mut programs, mut left_out) = (BTreeMap::new(), BTreeSet::new());
        for settings in experiment.sweeps {
            let all = || registry.list().iter().map(|middleware| middleware.name.into()).collect();
            let mut names = Vec::new();
            for text in settings.transports.clone().unwrap_or_else(all) {
                let private = settings.start_brokers == Some(true);
                names.push(
                    Target::resolve(&text, private, configured, registry)?.enlist(&mut targets),
                );
            }
            let mut sweep = settings.cross(&names)?;
            sweep.cells.retain(|cell| {
                let target = target_of(&targets, cell);
                let obstacle = target.obstacle(cell).map(|why| left_out.insert(why));
                obstacle.is_none() && (!cell.raw || target.has_raw_form())
            });
            for cell in &sweep.cells {
                if let Workload::Program(path) = &cell.workload
                    && !programs.contains_key(path)
                {
                    let text = fs::read(path).map_err(ResultsError::at(path.as_ref()))?;
                    programs.insert(path.clone(), blake3::hash(&text).to_string());
                }
            }
            if !sweep.cells.is_empty() {
                sweeps.push(sweep);
                timeouts.push(settings.timeout.map_or(TIMEOUT, Into::into));
            }
        }
        let left_out = Vec::from_iter(left_out);
        if sweeps.is_empty() {
            let why = format!("there is nothing to measure:\n  {}", left_out.join("\n  "));
            return Err(ExperimentError::Settings(why).into());
        }
        Ok(Self {
            plan: Plan { name, title, description, sweeps, programs, left_out },
            targets,
            timeouts,
        })
    }

    /// What it will measure.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Runs the trials that the folder lacks, and saves each as it ends. It blocks.
    pub fn run(
        &self,
        folder: &Path,
        around: &Surroundings,
        mut tell: impl FnMut(Progress),
    ) -> Result<Results, StudyError> {
        let mut runner = Runner::new(around);
        for (sweep, timeout) in self.plan.sweeps.iter().zip(&self.timeouts) {
            for cell in &sweep.cells {
                runner.rehearse(cell, &sweep.method, *timeout).map_err(|why| {
                    if around.interrupt.is_cancelled() {
                        StudyError::Interrupted
                    } else {
                        StudyError::Program(why)
                    }
                })?;
            }
        }
        let header = Header {
            format: FORMAT_VERSION,
            started: results::now(),
            build: Build::of(around.executable).map_err(ResultsError::at(around.executable))?,
            machine: Machine::this(),
            plan: self.plan.clone(),
            transports: Vec::new(),
        };
        let mut folder = Folder::claim(folder, header)?;
        let mut turns = self.turns(&folder.results.trials);
        if !folder.results.trials.is_empty() {
            info!("continuing a study that has {} trials to go", turns.len());
        }
        self.find_transports(
            &mut turns,
            &mut runner,
            &mut folder.results.header.transports,
            around,
        )?;
        folder.save_header()?;

        let mut failed = HashSet::new();
        for (done, &(repeat, sweep, cell)) in turns.iter().enumerate() {
            if failed.contains(&(sweep, cell)) {
                continue;
            }
            tell(Progress { done, total: turns.len(), repeat, cell });
            let started = results::now();
            let load_average = LoadAverage::from_file("/proc/loadavg").ok().map(|load| load.one);
            let method = &self.plan.sweeps[sweep].method;
            let outcome =
                runner.trial(target_of(&self.targets, cell), cell, method, self.timeouts[sweep]);
            let (sample, error) = match outcome {
                Ok(sample) => (sample, None),
                Err(_) if around.interrupt.is_cancelled() => break,
                Err(error) => {
                    warn!("{cell}: {error}");
                    failed.insert((sweep, cell));
                    (Sample::default(), Some(error))
                }
            };
            folder.add(Trial {
                sweep,
                cell: cell.clone(),
                repeat,
                started,
                load_average,
                error,
                sample,
            })?;
        }
        Ok(folder.results)
    }

    /// The trials that are missing. Every cell has one repeat before any has the next, in an order
    /// that changes, so that a drift in the machine's speed favours none.
    fn turns(&self, earlier: &[Trial]) -> Vec<Turn<'_>> {
        let succeeded = earlier.iter().filter(|trial| trial.error.is_none());
        let done: HashSet<Turn> = succeeded.map(|it| (it.repeat, it.sweep, &it.cell)).collect();
        let mut turns = Vec::new();
        for (index, sweep) in self.plan.sweeps.iter().enumerate() {
            for repeat in 0..sweep.method.repeats {
                turns.extend(sweep.cells.iter().map(|cell| (repeat, index, cell)));
            }
        }
        turns.retain(|turn| !done.contains(turn));
        fastrand::Rng::with_seed(0).shuffle(&mut turns);
        turns.sort_by_key(|&(repeat, ..)| repeat);
        turns
    }

    /// Tries each transport that has turns, records it, and drops its turns if it does not answer.
    fn find_transports(
        &self,
        turns: &mut Vec<Turn>,
        runner: &mut Runner,
        records: &mut Vec<TransportRecord>,
        around: &Surroundings,
    ) -> Result<(), StudyError> {
        for target in &self.targets {
            let Some(&(.., cell)) = turns.iter().find(|(.., cell)| cell.transport == target.name)
            else {
                continue;
            };
            if around.interrupt.is_cancelled() {
                return Err(StudyError::Interrupted);
            }
            let plain = Cell {
                durable: false,
                measure: Measure::Throughput { demands: None },
                ..cell.clone()
            };
            let site = runner.site(target, &plain).map_err(|error| error.to_string());
            let (version, unavailable) =
                match site.and_then(|site| site.probe(around.registry, around.runtime)) {
                    Ok(version) => (version, None),
                    Err(why) => {
                        warn!("{} is left out: {why}", target.name);
                        turns.retain(|(.., cell)| cell.transport != target.name);
                        (None, Some(why))
                    }
                };
            let record = TransportRecord {
                name: target.name.clone(),
                place: target.describe(),
                version,
                unavailable,
            };
            match records.iter_mut().find(|earlier| earlier.name == record.name) {
                None => records.push(record),
                Some(earlier) if earlier.unavailable.is_some() => *earlier = record,
                Some(earlier) if earlier.place != record.place => {
                    let (name, place) = (&earlier.name, &earlier.place);
                    let why = format!(
                        "this study began with {name} as {place}; choose another folder with --out"
                    );
                    return Err(ExperimentError::Settings(why).into());
                }
                Some(_) => {}
            }
        }
        if turns.is_empty() { Err(StudyError::Unavailable) } else { Ok(()) }
    }
}

fn target_of<'a>(targets: &'a [Target], cell: &Cell) -> &'a Target {
    targets
        .iter()
        .find(|target| target.name == cell.transport)
        .expect("cells are made from targets")
}
