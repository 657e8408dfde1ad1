//! What a register or a cell holds.

/// A value, or the state of a cell that has none yet.
///
/// Every payload is one machine integer, so that a word travels in two registers and copying it
/// needs no reference count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    Int(i64),
    /// The bits of a float.
    Float(u64),
    False,
    True,
    Eod,
    /// Any other value, in the heap.
    Boxed(usize),
    /// In a register: a value that waits for a procedure, and will not be `eod`.
    Awaited,
    /// In a register: a value that waits for a procedure, and may turn out to be `eod`.
    AwaitedOrEod,
    /// A cell that nobody has demanded, or that was retired.
    Empty,
    /// A cell that the frame at this depth is computing.
    Running(usize),
    /// A cell that can wait, and the task that computes it.
    Task(usize),
    /// The cells along the next dimension of a key.
    Map(usize),
    /// The first slot of an activation.
    Activation(usize),
}

impl Word {
    #[inline(always)]
    pub fn float(float: f64) -> Self {
        Self::Float(float.to_bits())
    }

    #[inline(always)]
    pub fn truth(truth: bool) -> Self {
        if truth { Self::True } else { Self::False }
    }

    pub fn awaited(may_end: bool) -> Self {
        if may_end { Self::AwaitedOrEod } else { Self::Awaited }
    }

    #[inline(always)]
    pub fn is_value(self) -> bool {
        matches!(
            self,
            Self::Int(_) | Self::Float(_) | Self::False | Self::True | Self::Eod | Self::Boxed(_)
        )
    }

    pub fn is_awaited(self) -> bool {
        matches!(self, Self::Awaited | Self::AwaitedOrEod)
    }

    pub fn may_end(self) -> bool {
        matches!(self, Self::Eod | Self::AwaitedOrEod)
    }

    /// The integer in a word that the engine itself put there.
    #[inline(always)]
    pub fn raw(self) -> i64 {
        match self {
            Self::Int(raw) => raw,
            _ => unreachable!("the engine keeps its own data in integers"),
        }
    }

    /// The activation in a word that the engine itself put there.
    #[inline(always)]
    pub fn activation(self) -> usize {
        match self {
            Self::Activation(first_slot) => first_slot,
            _ => unreachable!("the code keeps an activation in this register"),
        }
    }
}
