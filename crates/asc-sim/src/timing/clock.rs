//! The four pipes of one core, as its instructions fill them.
//!
//! The scalar unit issues everything in program order, and runs ahead of the other pipes until it has to wait for one.

use std::ops::Range;

use asc_ir::chip::{CACHE_LINE_BYTES, DATA_CACHE_BYTES};
use asc_ir::timing::{Bounds, Timing};
use asc_ir::{Event, Opcode, Pipe};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Modelling;
use super::cycles::{Cycles, exact};
use crate::fault::SiteId;

const SCALAR: usize = Pipe::Scalar as usize;
const VECTOR: usize = Pipe::Vector as usize;
/// Flag ids in the hardware.
const IDS: usize = 8;
const CACHE_LINES: usize = (DATA_CACHE_BYTES / CACHE_LINE_BYTES) as usize;

/// What an instruction asks of its pipe.
pub enum Work {
    /// So many cycles of the vector unit.
    Vector(f64),
    /// Records that the sort unit writes.
    Sort(u64),
    /// Cycles of the vector unit again, for a count that the scalar unit waits for.
    Counted(f64),
    /// A routine of scalar stores, and then of vector instructions that each wait for the last.
    Chain { stores: u64, instructions: u64 },
    /// Bytes on the memory bus.
    Copy(u64),
    /// One element of the Unified Buffer.
    LocalElement,
    /// The element at this global address.
    GlobalElement(u64),
    /// Emptying the data cache.
    Flush,
    /// Nothing beyond being issued.
    Register,
}

/// The chip's constants, for a launch on so many cores.
pub struct Rates {
    pub timing: &'static Timing,
    /// How many spans each block may keep.
    spans: usize,
    assumes_auto_sync: bool,
    start_exposed: Cycles,
    start_hidden: Cycles,
    sorted_record: Cycles,
    cache_miss: Cycles,
    /// A byte of a copy in, and of a copy out.
    copied_byte: [Cycles; 2],
    /// A byte of this core's share of what memory can move in both directions together.
    shared_byte: Cycles,
}

impl Rates {
    pub fn new(Modelling { chip, spans }: Modelling, blocks: u32, assumes_auto_sync: bool) -> Self {
        let timing = chip.timing();
        let shared_byte = f64::from(blocks.min(chip.cores) * chip.megahertz) / timing.memory_bytes_per_us;
        let start_exposed = Cycles::between(match assumes_auto_sync {
            true => Bounds::exactly(timing.vector_start),
            false => timing.vector_start_exposed,
        });
        Self {
            timing,
            spans: spans / blocks.max(1) as usize,
            assumes_auto_sync,
            start_exposed,
            start_hidden: Cycles::all(timing.vector_start) - start_exposed,
            sorted_record: Cycles::between(timing.sorted_record),
            cache_miss: Cycles::between(timing.cache_miss),
            copied_byte: timing
                .copy_bytes_per_cycle
                .map(|bytes| Cycles::by_crowding(1.0 / bytes, shared_byte.max(1.0 / bytes))),
            shared_byte: Cycles::by_crowding(0.0, shared_byte),
        }
    }
}

/// What one instruction at one site has cost.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// On the instruction's own pipe.
    pub own: Cycles,
    /// On the scalar unit, with the arithmetic that led up to it.
    pub issuing: Cycles,
}

/// A pipe that stands still at a site, until another has finished the instruction at `cause`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Stall {
    pub site: SiteId,
    pub event: Event,
    pub cause: Option<SiteId>,
}

/// What the cores of a launch add up between two barriers.
#[derive(Default)]
pub struct Ledger {
    pub costs: FxHashMap<(SiteId, Option<Opcode>), Cost>,
    pub stalls: FxHashMap<Stall, Cycles>,
    pub sort_unit: Cycles,
    pub buffers: FxHashSet<(u32, Range<u64>)>,
}

