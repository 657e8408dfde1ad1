//! Makes the answer to an intensional demand from what its evaluation gives.

use std::collections::BTreeSet;
use std::mem;
use std::ops::ControlFlow;
use std::sync::mpsc::Sender;

use dmf_core::observation::{Dependence, FactList, ListId, News, Observation};
use dmf_core::{Outcome, Value};
use gipsy_generator::Sink;
use gipsy_worker::IntensionalResult;

pub struct Answers<'a> {
    to: &'a Sender<IntensionalResult>,
    calls: Calls,
}

/// What is known of the calls of the current demand.
#[derive(Default)]
struct Calls {
    printed: String,
    any_failed: bool,
    any_unobserved: bool,
    lists: BTreeSet<ListId>,
    news: Option<Box<News>>,
}

impl<'a> Answers<'a> {
    pub fn new(to: &'a Sender<IntensionalResult>) -> Self {
        Self { to, calls: Calls::default() }
    }

    /// Answers that the program's code cannot be used.
    pub fn refuse(&mut self, why: &str) -> ControlFlow<()> {
        self.send(Outcome::Unusable(why.into()))
    }

    fn send(&mut self, outcome: Outcome) -> ControlFlow<()> {
        let Calls { printed, any_unobserved, lists, mut news, .. } = mem::take(&mut self.calls);
        let dependence = match Vec::from_iter(lists) {
            _ if any_unobserved => Dependence::Unknown,
            lists if lists.is_empty() => Dependence::Nothing,
            lists if lists.len() == 1 => Dependence::Facts(lists[0]),
            parents => {
                let all = FactList { parents, facts: Vec::new() };
                let id = all.id();
                news.get_or_insert_default().lists.push(all);
                Dependence::Facts(id)
            }
        };
        let answer =
            IntensionalResult { outcome, printed, observation: Observation { dependence, news } };
        if self.to.send(answer).is_ok() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    }
}

impl Sink for Answers<'_> {
    fn row(&mut self, _: &[Value], value: &Value) -> ControlFlow<()> {
        let outcome = if self.calls.any_failed { Outcome::Recovered } else { Outcome::Returned };
        self.send(outcome(value.clone()))
    }

    fn observed(&mut self, Observation { dependence, news }: Observation) {
        match dependence {
            Dependence::Nothing => {}
            Dependence::Facts(list) => _ = self.calls.lists.insert(list),
            Dependence::Unknown => self.calls.any_unobserved = true,
        }
        if let Some(news) = news {
            self.calls.news.get_or_insert_default().append(*news);
        }
    }

    fn call_failed(&mut self) {
        self.calls.any_failed = true;
    }

    fn printed(&mut self, text: &str) {
        self.calls.printed += text;
    }
}
