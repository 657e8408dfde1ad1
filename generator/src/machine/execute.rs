//! The dispatch loop. Only what is quick stands here; the rest is a call away.

use std::sync::atomic::Ordering::Relaxed;

use lucid_frontend::core::Primitive;

use super::arithmetic::ordering;
use super::{Cursor, Machine, MachineCode, Stop};
use crate::code::{Instruction, Slot, header};
use crate::plan::Dim;
use crate::warehouse::Word;
use crate::warehouse::tags::{is_plain, is_shiftable};

impl Machine<'_> {
    pub fn execute(&mut self, mut at: Cursor, translation: Option<&MachineCode>) -> Stop {
        let (instructions, attention) = (&self.code.instructions[..], self.attention);
        macro_rules! reg {
            ($register:expr) => {
                self.registers[at.base + $register as usize]
            };
        }
        // Stands first in every instruction that can lead to unbounded work.
        macro_rules! heed_attention {
            () => {
                if attention.load(Relaxed) {
                    return Stop::Paused(Cursor { pc: at.pc - 1, ..at });
                }
            };
        }
        macro_rules! arithmetic {
            ($operation:ident, $dst:expr, $a:expr, $b:expr) => {{
                let (a, b) = (reg!($a), $b);
                reg!($dst) = self.arithmetic(at.pc - 1, Primitive::$operation, a, b);
            }};
        }
        macro_rules! jump_if {
            ($comparison:expr, $a:expr, $b:expr, $to:expr) => {{
                let (a, b) = (reg!($a), $b);
                match ordering(a, b) {
                    Some(ordering) if $comparison.holds(ordering) => at.pc = $to as usize,
                    Some(_) => {}
                    None => at.pc = self.test(at, &[a, b], $to),
                }
            }};
        }
        macro_rules! peek {
            ($dst:expr, $word:expr, $to:expr) => {{
                let word = $word;
                if word.is_value() { reg!($dst) = word } else { at.pc = $to as usize }
            }};
        }
        loop {
            if let Some(translation) = translation {
                at = translation.run(self, at);
            }
            let instruction = &instructions[at.pc];
            at.pc += 1;
            match *instruction {
                Instruction::Load { dst, word } => reg!(dst) = word,
                Instruction::Move { dst, a } => reg!(dst) = reg!(a),

                Instruction::Add { dst, a, b } => arithmetic!(Add, dst, a, reg!(b)),
                Instruction::Subtract { dst, a, b } => arithmetic!(Subtract, dst, a, reg!(b)),
                Instruction::Multiply { dst, a, b } => arithmetic!(Multiply, dst, a, reg!(b)),
                Instruction::Divide { dst, a, b } => arithmetic!(Divide, dst, a, reg!(b)),
                Instruction::Remainder { dst, a, b } => arithmetic!(Remainder, dst, a, reg!(b)),
                Instruction::AddInt { dst, a, k } => arithmetic!(Add, dst, a, Word::Int(k)),
                Instruction::SubtractInt { dst, a, k } => {
                    arithmetic!(Subtract, dst, a, Word::Int(k))
                }
                Instruction::MultiplyInt { dst, a, k } => {
                    arithmetic!(Multiply, dst, a, Word::Int(k))
                }
                Instruction::DivideInt { dst, a, k } => arithmetic!(Divide, dst, a, Word::Int(k)),
                Instruction::RemainderInt { dst, a, k } => {
                    arithmetic!(Remainder, dst, a, Word::Int(k))
                }
                Instruction::Compare { comparison, primitive, dst, a, b } => {
                    let (a, b) = (reg!(a), reg!(b));
                    reg!(dst) = match ordering(a, b) {
                        Some(ordering) => Word::truth(comparison.holds(ordering)),
                        None => self.apply_to_pair(at.pc - 1, primitive, a, b),
                    };
                }
                Instruction::Apply { primitive, dst, count } => {
                    reg!(dst) = self.apply_to_registers(
                        at.pc - 1,
                        primitive,
                        at.base + dst as usize,
                        count as usize,
                    );
                }
                Instruction::IsEnd { dst, dim } => {
                    reg!(dst) = self.is_end(at.pc - 1, at.base + dst as usize, dim)
                }
                Instruction::Record { dst, record } => {
                    reg!(dst) = self.record(at.pc - 1, record, at.base + dst as usize)
                }
                Instruction::Native { dst, native, count } => {
                    match self.native(at.pc - 1, native, at.base + dst as usize, count as usize) {
                        Some(word) => reg!(dst) = word,
                        None => return Stop::Starved(Cursor { pc: at.pc - 1, ..at }),
                    }
                }

                Instruction::Jump { to } => at.pc = to as usize,
                Instruction::JumpIf { comparison, a, b, to } => {
                    jump_if!(comparison, a, reg!(b), to)
                }
                Instruction::JumpIfInt { comparison, a, to, k } => {
                    jump_if!(comparison, a, Word::Int(k), to)
                }
                Instruction::JumpIfTag { comparison, dim, to, k } => {
                    if comparison.holds(self.context[dim].cmp(&k)) {
                        at.pc = to as usize;
                    }
                }
                Instruction::Branch { sense, a, to } => match reg!(a) {
                    word if word == Word::truth(sense) => at.pc = to as usize,
                    Word::True | Word::False => {}
                    word => at.pc = self.test(at, &[word], to),
                },
                Instruction::Decide { decisive, dst, to } => {
                    reg!(dst) = self.as_condition(reg!(dst));
                    if reg!(dst) == Word::truth(decisive) || reg!(dst).is_awaited() {
                        at.pc = to as usize;
                    }
                }
                Instruction::Combine { decisive, dst } => {
                    reg!(dst) = self.combine(at.pc - 1, decisive, reg!(dst), reg!(dst + 1))
                }
                Instruction::Doubt { dst } => {
                    if reg!(dst).is_awaited() {
                        reg!(dst) = Word::AwaitedOrEod;
                    }
                }

                Instruction::Guard { dim, to } => {
                    if !is_shiftable(self.context[dim]) {
                        std::hint::cold_path();
                        at.pc = to as usize;
                    }
                }
                Instruction::Tag { dst, dim, by } => {
                    let tag = self.context[dim];
                    reg!(dst) = if is_plain(tag) {
                        Word::Int(tag + by)
                    } else {
                        self.word(self.tags.value(tag))
                    };
                }
                Instruction::Shift { dim, by } => self.context[dim] += by,
                Instruction::Enter { dst, dim, to } => {
                    let tag = match reg!(dst) {
                        Word::Int(tag) if is_plain(tag) => Ok(tag),
                        word => self.as_tag(at.pc - 1, word),
                    };
                    match tag {
                        Ok(tag) => {
                            reg!(dst) = Word::Int(std::mem::replace(&mut self.context[dim], tag))
                        }
                        Err(word) => (reg!(dst), at.pc) = (word, to as usize),
                    }
                }
                Instruction::Leave { dst, dim } => {
                    self.context[dim] = reg!(dst).raw();
                    reg!(dst) = reg!(dst + 1);
                }
                Instruction::Save { dst, dim } => reg!(dst) = Word::Int(self.context[dim]),
                Instruction::Swap { dst, dim } => {
                    let kept = reg!(dst).raw();
                    reg!(dst) = Word::Int(std::mem::replace(&mut self.context[dim], kept));
                }
                Instruction::Step { dst, dim, to } => {
                    heed_attention!();
                    let tag = self.context[dim];
                    match if is_shiftable(tag) {
                        Ok(tag + 1)
                    } else {
                        self.next_tag(at.pc - 1, tag)
                    } {
                        Ok(next) => (self.context[dim], at.pc) = (next, to as usize),
                        Err(word) => reg!(dst) = word,
                    }
                }
                Instruction::ResumeSearch { dim } => {
                    self.context[dim] =
                        self.tasks.running().place.position.unwrap_or(self.context[dim]);
                }
                Instruction::MarkSearch { dim } => {
                    self.tasks.running().place.position = Some(self.context[dim])
                }
                Instruction::Gather { waits, dst, dim, to } => {
                    if let Some(word) = self.gather(at.pc - 1, reg!(dst), dim, waits) {
                        (reg!(dst), at.pc) = (word, to as usize);
                    }
                }
                Instruction::Collect { dst, dim, to } => {
                    heed_attention!();
                    match self.collect(at.pc - 1, reg!(dst), dim) {
                        Some(word) => reg!(dst) = word,
                        None => at.pc = to as usize,
                    }
                }

                Instruction::Peek0 { dst, slot, to } => peek!(dst, self.slot(slot, at), to),
                Instruction::Peek1 { dst, slot, dim, by, to } => {
                    peek!(
                        dst,
                        self.warehouse.peek(self.slot(slot, at), self.context[dim] + i64::from(by)),
                        to
                    );
                }
                Instruction::Peek2 { dst, slot, dims, by, to } => {
                    let tag = |level: usize| {
                        self.context[Dim::from_raw_unchecked(dims[level].into())]
                            + i64::from(by[level])
                    };
                    peek!(
                        dst,
                        self.warehouse
                            .peek(self.warehouse.peek(self.slot(slot, at), tag(0)), tag(1)),
                        to
                    );
                }
                Instruction::PeekAt { dst, slot, to } => match reg!(dst) {
                    Word::Int(tag) if is_plain(tag) => {
                        peek!(dst, self.warehouse.peek(self.slot(slot, at), tag), to)
                    }
                    _ => at.pc = to as usize,
                },
                Instruction::Demand { dst, variable, home } => {
                    heed_attention!();
                    self.demand(&mut at, dst, variable, home);
                }
                Instruction::Join { dst } => reg!(dst) = self.tasks.join(reg!(dst)),
                Instruction::Store { variable } => {
                    let word = reg!(0);
                    *self.warehouse.cell(
                        &self.code.variables[variable].table,
                        at.activation,
                        &self.context,
                    ) = word;
                    self.leave(&mut at, word);
                }
                Instruction::Advance { variable, dim, to } => {
                    heed_attention!();
                    self.advance(&mut at, variable, dim, to);
                }
                Instruction::Sweep { dim, to } => {
                    if self.context[dim] == reg!(0).raw() {
                        let word = reg!(1);
                        self.leave(&mut at, word);
                    } else {
                        self.context[dim] += 1;
                        at.pc = to as usize;
                    }
                }
                Instruction::Settle => {
                    let word = self.settle(reg!(0));
                    self.leave(&mut at, word);
                }
                Instruction::Send { count } => match self.send(at.base, count as usize) {
                    Ok(word) => reg!(0) = word,
                    Err(stop) => return stop(Cursor { pc: at.pc - 1, ..at }),
                },

                Instruction::CallDirect { dst, parent, to } => {
                    heed_attention!();
                    let parent = self.find(parent, at.activation);
                    self.enter(&mut at, to, dst, parent);
                }
                Instruction::Activate { dst, call } => {
                    reg!(dst) = Word::Activation(self.activate(at, dst, call))
                }
                Instruction::Call { dst, to } => {
                    heed_attention!();
                    let activation = reg!(dst).activation();
                    self.enter(&mut at, to, dst + 1, activation);
                }
                Instruction::Release { dst, .. } => {
                    self.warehouse.release(reg!(dst).activation());
                    reg!(dst) = reg!(dst + 1);
                }
                Instruction::Argument { index } => {
                    reg!(0) = Word::Activation(at.activation);
                    at.pc = self.code.arguments
                        [self.link(at.activation, header::ARGUMENTS) + index as usize]
                        as usize;
                    at.activation = self.link(at.activation, header::CALLER);
                }
                Instruction::Frozen { dst, slot } => {
                    reg!(dst) = self.warehouse.slots[reg!(0).activation() + slot as usize]
                }
                Instruction::Rejoin { a } => {
                    at.activation = reg!(0).activation();
                    reg!(0) = reg!(a);
                }
                Instruction::Return { a } => {
                    let word = reg!(a);
                    self.leave(&mut at, word);
                }
                Instruction::Exit => return Stop::Done(reg!(0)),
                Instruction::Trace { dst, event } => {
                    self.note(at.pc - 1, at.activation, event, reg!(dst))
                }
            }
        }
    }

    #[inline(always)]
    fn slot(&self, slot: Slot, at: Cursor) -> Word {
        self.warehouse.slots[slot.index as usize + if slot.local { at.activation } else { 0 }]
    }
}
