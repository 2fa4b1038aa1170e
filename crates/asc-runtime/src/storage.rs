//! Where a tensor's elements are.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use crate::Error;
use crate::host_memory::HostMemory;
use crate::npu::{Card, NpuError, OnFault, Writer};

/// Memory that belongs to somebody else: its address, and what keeps it alive.
pub struct Memory {
    address: usize,
    owner: Box<dyn Any + Send + Sync>,
}

impl Memory {
    /// `owner` is dropped when the memory is no longer needed. It may be `()`.
    pub fn new(address: usize, owner: impl Any + Send + Sync) -> Self {
        Self { address, owner: Box::new(owner) }
    }

    /// Where it starts.
    pub fn address(&self) -> usize {
        self.address
    }

    /// Its owner, if that is a `T`.
    pub fn owner<T: Any>(&self) -> Option<&T> {
        self.owner.downcast_ref()
    }
}

pub enum Storage {
    Host(HostMemory),
    /// In the host's memory.
    Lent(Memory),
    Card {
        memory: Memory,
        card: Arc<Card>,
        contents: Contents,
        /// What the host has read of it since it was last written.
        copy: OnceLock<HostMemory>,
    },
}

/// What a tensor on a card holds.
pub enum Contents {
    /// What its last writer left, if that did not fail.
    Written(Writer),
    /// Nothing, and it has no memory: it is the clone of a tensor that could not be read.
    Missing(NpuError),
}

impl Contents {
    pub fn writer(&self) -> Result<&Writer, NpuError> {
        match self {
            Self::Written(writer) => Ok(writer),
            Self::Missing(why) => Err(why.clone()),
        }
    }
}

impl Storage {
    pub fn on_card(card: &Arc<Card>, memory: Memory) -> Self {
        Self::Card { memory, card: card.clone(), contents: Contents::Written(Writer::default()), copy: OnceLock::new() }
    }

    /// Stands for a copy that could not be made, and gives the reason to whatever uses it.
    pub fn not_cloned(card: &Arc<Card>, why: &Error) -> Self {
        let contents = Contents::Missing(NpuError::NotCloned(why.to_string()));
        Self::Card { memory: Memory::new(0, ()), card: card.clone(), contents, copy: OnceLock::new() }
    }

    /// Its first `len` bytes, which it must have.
    pub fn read(&self, len: usize, faults: OnFault) -> Result<&[u8], Error> {
        Ok(match self {
            Self::Host(memory) => &memory.bytes()[..len],
            Self::Lent(_) if len == 0 => bytemuck::cast_slice::<u64, _>(&[]),
            // SAFETY: whoever lent it promised that it has a tensor's bytes, and that nothing else changes them.
            Self::Lent(memory) => unsafe {
                std::slice::from_raw_parts(std::ptr::with_exposed_provenance(memory.address), len)
            },
            Self::Card { memory, card, contents, copy } => {
                let copy = match copy.get() {
                    Some(known) => known,
                    None => {
                        let mut fresh = HostMemory::zeroed(len).ok_or(Error::OutOfMemory(len as u128))?;
                        card.download(memory, contents.writer()?, &mut fresh.bytes_mut()[..len], faults)?;
                        copy.get_or_init(|| fresh)
                    }
                };
                &copy.bytes()[..len]
            }
        })
    }

    /// Its first `len` bytes, unless they are on a card.
    pub fn host_bytes_mut(&mut self, len: usize) -> Option<&mut [u8]> {
        match self {
            Self::Host(memory) => Some(&mut memory.bytes_mut()[..len]),
            Self::Lent(_) if len == 0 => Some(&mut []),
            // SAFETY: as for `read`; and the lender promised that it is writable if it is used so.
            Self::Lent(memory) => Some(unsafe {
                std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(memory.address), len)
            }),
            Self::Card { .. } => None,
        }
    }
}
