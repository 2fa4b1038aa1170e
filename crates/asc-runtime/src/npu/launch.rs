//! Turns the arguments of a launch into words for a card.

use asc_ir::{Kernel, Role};

use super::card::Operands;
use super::{Card, Enqueue, OnFault, Writer};
use crate::{Arg, Error};

impl Card {
    /// Queues a launch whose arguments, one for each parameter, have been checked against its contract. Those in the
    /// host's memory are copied to the card and back, and only then does it wait.
    pub fn run(&self, kernel: &Kernel, enqueue: Enqueue, blocks: u32, args: Vec<Arg<'_>>) -> Result<(), Error> {
        if blocks == 0 {
            return Ok(());
        }
        let (writer_of_copies, mut copies) = (Writer::default(), Vec::new());
        let mut operands = Operands { written: vec![&writer_of_copies], ..Operands::default() };
        for (param, arg) in kernel.params.iter().zip(args) {
            let mut copied = |memory: crate::Memory, home| {
                let address = memory.address() as u64;
                copies.push((memory, home));
                address
            };
            operands.words.push(match arg {
                Arg::Scalar(scalar) => scalar.bits(),
                Arg::OnCard(_, span) if std::ptr::eq(span.card, self) => {
                    let writer = span.contents.writer()?;
                    operands.read.extend((!matches!(param.role, Role::Output | Role::Workspace)).then_some(writer));
                    operands.written.extend(span.is_writable.then_some(writer));
                    span.address as u64
                }
                Arg::OnCard(_, span) => return Err(span.is_elsewhere(&param.name)),
                Arg::Reads(_, bytes) => copied(self.upload(bytes)?, None),
                Arg::Writes(_, bytes) if param.role == Role::Output => copied(self.allocate(bytes.len())?, Some(bytes)),
                Arg::Writes(_, bytes) => copied(self.upload(bytes)?, Some(bytes)),
            });
        }
        // SAFETY: the arguments were checked, and every address is now on this card.
        unsafe { self.launch(&kernel.name, enqueue, blocks, operands) }?;
        let mut results = copies.into_iter().filter_map(|(memory, home)| Some((memory, home?)));
        results.try_for_each(|(memory, home)| self.download(&memory, &writer_of_copies, home, OnFault::Report))
    }
}
