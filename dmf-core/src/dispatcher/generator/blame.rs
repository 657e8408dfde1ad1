//! Tells a demand that kills its host or worker from those that were only there at the time.
//!
//! All that were running take the blame, and travel in ever smaller company. A demand fails only
//! for a death that it met alone in its batch, and its last try has a worker to itself.

use rustc_hash::FxHashMap;

use crate::wire::Care;

/// How many suspects of a first death travel together.
const GROUP: usize = 32;
/// The most tries that a demand gains from workers dying by themselves.
const MOST_FORGIVEN: u32 = 12;

/// What is held against a demand.
#[derive(Clone, Copy, Default)]
pub struct Record {
    pub tries: u32,
    /// The last death of a worker that it is suspected of, or 0.
    death: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Death {
    Host,
    /// With the number that [`Blame::open_case`] gave.
    Worker(u32),
}

pub enum Verdict {
    Guilty,
    /// Send it again with this care, in a group of at most this size.
    Retry(Care, usize),
}

pub struct Blame {
    retries: u32,
    deaths: u32,
    /// For each death of a worker, how many of its suspects have not yet succeeded.
    suspects: FxHashMap<u32, usize>,
    /// Deaths whose suspects all succeeded later. They show that something else kills workers, so
    /// that a demand which meets several is more likely unlucky than guilty.
    unexplained: u32,
}

impl Blame {
    pub fn new(retries: u32) -> Self {
        Self { retries, deaths: 0, suspects: FxHashMap::default(), unexplained: 0 }
    }

    pub fn open_case(&mut self) -> Death {
        self.deaths += 1;
        Death::Worker(self.deaths)
    }

    /// Judges a demand that was running, in a batch of `company` demands, at a death.
    pub fn judge(&mut self, record: &mut Record, death: Death, company: usize) -> Verdict {
        record.tries += 1;
        self.suspects.remove(&record.death);
        let mut retries = self.retries;
        if death != Death::Host && retries > 0 {
            retries = retries.saturating_add(self.unexplained.min(MOST_FORGIVEN));
        }
        if let Death::Worker(case) = death {
            record.death = case;
            *self.suspects.entry(case).or_default() += 1;
        }
        if record.tries > retries && company == 1 {
            Verdict::Guilty
        } else if death == Death::Host {
            Verdict::Retry(Care::Ask, 1)
        } else if record.tries >= retries {
            Verdict::Retry(Care::Isolate, 1)
        } else {
            Verdict::Retry(Care::Ask, if record.tries == 1 && company > GROUP { GROUP } else { 1 })
        }
    }

    /// A demand has returned.
    pub fn acquit(&mut self, record: Record) {
        if record.death != 0
            && let Some(suspects) = self.suspects.get_mut(&record.death)
        {
            *suspects -= 1;
            if *suspects == 0 {
                self.suspects.remove(&record.death);
                self.unexplained += 1;
            }
        }
    }
}
