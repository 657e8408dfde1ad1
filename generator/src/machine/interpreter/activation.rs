//! Makes and finds activations, which hold the variables of one call of a recursive function.

use dmf_core::Signature;

use super::{Cursor, Interpreter};
use crate::code::{ActivationRef, Register, header};
use crate::warehouse::Word;

impl Interpreter<'_> {
    /// The activation for a call in this context. Its by-value arguments start at `first`.
    #[inline(never)]
    pub fn activate(&mut self, at: Cursor, first: Register, index: u32) -> usize {
        let call = &self.code.calls[index as usize];
        if let Some(table) = &call.table
            && let Word::Activation(known) =
                *self.warehouse.cell(table, at.activation, &self.context)
        {
            return known;
        }
        let activation = self.warehouse.activate(call.size);
        let parent = self.find(call.parent, at.activation);
        let slots = &mut self.warehouse.slots[activation..activation + call.size];
        slots[header::PARENT] = Word::Int(parent as i64);
        slots[header::CALLER] = Word::Int(at.activation as i64);
        slots[header::ARGUMENTS] = Word::Int(call.arguments as i64);
        let arguments = &self.registers[at.base + first as usize..];
        for (&slot, &argument) in call.by_value.iter().zip(arguments) {
            slots[slot as usize] = argument;
        }
        let frozen = &mut slots[call.size - call.frozen.len()..];
        for (slot, dim) in frozen.iter_mut().zip(call.frozen.iter()) {
            *slot = Word::Int(self.context[dim]);
        }
        if call.waits {
            let path = self.call_path(at.activation);
            let path = i128::from_le_bytes(path.at(path, index, &self.tags_of(&call.frozen)).0);
            self.warehouse.slots[activation + header::PATH..][..2]
                .copy_from_slice(&[path, path >> 64].map(|half| Word::Int(half as i64)));
        }
        if let Some(table) = &call.table {
            *self.warehouse.cell(table, at.activation, &self.context) =
                Word::Activation(activation);
        }
        activation
    }

    /// The signature of the calls that lead to an activation that can wait.
    pub fn call_path(&self, activation: usize) -> Signature {
        let half = |slot| if activation == 0 { 0 } else { self.header(activation, slot) as u128 };
        Signature((half(header::PATH) | half(header::PATH + 1) << 64).to_le_bytes())
    }

    /// The activation that code running in `activation` means by `wanted`.
    #[inline(always)]
    pub fn find(&self, wanted: ActivationRef, activation: usize) -> usize {
        let ActivationRef::Out(scopes) = wanted else { return 0 };
        (0..scopes).fold(activation, |inner, _| self.header(inner, header::PARENT) as usize)
    }

    /// Reads one of the slots that [`header`] names.
    #[inline(always)]
    pub fn header(&self, activation: usize, slot: usize) -> u64 {
        self.warehouse.slots[activation + slot].raw() as u64
    }
}
