//! The switches for the engine's optimisations, which let tests compare each with its absence.

/// Ways to run faster, none of which changes a result. All are on by default.
#[derive(Clone, Debug)]
pub struct Optimisations {
    /// Give each call its own copy of its function.
    pub copies: bool,
    /// Do not cache a variable that is used once.
    pub in_place: bool,
    /// Evaluate an argument that is sure to be demanded before the call.
    pub by_value: bool,
    /// Fold `prev` and `next` into the reads below them.
    pub shifts: bool,
    /// Run a recurrence forward as a loop.
    pub loops: bool,
    /// Compile to native code what calls no procedure.
    pub machine_code: bool,
    /// How many steps the interpreter spends on a small program before it compiles that.
    pub hot_steps: u64,
    /// How many pauses native code runs for alone, before the interpreter gets a share of the time
    /// in case that code is computing what is not demanded.
    pub head_start: u64,
    /// How many threads native code may use. `None` is one for each core.
    pub threads: Option<usize>,
    /// The most bytes that the cells of one piece of native code may take.
    pub native_memory: u64,
    /// Let a filter test later tags while it waits, if it calls only immutable procedures.
    pub lookahead: bool,
    /// How many old cells a stream keeps as it advances. `None` keeps all.
    pub retained: Option<usize>,
}

impl Optimisations {
    pub(crate) const RETAINED: usize = 64;
}

impl Default for Optimisations {
    fn default() -> Self {
        Self {
            copies: true,
            in_place: true,
            by_value: true,
            shifts: true,
            loops: true,
            machine_code: true,
            hot_steps: 12_000,
            head_start: 2,
            threads: None,
            native_memory: 4 << 30,
            lookahead: true,
            retained: Some(Self::RETAINED),
        }
    }
}
