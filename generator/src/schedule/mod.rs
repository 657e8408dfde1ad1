//! Runs a compiled program: chooses what the machine does next, and feeds it results.
//!
//! Finishing what has started comes before starting more, which keeps memory flat.

mod clock;
mod results;

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use dmf_core::Value;
use futures::FutureExt;

use crate::code::Code;
use crate::demands::Demands;
use crate::eager::Eager;
use crate::explain::Cell;
use crate::machine::{Cursor, Machine, MachineCode, Outside, Parked, RowNews, Stop};
use crate::plan::Dim;
use crate::reading::{Read, Reader};
use crate::retirement::Retirement;
use crate::rows::Rows;
use crate::{Detail, Environment, Generator, RunError, Sink, Summary};

/// How many evaluations may wait for room in the window: one that explores and one
/// that finishes what it found.
const MAX_PARKED: usize = 2;

/// Why a run stops early.
enum Halt {
    Satisfied,
    Failed(RunError),
}

impl From<RunError> for Halt {
    fn from(error: RunError) -> Self {
        Self::Failed(error)
    }
}

fn heed(flow: ControlFlow<()>) -> Result<(), Halt> {
    flow.continue_value().ok_or(Halt::Satisfied)
}

/// Evaluates the generator's rows, or if there are intensional `demands`, one row for each.
pub fn run(
    generator: Generator,
    environment: &Environment,
    sink: &mut dyn Sink,
    demands: Option<&mut dyn Iterator<Item = Vec<Value>>>,
) -> Result<Summary, RunError> {
    let Generator { code, heap, at, axes, take, analysed, translates, inputs, detail, .. } =
        generator;
    let attention = AtomicBool::new(false);
    let (ticked, next_tick) = mpsc::channel();
    let outside = Outside::new(&inputs, environment)?;
    let calls = Demands::new(environment.link.as_ref(), environment.max_memory);
    let machine = Machine::new(&code, heap, calls, outside, &attention);
    let first_axis = axes.first().map(|(dim, _)| *dim);
    let scheduler = Scheduler {
        retirement: analysed.map(|analysed| Retirement::new(analysed, &code, first_axis)),
        machine,
        translation: translates.then(|| MachineCode::of(&code)).flatten(),
        rows: Rows::new(axes.iter().map(|(_, tags)| tags.clone()), take),
        fixed: at,
        axes: axes.iter().map(|(dim, _)| *dim).collect(),
        waits: code.variables[code.result()].waits,
        code: &code,
        parked: Vec::new(),
        starved: 0,
        reader: Reader::default(),
        eager: Eager::default(),
        explaining: detail.map(|detail| (detail, VecDeque::new())),
        results_due: false,
        environment,
        sink,
        attention: &attention,
        ticked,
    };
    std::thread::scope(|threads| {
        let attention = &attention;
        threads.spawn(move || clock::keep_time(attention, &next_tick));
        scheduler.finish(demands)
    })
}

/// An evaluation that waits for an input, or else for room.
struct Suspended {
    parked: Parked,
    /// Its row, if that has no task.
    row: Option<u64>,
    read: Option<Read>,
    /// Whether it waits until there are fewer tasks.
    is_crowded: bool,
}

struct Scheduler<'a> {
    code: &'a Code,
    machine: Machine<'a>,
    translation: Option<MachineCode>,
    rows: Rows,
    fixed: Vec<(Dim, Value)>,
    axes: Vec<Dim>,
    /// Whether a row can wait.
    waits: bool,
    retirement: Option<Retirement<'a>>,
    /// Only the last can go on.
    parked: Vec<Suspended>,
    /// How many of them wait for an input.
    starved: usize,
    reader: Reader,
    eager: Eager,
    /// In a run that explains, the cells of the rows that are not yet handed over.
    explaining: Option<(Detail, VecDeque<Cell>)>,
    /// Whether it is time to look for results, though there is other work.
    results_due: bool,
    environment: &'a Environment,
    sink: &'a mut dyn Sink,
    attention: &'a AtomicBool,
    ticked: mpsc::Sender<()>,
}

