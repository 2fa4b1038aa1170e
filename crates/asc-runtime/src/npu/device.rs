//! What only a [`Device`] that is a card does.

use std::time::Duration;

use asc_ir::Dtype;

use super::{Card, Framework};
use crate::storage::Storage;
use crate::{Device, Error, Memory, Tensor};

impl Device {
    /// The card with this index, counted among those of `ASCEND_RT_VISIBLE_DEVICES`, with a stream of its own.
    ///
    /// Launches are queued, so a kernel's fault shows at the next wait. The options of the simulator have no effect.
    pub fn npu(index: u16) -> Result<Self, Error> {
        Card::open(index, None).map(Self::of_card)
    }

    /// [`Self::npu`] on the caller's stream, with results and workspaces in the caller's memory.
    pub fn npu_within(framework: impl Framework + 'static, index: u16) -> Result<Self, Error> {
        Card::open(index, Some(Box::new(framework))).map(Self::of_card)
    }

    /// Whether it is a card.
    pub fn is_npu(&self) -> bool {
        self.card().is_some()
    }

    /// A copy of a tensor in this device's memory.
    pub fn upload(&self, tensor: &Tensor) -> Result<Tensor, Error> {
        let bytes = tensor.try_bytes()?;
        let Some(card) = self.card() else { return Ok(tensor.clone()) };
        Tensor::stored(tensor.dtype(), tensor.shape(), |_| Ok(Storage::on_card(card, card.upload(bytes)?)))
    }

    /// A tensor in memory that the caller has: on the card, or for the simulator in the host's memory.
    ///
    /// # Safety
    /// `memory` must hold the tensor's bytes, aligned to its elements, for as long as the tensor lives and launches on it
    /// are queued. Nothing else may change them meanwhile. They must be writable if the tensor is passed as `&mut`.
    pub unsafe fn borrow(&self, dtype: Dtype, shape: &[usize], memory: Memory) -> Result<Tensor, Error> {
        Tensor::stored(dtype, shape, |_| {
            Ok(match self.card() {
                Some(card) => Storage::on_card(card, memory),
                None => Storage::Lent(memory),
            })
        })
    }

    /// Waits for the launches so far, and reports their faults. The simulator has nothing to wait for.
    pub fn synchronize(&self) -> Result<(), Error> {
        self.card().map_or(Ok(()), |card| card.synchronize())
    }

    /// How long a card takes over the launches that `work` makes, by its own clock.
    pub fn time_on_card(&self, work: impl FnOnce() -> Result<(), Error>) -> Result<Duration, Error> {
        self.card().ok_or_else(|| Error::Argument("the simulator has no clock; use `profile`".into()))?.time(work)
    }
}
