//! Which of a core's instructions are known to be ordered, as one vector clock for each pipe.

use std::ops::Range;

use asc_ir::{Event, Pipe};

use crate::fault::{Fault, Result, SiteId, fault};

const SITE_BITS: u32 = 24;
/// Ids in the hardware. The last two are reserved, but the vendor's own queues do hand them out.
const HARDWARE_IDS: usize = 8;

/// An instruction: its number on its pipe, the pipe and its site, in one word. Zero is before everything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp(u64);

impl Stamp {
    #[inline]
    fn clock(self) -> u64 {
        self.0 >> (SITE_BITS + 2)
    }

    #[inline]
    pub fn pipe_index(self) -> usize {
        (self.0 >> SITE_BITS) as usize & 3
    }

    pub fn site(self) -> SiteId {
        self.0 as u32 & ((1 << SITE_BITS) - 1)
    }
}

/// An earlier access that the present one is not ordered after.
pub struct Race {
    pub bytes: Range<u64>,
    pub earlier: Stamp,
    pub earlier_writes: bool,
}

type Clock = [u64; 4];

pub struct Pipes {
    issued: Clock,
    /// For each pipe, the last instruction of every pipe that its next one is ordered after.
    after: [Clock; 4],
    /// The flags that are up, with what they carry and where they were set.
    flags: Vec<(Event, u64, Clock, SiteId)>,
    current: Stamp,
    /// What the present instruction is ordered after.
    visible: Clock,
    observer: Pipe,
    assumes_auto_sync: bool,
}

fn merge(into: &mut Clock, other: Clock) {
    *into = std::array::from_fn(|pipe| into[pipe].max(other[pipe]));
}

impl Pipes {
    pub fn new(assumes_auto_sync: bool) -> Self {
        Self {
            issued: [1, 0, 0, 0],
            after: [[0; 4]; 4],
            flags: Vec::new(),
            current: Stamp(0),
            visible: [0; 4],
            observer: Pipe::Scalar,
            assumes_auto_sync,
        }
    }

    #[inline]
    pub fn issue(&mut self, first_pipe: Pipe, pipe: Pipe, site: SiteId) {
        // Scalar accesses between two flags are in order, and share a number.
        self.issued[pipe as usize] += u64::from(pipe != Pipe::Scalar);
        self.current = Stamp((self.issued[pipe as usize] << 2 | pipe as u64) << SITE_BITS | u64::from(site));
        (self.visible, self.observer) = (self.after[first_pipe as usize], first_pipe);
        if first_pipe == Pipe::Scalar || self.assumes_auto_sync {
            self.add_implicit_order(first_pipe, pipe);
        }
    }

    fn add_implicit_order(&mut self, first_pipe: Pipe, pipe: Pipe) {
        self.visible[Pipe::Scalar as usize] = u64::MAX;
        // The vendor's compiler orders vector instructions among themselves.
        if first_pipe == Pipe::Vector {
            self.visible[Pipe::Vector as usize] = u64::MAX;
        }
        if first_pipe != pipe {
            // A software routine hands over from the scalar unit with a flag of its own.
            let clock = self.clock_of(first_pipe);
            self.receive(pipe, clock);
        }
    }

    #[inline]
    pub fn current(&self) -> Stamp {
        self.current
    }

    /// The pipe on which the present instruction starts. What one instruction there is ordered after, later ones are too.
    #[inline]
    pub fn observer(&self) -> usize {
        self.observer as usize
    }

    /// Whether `earlier` is certain to have finished before the present instruction starts.
    #[inline]
    pub fn is_finished(&self, earlier: Stamp) -> bool {
        self.has_finished(earlier.pipe_index(), earlier)
    }

    /// The same, where its pipe is known.
    #[inline]
    pub fn has_finished(&self, pipe: usize, earlier: Stamp) -> bool {
        earlier.clock() <= self.visible[pipe]
    }

    /// Whether it is of the present instruction. A scalar one shares its stamp with earlier ones, which have finished.
    #[inline]
    pub fn is_running(&self, stamp: Stamp) -> bool {
        stamp == self.current && !self.is_finished(stamp)
    }

