//! What the cores of a launch have done to global memory. Between two barriers they are not ordered at all, so their
//! logs are swept together at each barrier and at the end.

use std::ops::Range;

use asc_ir::Role;
use asc_ir::chip::CACHE_LINE_BYTES;

use super::describe_global;
use crate::fault::{Fault, Result, SiteId, fault};
use crate::memory::{GlobalTensor, TENSOR_SHIFT};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GlobalKind {
    Read,
    Write,
    /// The three ways in which an atomic copy combines. Each commutes only with itself.
    AtomicAdd,
    AtomicMax,
    AtomicMin,
    /// A whole cache line, which a scalar store will write back.
    Line,
    /// Not an access: these bytes were written with defined values.
    Define,
}

impl GlobalKind {
    fn collides_with(self, other: Self) -> bool {
        use GlobalKind::*;
        match (self, other) {
            (Read, Read | Line) | (Line, Read) => false,
            _ => self != other || matches!(self, Write | Line),
        }
    }

    fn verb(self) -> &'static str {
        match self {
            Self::Read => "reads",
            Self::Write | Self::Define | Self::Line => "writes",
            Self::AtomicAdd | Self::AtomicMax | Self::AtomicMin => "atomically updates",
        }
    }
}

#[derive(Clone, Debug)]
pub struct GlobalAccess {
    pub bytes: Range<u64>,
    /// How many more rows like those bytes follow, and how far apart.
    pub repeats: (u64, u64),
    pub kind: GlobalKind,
    pub block: u32,
    pub site: SiteId,
}

pub type ByteSet = rangemap::RangeSet<u64>;

pub struct History {
    pub defined: ByteSet,
    /// The writes of the last round.
    pub written: Vec<GlobalAccess>,
}

fn whole(position: usize, tensor: &GlobalTensor<'_>) -> Range<u64> {
    let base = (position as u64) << TENSOR_SHIFT;
    base..base + tensor.len as u64
}

impl History {
    pub fn new(tensors: &[GlobalTensor<'_>]) -> Self {
        let given = tensors.iter().enumerate().filter(|(_, tensor)| tensor.role.is_initialised() && tensor.len > 0);
        Self { defined: given.map(|(position, tensor)| whole(position, tensor)).collect(), written: Vec::new() }
    }

    pub fn is_defined(&self, bytes: Range<u64>) -> bool {
        self.defined.get(&bytes.start).is_some_and(|defined| defined.end >= bytes.end)
    }

    /// A bound on the memory that [`Self::add_round`] takes: a list of every row that may grow to twice its length, and
    /// the room to sort it.
    pub fn bytes_to_add<'a>(accesses: impl Iterator<Item = &'a GlobalAccess>) -> usize {
        accesses.map(|access| 1 + access.repeats.0 as usize).sum::<usize>() * 3 * size_of::<GlobalAccess>()
    }

    pub fn add_round(&mut self, mut accesses: Vec<GlobalAccess>, tensors: &[GlobalTensor<'_>]) -> Result {
        let tensor_of = |access: &GlobalAccess| (access.bytes.start >> TENSOR_SHIFT) as usize;
        let mut is_written = vec![false; tensors.len()];
        accesses.iter().for_each(|access| is_written[tensor_of(access)] |= access.kind != GlobalKind::Read);
        accesses.retain(|access| is_written[tensor_of(access)]);
        for index in 0..accesses.len() {
            let (count, pitch) = std::mem::take(&mut accesses[index].repeats);
            let first = accesses[index].clone();
            let shifts = (1..=count).map(|row| row * pitch);
            accesses.extend(
                shifts.map(|shift| GlobalAccess { bytes: first.bytes.start + shift..first.bytes.end + shift, ..first }),
            );
        }
        accesses.sort_by_key(|access| access.bytes.start);
        // Of each kind, the two accesses so far that reach furthest and come from different cores.
        let mut furthest: [[Option<&GlobalAccess>; 2]; 6] = Default::default();
        for access in accesses.iter().filter(|access| access.kind != GlobalKind::Define) {
            let mut open =
                furthest.as_flattened().iter().flatten().filter(|other| other.bytes.end > access.bytes.start);
            if let Some(other) = open.find(|other| other.block != access.block && other.kind.collides_with(access.kind))
            {
                return Err(race(other, access, tensors));
            }
            let [first, second] = &mut furthest[access.kind as usize];
            let is_beyond =
                |other: &Option<&GlobalAccess>| other.is_none_or(|other| access.bytes.end > other.bytes.end);
            let is_same_core = first.is_some_and(|first| first.block == access.block);
            if is_beyond(first) {
                (*first, *second) = (Some(access), if is_same_core { *second } else { *first });
            } else if !is_same_core && is_beyond(second) {
                *second = Some(access);
            }
        }
        define(&mut self.defined, &accesses);
        accesses.retain(|access| !matches!(access.kind, GlobalKind::Read | GlobalKind::Define));
        self.written = accesses;
        Ok(())
    }

    pub fn check_outputs(&self, tensors: &[GlobalTensor<'_>]) -> Result {
        for (position, tensor) in tensors.iter().enumerate().filter(|(_, tensor)| tensor.role == Role::Output) {
            let gaps: Vec<_> = self.defined.gaps(&whole(position, tensor)).collect();
            if let Some(first) = gaps.first() {
                let elements =
                    gaps.iter().map(|gap| gap.end - gap.start).sum::<u64>().div_ceil(tensor.dtype.size() as u64);
                let message = format!(
                    "{elements} elements of the output `{}` are never written, the first at {}",
                    tensor.name,
                    describe_global(tensors, first.clone())
                );
                return Err(fault(message).at(0).help(
                    "write all of it, or mark the parameter `#[partial]` (for a C++ file, pass it as `partial:`)",
                ));
            }
        }
        Ok(())
    }
}

/// Adds what `accesses` define to a set. Those that go on from one another are added as one.
pub fn define(set: &mut ByteSet, accesses: &[GlobalAccess]) {
    let mut ranges =
        accesses.iter().filter(|access| access.kind == GlobalKind::Define).map(|access| &access.bytes).peekable();
    while let Some(&Range { start, mut end }) = ranges.next() {
        while let Some(next) = ranges.next_if(|next| (start..=end).contains(&next.start)) {
            end = end.max(next.end);
        }
        set.insert(start..end);
    }
}

#[cold]
fn race(a: &GlobalAccess, b: &GlobalAccess, tensors: &[GlobalTensor<'_>]) -> Box<Fault> {
    let (a, b) = if a.block < b.block { (a, b) } else { (b, a) };
    let place = describe_global(tensors, a.bytes.start.max(b.bytes.start)..a.bytes.end.min(b.bytes.end));
    let race = if a.kind == GlobalKind::Line || b.kind == GlobalKind::Line {
        fault(format!(
            "race: cores {} and {} both write to the {CACHE_LINE_BYTES}-byte cache line that holds {place}",
            a.block, b.block
        ))
        .help("a scalar store writes back its whole line; give each core lines of its own, or store from a tile")
    } else {
        fault(format!("race: core {} {} {place}, which core {} {}", b.block, b.kind.verb(), a.block, a.kind.verb()))
            .help("give each core its own part, or put `sync_all` or a second launch between them")
    };
    race.at(b.site).related(format!("the access of core {}", a.block), a.site)
}
