//! Decides which row may start, and hands the finished ones over in order.
//!
//! Rows run ahead of those that wait, but never to one that might not be wanted, since a plain
//! procedure must not run for it: none past `take`, and none past a tag that may end an open axis.

use std::collections::VecDeque;

use dmf_core::Value;
use smallvec::SmallVec;

use crate::machine::{MAX_FAILURES, RowNews};
use crate::query::Tags;

/// The most rows that are started and not yet handed over.
const MAX_ROWS: usize = 1 << 17;
/// No row starts while the finished ones that are held back take this many bytes.
const MAX_HELD: usize = 256 << 20;

pub struct Row {
    pub tags: SmallVec<[Value; 1]>,
    value: Option<Value>,
}

struct Counter {
    tags: Tags,
    position: u64,
    /// The first row with the current tag.
    since: u64,
}

pub struct Rows {
    axes: Vec<Counter>,
    started: u64,
    /// The last of them.
    queue: VecDeque<Row>,
    held: usize,
    /// The latest row that is known not to be `eod`.
    last_alive: Option<u64>,
    /// How many more may start, if all that are unfinished give a value.
    allowed: u64,
    exhausted: bool,
    /// If only `eod` ends the rows, how many in a row have failed.
    failures: Option<u64>,
}

impl Rows {
    pub fn new(axes: impl Iterator<Item = Tags>, take: Option<u64>) -> Self {
        let axes: Vec<Counter> = axes.map(|tags| Counter { tags, position: 0, since: 0 }).collect();
        let exhausted = axes.iter().any(|axis| axis.tags.get(0).is_none());
        let is_open = axes.iter().any(|axis| matches!(axis.tags, Tags::From(_)));
        Self {
            failures: (is_open && take.is_none()).then_some(0),
            axes,
            started: 0,
            queue: VecDeque::new(),
            held: 0,
            last_alive: None,
            allowed: take.unwrap_or(u64::MAX),
            exhausted,
        }
    }

    /// The number and tags of the next row, if it may start now.
    pub fn start(&mut self) -> Option<(u64, &[Value])> {
        if self.exhausted
            || self.allowed == 0
            || self.queue.len() >= MAX_ROWS
            || self.held >= MAX_HELD
        {
            return None;
        }
        if self.started > 0 {
            let moving = self.axis_to_advance()?;
            for (index, axis) in self.axes.iter_mut().enumerate().skip(moving) {
                axis.position = if index == moving { axis.position + 1 } else { 0 };
                axis.since = self.started;
            }
        }
        let tags = self.axes.iter().filter_map(|axis| axis.tags.get(axis.position)).collect();
        self.queue.push_back(Row { tags, value: None });
        (self.started, self.allowed) = (self.started + 1, self.allowed - 1);
        self.queue.back().map(|row| (self.started - 1, &row.tags[..]))
    }

    fn axis_to_advance(&mut self) -> Option<usize> {
        for (index, axis) in self.axes.iter().enumerate().rev() {
            if matches!(axis.tags, Tags::From(_)) && self.last_alive < Some(axis.since) {
                if self
                    .queue
                    .iter()
                    .rev()
                    .take((self.started - axis.since) as usize)
                    .any(|row| row.value.is_none())
                {
                    return None;
                }
            } else if axis.tags.get(axis.position + 1).is_some() {
                return Some(index);
            }
        }
        self.exhausted = true;
        None
    }

    pub fn learn(&mut self, row: u64, news: RowNews) {
        if matches!(news, RowNews::Finished(Value::Eod)) {
            self.allowed += 1;
        } else {
            self.last_alive = self.last_alive.max(Some(row));
        }
        if let RowNews::Finished(value) = news {
            let place = self.queue.len() - (self.started - row) as usize;
            self.held += value.size();
            self.queue[place].value = Some(value);
        }
    }

    /// The oldest row and its value, if it has finished.
    pub fn pop_finished(&mut self) -> Option<(Row, Value)> {
        let value = self.queue.front_mut()?.value.take()?;
        self.held -= value.size();
        if let Some(failures) = &mut self.failures {
            *failures = match value {
                Value::Error(_) => *failures + 1,
                Value::Eod => *failures,
                _ => 0,
            };
        }
        Some((self.queue.pop_front()?, value))
    }

    /// Nothing if no more rows can start. Otherwise the least tag that they have on the first axis,
    /// if that counts upward.
    pub fn remaining(&self) -> Option<Option<i64>> {
        let is_over = self.exhausted || self.axes.is_empty() && self.started > 0;
        let least =
            |axis: &Counter| axis.tags.ascending_from()?.checked_add_unsigned(axis.position);
        (!is_over).then(|| self.axes.first().and_then(least))
    }

    pub fn seem_endless(&self) -> bool {
        self.failures >= Some(MAX_FAILURES)
    }

    pub fn any_unfinished(&self) -> bool {
        !self.queue.is_empty()
    }
}