    /// Has the present instruction wait for `earlier`, if the vendor's compiler would. Says whether it then has finished.
    pub fn wait_automatically(&mut self, earlier: Stamp) -> bool {
        if self.assumes_auto_sync && self.observer == Pipe::Scalar {
            let mut clock = [0; 4];
            clock[earlier.pipe_index()] = earlier.clock();
            self.receive(Pipe::Scalar, clock);
            merge(&mut self.visible, clock);
        }
        self.is_finished(earlier)
    }

    /// Whether the present instruction, and every later one, is certain to come after `earlier`.
    pub fn all_follow(&self, earlier: Stamp) -> bool {
        let (own, scalar) = (earlier.pipe_index(), Pipe::Scalar as usize);
        self.is_finished(earlier)
            && (0..4).all(|pipe| earlier.clock() <= self.after[pipe][own] || (pipe, own) == (scalar, scalar))
    }

    /// What has finished once everything issued to `pipe` has.
    fn clock_of(&mut self, pipe: Pipe) -> Clock {
        let own = pipe as usize;
        let mut clock = self.after[own];
        clock[own] = self.issued[own];
        self.issued[own] += u64::from(pipe == Pipe::Scalar);
        clock
    }

    /// The scalar unit issues for every pipe, so what it waits for, they all do.
    fn receive(&mut self, pipe: Pipe, clock: Clock) {
        match pipe {
            Pipe::Scalar => self.after.iter_mut().for_each(|after| merge(after, clock)),
            _ => merge(&mut self.after[pipe as usize], clock),
        }
    }

    pub fn set_flag(&mut self, event: Event, id: u64, site: SiteId) -> Result {
        if id >= HARDWARE_IDS as u64 {
            return Err(fault(format!(
                "there is no {event} flag with id {id}; ids run from 0 to {}",
                HARDWARE_IDS - 1
            )));
        }
        if let Some(&(.., first)) = self.flags.iter().find(|flag| (flag.0, flag.1) == (event, id)) {
            let twice = fault(format!(
                "flag {event} {id} is set again before anything has waited for it, which can hang the core"
            ));
            return Err(twice.related("it was set here", first));
        }
        let clock = self.clock_of(event.from);
        self.flags.push((event, id, clock, site));
        Ok(())
    }

    pub fn wait_flag(&mut self, event: Event, id: u64) -> Result {
        let Some(position) = self.flags.iter().position(|flag| (flag.0, flag.1) == (event, id)) else {
            return Err(fault(format!(
                "flag {event} {id} is waited for, but nothing has set it, so the core would hang"
            )));
        };
        let (_, _, clock, _) = self.flags.swap_remove(position);
        self.receive(event.to, clock);
        Ok(())
    }

    /// Orders one pipe after its own earlier work, or every pipe after all.
    #[inline]
    pub fn barrier(&mut self, pipe: Option<Pipe>) {
        match pipe {
            Some(pipe) => self.after[pipe as usize][pipe as usize] = self.issued[pipe as usize],
            None => {
                self.after = [self.issued; 4];
                self.issued[Pipe::Scalar as usize] += 1;
            }
        }
    }

    pub fn check_flags_clear(&self) -> Result {
        self.flags.first().map_or(Ok(()), |&(event, id, _, site)| {
            Err(fault(format!("flag {event} {id} is still set when the kernel ends, which can break the next kernel"))
                .at(site))
        })
    }

    /// The report of a race of the present instruction, which `action` describes, on `place`.
    #[cold]
    pub fn report(&self, race: &Race, action: &str, place: &str) -> Box<Fault> {
        let (from, to) = (Pipe::ALL[race.earlier.pipe_index()], Pipe::ALL[self.current.pipe_index()]);
        let (doing, earlier) = if race.earlier_writes { ("writing", "write") } else { ("reading", "read") };
        let remedy =
            if from == to { format!("`PipeBarrier<PIPE_{to}>()`") } else { format!("a {} flag", Event { from, to }) };
        fault(format!("race: {action} {place} on pipe {to}, which pipe {from} may still be {doing}"))
            .related(format!("the earlier {earlier}"), race.earlier.site())
            .help(format!("{remedy} must come between them"))
    }
}
