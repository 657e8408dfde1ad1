//! The receipts that an agent gives for deliveries, and what its broker calls each.

use std::collections::{BTreeMap, HashMap};

use dmf_core::agent::{QueueId, Receipt};

/// The queue and the broker's `Id` of each unacknowledged delivery.
#[derive(Default)]
pub(crate) struct Receipts<Id> {
    held: HashMap<Receipt, (QueueId, Id)>,
    last: u64,
}

impl<Id> Receipts<Id> {
    pub fn issue(&mut self, queue: QueueId, id: Id) -> Receipt {
        self.last += 1;
        let receipt = Receipt(self.last);
        self.held.insert(receipt, (queue, id));
        receipt
    }

    /// Takes receipts back, and groups their ids by queue. Those that it does not hold are ignored.
    pub fn redeem(
        &mut self,
        receipts: impl IntoIterator<Item = Receipt>,
    ) -> BTreeMap<QueueId, Vec<Id>> {
        let mut ids = BTreeMap::<_, Vec<_>>::new();
        for (queue, id) in receipts.into_iter().filter_map(|it| self.held.remove(&it)) {
            ids.entry(queue).or_default().push(id);
        }
        ids
    }

    /// Voids the receipts of a queue that is gone.
    #[cfg(feature = "amqp")]
    pub fn void(&mut self, queue: QueueId) {
        self.held.retain(|_, (from, _)| *from != queue);
    }
}