impl Scheduler<'_> {
    fn finish(
        mut self,
        demands: Option<&mut dyn Iterator<Item = Vec<Value>>>,
    ) -> Result<Summary, RunError> {
        let outcome = match demands {
            Some(mut demands) => (&mut demands).try_for_each(|arguments| self.answer(arguments)),
            None => self.all_rows(),
        };
        let _ = self.sink.flush();
        match outcome {
            Err(Halt::Failed(error)) => Err(error),
            _ => Ok(Summary { repeated: self.machine.demands.repeated.drain().collect() }),
        }
    }

    /// Evaluates one row for an intensional demand, whose first arguments are the fixed tags.
    fn answer(&mut self, mut arguments: Vec<Value>) -> Result<(), Halt> {
        self.machine.outside.given = arguments.split_off(self.fixed.len());
        self.fixed.iter_mut().zip(arguments).for_each(|((_, fixed), tag)| *fixed = tag);
        self.rows = Rows::new(std::iter::empty(), None);
        self.machine.demands.begin_answer();
        self.all_rows()?;
        // No other demand can want what this one's procedures gave.
        self.code.waiting_tables().for_each(|(_, table)| self.machine.warehouse.clear(table));
        self.machine.demands.forget();
        Ok(())
    }

    fn all_rows(&mut self) -> Result<(), Halt> {
        loop {
            if self.attention.load(Ordering::Relaxed) {
                self.tick()?;
            }
            if std::mem::take(&mut self.results_due)
                && let Some(results) = self
                    .machine
                    .demands
                    .dispatcher()
                    .and_then(|link| link.read_results().now_or_never())
            {
                self.receive(results.map_err(RunError::from)?)?;
            }
            self.hand_over_rows()?;
            self.retire();
            if self.parked.len() == self.starved {
                self.machine.tasks.take_up();
            }
            let has_room = self.machine.demands.has_room();
            let can_start = has_room && self.parked.is_empty();
            if self.parked.len() - self.starved < MAX_PARKED
                && let Some(cursor) = self.machine.start_ready_task()
            {
                self.evaluate(cursor, None)?;
            } else if let Some(Suspended { parked, row, read, .. }) =
                self.parked.pop_if(|last| match &last.read {
                    Some(read) => matches!(read, Read::Done(_)),
                    None => has_room && !(last.is_crowded && self.machine.is_crowded()),
                })
            {
                if let Some(Read::Done(value)) = read {
                    self.starved -= 1;
                    self.machine.outside.delivered = Some(value);
                }
                let cursor = self.machine.unpark(parked);
                self.evaluate(cursor, row)?;
            } else if can_start && let Some((row, tags)) = self.rows.start() {
                let fixed = self.fixed.iter().map(|(dim, tag)| (dim, tag));
                for (&dim, tag) in self.axes.iter().zip(tags).chain(fixed) {
                    self.machine.context[dim] =
                        self.machine.tags.number(tag).expect("the query's tags are checked");
                }
                if let Some((_, rows)) = &mut self.explaining {
                    rows.push_back(self.machine.cell(self.code.result(), 0));
                }
                let cursor = self.machine.start_row(row);
                self.evaluate(cursor, (!self.waits).then_some(row))?;
            } else if can_start && self.machine.tasks.wanted == 0 {
                return Ok(());
            } else if can_start && let Some(cursor) = self.machine.start_scout() {
                self.evaluate(cursor, None)?;
            } else if self.machine.demands.dispatcher().is_some()
                || matches!(self.last_read(), Some(Read::Pending(_)))
            {
                self.wait()?;
            } else if let Some(Read::Failed(message)) = self.last_read() {
                // Only now, so that the rows before a faulty line of input are not lost.
                return Err(RunError::Input(message.clone()).into());
            } else if self.rows.any_unfinished() {
                self.machine.break_cycle();
            } else {
                return Ok(());
            }
        }
    }

    fn last_read(&self) -> Option<&Read> {
        self.parked.last()?.read.as_ref()
    }

    /// Runs the machine until it is done or must be parked. `row` is one that has no task.
    fn evaluate(&mut self, mut cursor: Cursor, row: Option<u64>) -> Result<(), Halt> {
        loop {
            match self.machine.execute(cursor, self.translation.as_ref()) {
                Stop::Paused(paused) => {
                    self.tick()?;
                    cursor = paused;
                }
                // Parked, it would hold up the evaluation below it for as long as the input is silent.
                Stop::Starved(_) if self.parked.len() > self.starved => {
                    self.machine.outside.stall = None;
                    self.machine.abandon();
                    return Ok(());
                }
                stop @ (Stop::Full(stopped) | Stop::Crowded(stopped) | Stop::Starved(stopped)) => {
                    let is_crowded = matches!(stop, Stop::Crowded(_));
                    let read =
                        self.machine.outside.stall.take().map(|stall| self.reader.start(stall));
                    self.starved += usize::from(read.is_some());
                    self.parked.push(Suspended {
                        parked: self.machine.park(stopped),
                        row,
                        read,
                        is_crowded,
                    });
                    return Ok(());
                }
                Stop::Done(word) => {
                    if let Some(row) = row {
                        self.rows.learn(row, RowNews::Finished(self.machine.heap.value(word)));
                    }
                    return Ok(());
                }
            }
        }
    }

    fn retire(&mut self) {
        if let Some(retirement) = &mut self.retirement {
            retirement.look(&mut self.machine, &self.rows);
        }
    }
}
