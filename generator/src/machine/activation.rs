//! Makes the activations of recursive functions, and names their call paths.

use dmf_core::{Signature, Value};
use smallvec::SmallVec;

use super::{Cursor, Machine};
use crate::code::{Register, header};
use crate::plan::Dims;
use crate::warehouse::Word;

impl Machine<'_> {
    /// The activation for a call in this context. Its by-value arguments start at `first`.
    #[inline(never)]
    pub(super) fn activate(&mut self, at: Cursor, first: Register, index: u32) -> usize {
        let call = &self.code.calls[index as usize];
        if let Some(table) = &call.table
            && let Word::Activation(known) =
                *self.warehouse.cell(table, at.activation, &self.context)
        {
            return known;
        }
        let (activation, parent) =
            (self.warehouse.activate(call.size), self.find(call.parent, at.activation));
        let slots = &mut self.warehouse.slots[activation..activation + call.size];
        slots[header::PARENT] = Word::Int(parent as i64);
        slots[header::CALLER] = Word::Int(at.activation as i64);
        slots[header::ARGUMENTS] = Word::Int(call.arguments as i64);
        for (&slot, &argument) in
            call.by_value.iter().zip(&self.registers[at.base + first as usize..])
        {
            slots[slot as usize] = argument;
        }
        for (slot, dim) in slots[call.size - call.frozen.len()..].iter_mut().zip(call.frozen.iter())
        {
            *slot = Word::Int(self.context[dim]);
        }
        if call.waits {
            let path = self.path(at.activation);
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
    pub(super) fn path(&self, activation: usize) -> Signature {
        let half = |slot: usize| {
            if activation == 0 { 0 } else { self.warehouse.slots[activation + slot].raw() as u64 }
        };
        Signature(
            (u128::from(half(header::PATH)) | u128::from(half(header::PATH + 1)) << 64)
                .to_le_bytes(),
        )
    }

    pub(super) fn tags_of(&self, dims: &Dims) -> SmallVec<[Value; 4]> {
        dims.iter().map(|dim| self.tags.value(self.context[dim])).collect()
    }
}