/// One instruction on its pipe.
pub struct Occupation {
    pub opcode: Opcode,
    pub site: SiteId,
    pub start: Cycles,
    pub end: Cycles,
}

/// What one core did from one barrier to the next.
#[derive(Default)]
pub struct Stretch {
    pub end: Cycles,
    pub bus_bytes: u64,
    pub ledger: Ledger,
    pub occupations: Vec<Occupation>,
    /// How many more there were than could be kept.
    pub dropped: u64,
}

pub struct Clock<'a> {
    rates: &'a Rates,
    /// When each pipe can start its next instruction.
    free: [Cycles; 4],
    /// When each has finished all that it was given.
    done: [Cycles; 4],
    last: [Option<SiteId>; 4],
    /// When each flag goes up, and after which instruction.
    flags: Vec<(Cycles, Option<SiteId>)>,
    /// The line in each place of the data cache, plus one; empty until one is needed.
    cached: Vec<u64>,
    spans_left: usize,
    stretch: Stretch,
}

fn flag_index(Event { from, to }: Event, id: u64) -> usize {
    (from as usize * 4 + to as usize) * IDS + id as usize % IDS
}

impl<'a> Clock<'a> {
    pub fn new(rates: &'a Rates) -> Self {
        let (free, done, last, cached, stretch) = Default::default();
        let flags = vec![Default::default(); 16 * IDS];
        Self { rates, free, done, last, flags, cached, spans_left: rates.spans, stretch }
    }

    pub fn timing(&self) -> &'static Timing {
        self.rates.timing
    }

    /// Has the scalar unit do so many operations.
    #[inline]
    pub fn compute(&mut self, site: SiteId, operations: u64) {
        let cycles = self.issue(operations);
        self.stretch.ledger.costs.entry((site, None)).or_default().issuing += cycles;
    }

    #[inline]
    fn issue(&mut self, operations: u64) -> Cycles {
        let cycles = Cycles::all(self.rates.timing.scalar_operation) * operations;
        self.free[SCALAR] += cycles;
        cycles
    }

    /// Issues an instruction after so many scalar `operations`.
    #[inline]
    pub fn instruction(&mut self, site: SiteId, opcode: Opcode, pipe: Pipe, operations: u64, work: Work) {
        let (rates, mut issuing) = (self.rates, self.issue(operations));
        let (access, none) = (Cycles::all(rates.timing.scalar_access), Cycles::default());
        let on_vector = |cycles: Cycles| (cycles + rates.start_exposed, rates.start_hidden);
        let (occupied, latency) = match work {
            Work::Vector(cycles) | Work::Counted(cycles) => on_vector(Cycles::all((cycles + 0.5) as i64 as f64)),
            Work::Sort(records) => {
                self.stretch.ledger.sort_unit += rates.sorted_record * records;
                on_vector(rates.sorted_record * records)
            }
            Work::Chain { stores, instructions } => {
                self.free[SCALAR] += access * stores;
                issuing += access * stores;
                (Cycles::all(exact(rates.timing.vector_start + rates.timing.repeat)) * instructions, none)
            }
            Work::Copy(bytes) => self.copy(pipe, bytes),
            Work::LocalElement => {
                if rates.assumes_auto_sync {
                    self.drain(site, Pipe::Scalar, Pipe::Vector);
                }
                (access, none)
            }
            Work::GlobalElement(address) => {
                (if self.fetch(address) { access } else { access + rates.cache_miss }, none)
            }
            Work::Flush => {
                self.cached.clear();
                (rates.cache_miss, none)
            }
            Work::Register => (none, none),
        };
        let index = pipe as usize;
        let start = self.free[index].max(self.free[SCALAR]);
        self.free[index] = start + occupied;
        if matches!(work, Work::Copy(_)) {
            self.free[index] = self.free[index].max(rates.shared_byte * self.stretch.bus_bytes);
        }
        let (start, end) = (start.max(self.done[index]), (self.free[index] + latency).max(self.done[index]));
        (self.done[index], self.last[index]) = (end, Some(site));
        let cost = self.stretch.ledger.costs.entry((site, Some(opcode))).or_default();
        (cost.own, cost.issuing) = (cost.own + (end - start), cost.issuing + issuing);
        if self.spans_left > 0 {
            self.spans_left -= 1;
            self.stretch.occupations.push(Occupation { opcode, site, start, end });
        } else {
            self.stretch.dropped += 1;
        }
        if matches!(work, Work::Counted(_)) {
            self.drain(site, Pipe::Scalar, Pipe::Vector);
        }
    }

    /// How long a copy occupies its pipe, and how much later it is done.
    fn copy(&mut self, pipe: Pipe, bytes: u64) -> (Cycles, Cycles) {
        let (timing, direction) = (self.rates.timing, usize::from(pipe == Pipe::CopyOut));
        self.stretch.bus_bytes += bytes;
        let moving = self.rates.copied_byte[direction] * bytes;
        let latency = if bytes == 0 { 0.0 } else { timing.copy_latency[direction] };
        (moving.max(Cycles::all(timing.copy_interval)), Cycles::all(latency))
    }

    /// Says whether the line was in the data cache already.
    fn fetch(&mut self, address: u64) -> bool {
        let line = address / CACHE_LINE_BYTES;
        self.cached.resize(CACHE_LINES, 0);
        std::mem::replace(&mut self.cached[line as usize % CACHE_LINES], line + 1) == line + 1
    }

    #[inline]
    fn finished(&self, pipe: Pipe) -> Cycles {
        self.done[pipe as usize].max(self.free[pipe as usize]).max(self.free[SCALAR])
    }

    #[inline]
    pub fn set_flag(&mut self, event: Event, id: u64) {
        self.flags[flag_index(event, id)] = (self.finished(event.from), self.last[event.from as usize]);
    }

    #[inline]
    pub fn wait_flag(&mut self, site: SiteId, event: Event, id: u64) {
        let (raised, cause) = self.flags[flag_index(event, id)];
        self.hold(Stall { site, event, cause }, raised);
    }

    /// Holds one pipe until it has finished its own work, or the scalar unit until all have.
    #[inline]
    pub fn barrier(&mut self, site: SiteId, pipe: Option<Pipe>) {
        match pipe {
            // The latency that this exposes is already counted as the instruction's own.
            Some(pipe) => self.free[pipe as usize] = self.free[pipe as usize].max(self.done[pipe as usize]),
            None => Pipe::ALL[VECTOR..].iter().for_each(|&pipe| self.drain(site, Pipe::Scalar, pipe)),
        }
    }

    fn drain(&mut self, site: SiteId, to: Pipe, from: Pipe) {
        self.hold(Stall { site, event: Event { from, to }, cause: self.last[from as usize] }, self.finished(from));
    }

    #[inline]
    fn hold(&mut self, stall: Stall, until: Cycles) {
        let idle = until.after(self.finished(stall.event.to));
        self.free[stall.event.to as usize] = self.free[stall.event.to as usize].max(until);
        if idle != Cycles::default() {
            *self.stretch.ledger.stalls.entry(stall).or_default() += idle;
        }
    }

    pub fn allocate(&mut self, buffer: u32, bytes: Range<u64>) {
        if self.spans_left > 0 {
            self.stretch.ledger.buffers.insert((buffer, bytes));
        }
    }

    /// Ends a stretch. Time starts again from 0, since all cores leave a barrier together.
    pub fn take_stretch(&mut self) -> Stretch {
        self.stretch.end = Pipe::ALL.into_iter().map(|pipe| self.finished(pipe)).fold(Cycles::default(), Cycles::max);
        (self.free, self.done) = Default::default();
        self.flags.fill(Default::default());
        std::mem::take(&mut self.stretch)
    }
}
