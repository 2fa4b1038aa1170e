//! What one core has done to one memory, for finding races between its pipes.
//!
//! Each pipe's reads, and its writes, are logged in order. An access can race only with the end of a log, which is short
//! where a kernel synchronises often. What grows long is settled into [`Segments`].

use std::ops::Range;

use super::pipes::{Pipes, Race, Stamp};
use super::segments::Segments;
use super::strided::Strided;

/// The most accesses that wait in a log.
const MOST_RECENT: usize = 256;
/// Looking through this many costs about as much as settling one.
const LOOKS_TO_SETTLE: usize = 16;

/// A bit for each 4 KiB that some bytes reach, going round and round.
#[inline(always)]
fn summary(bytes: &Range<u64>) -> u64 {
    let (first, last) = (bytes.start >> 12, (bytes.end - 1) >> 12);
    (u64::MAX >> (63 - (last - first).min(63))).rotate_left(first as u32)
}

struct Access {
    rows: Strided,
    summary: u64,
    stamp: Stamp,
}

#[derive(Default)]
struct Log {
    newest: Stamp,
    /// For each pipe, the summary of at least what it is not ordered after.
    pending: [u64; 4],
    recent: Vec<Access>,
    /// How many accesses have been looked at since the last were settled.
    looks: usize,
    settled: Segments,
    /// Those that count as settled, but are not yet in the segments.
    settling: Vec<Access>,
    settled_summary: u64,
    newest_settled: Stamp,
}

impl Log {
    #[inline(always)]
    fn add(&mut self, access: Access, pipes: &Pipes) {
        self.pending = self.pending.map(|pending| pending | access.summary);
        // The repeats of one instruction, and a scalar loop, mostly go through memory at an even pace.
        if self.newest == access.stamp
            && let Some(last) = self.recent.last_mut()
            && let Some(rows) = last.rows.followed_by(access.rows)
        {
            (last.rows, last.summary) = (rows, last.summary | access.summary);
            return;
        }
        if self.recent.len() == MOST_RECENT {
            self.shorten(MOST_RECENT / 2, pipes);
        }
        self.newest = access.stamp;
        self.recent.push(access);
    }

    /// Forgets what nothing can race with any more, and settles all but the `most` newest of the rest.
    #[cold]
    fn shorten(&mut self, most: usize, pipes: &Pipes) {
        let forgotten = self.recent.partition_point(|access| pipes.all_follow(access.stamp));
        if forgotten > 0 {
            (self.settled, self.settling, self.settled_summary, self.newest_settled) = Default::default();
        }
        for access in self.recent.drain(..forgotten.max(self.recent.len().saturating_sub(most))).skip(forgotten) {
            (self.settled_summary, self.newest_settled) = (self.settled_summary | access.summary, access.stamp);
            self.settling.push(access);
        }
        self.looks = 0;
        self.finish_settling(pipes);
    }

    /// The present instruction's own accesses must wait, or they would hide earlier ones from the rest of it.
    #[cold]
    fn finish_settling(&mut self, pipes: &Pipes) {
        let earlier = self.settling.partition_point(|access| !pipes.is_running(access.stamp));
        for access in self.settling.drain(..earlier) {
            access.rows.stretches().for_each(|bytes| self.settled.record(bytes, access.stamp));
        }
    }

    #[inline(never)]
    fn find_race(&mut self, rows: Strided, summary: u64, pipes: &mut Pipes) -> Option<(Range<u64>, Stamp)> {
        loop {
            let (bytes, earlier) = self.find_unordered(rows, summary, pipes)?;
            if !pipes.wait_automatically(earlier) {
                return Some((bytes, earlier));
            }
        }
    }

    /// Some part of `rows` with an access that the present instruction is not ordered after.
    fn find_unordered(&mut self, rows: Strided, summary: u64, pipes: &Pipes) -> Option<(Range<u64>, Stamp)> {
        if self.looks > LOOKS_TO_SETTLE * (self.recent.len() + LOOKS_TO_SETTLE) && self.recent.len() > LOOKS_TO_SETTLE {
            self.shorten(0, pipes);
        }
        let (hull, mut pending) = (rows.hull(), 0);
        for access in self.recent.iter().rev().take_while(|access| !pipes.is_finished(access.stamp)) {
            (pending, self.looks) = (pending | access.summary, self.looks + 1);
            if access.rows.start < hull.end
                && hull.start < access.rows.hull().end
                && !pipes.is_running(access.stamp)
                && let Some(bytes) = rows.stretches().find_map(|bytes| access.rows.first_shared(&bytes))
            {
                return Some((bytes, access.stamp));
            }
        }
        let settled = if pipes.is_finished(self.newest_settled) { 0 } else { self.settled_summary };
        self.pending[pipes.observer()] = pending | settled;
        if settled & summary == 0 {
            return None;
        }
        self.finish_settling(pipes);
        self.settled.find(hull, |stamp| !pipes.is_finished(stamp))?;
        rows.stretches().find_map(|bytes| self.settled.find(bytes, |stamp| !pipes.is_finished(stamp)))
    }
}

/// The logs of writes and of reads, by pipe.
#[derive(Default)]
pub struct Accesses([[Log; 4]; 2]);

impl Accesses {
    pub fn clear(&mut self) {
        for log in self.0.as_flattened_mut() {
            log.recent.clear();
            *log = Log { recent: std::mem::take(&mut log.recent), ..Log::default() };
        }
    }

    /// Records an access by the present instruction, unless it races with an earlier one.
    #[inline(always)]
    pub fn access(&mut self, rows: Strided, writes: bool, pipes: &mut Pipes) -> Result<(), Race> {
        let (summary, stamp) = (summary(&rows.hull()), pipes.current());
        for (logs, earlier_writes) in self.0.iter_mut().zip([true, false]).take(1 + usize::from(writes)) {
            for (pipe, log) in logs.iter_mut().enumerate() {
                if (log.pending[pipes.observer()] & summary != 0) & !pipes.has_finished(pipe, log.newest)
                    && let Some((bytes, earlier)) = log.find_race(rows, summary, pipes)
                {
                    return Err(Race { bytes, earlier, earlier_writes });
                }
            }
        }
        self.0[usize::from(!writes)][stamp.pipe_index()].add(Access { rows, summary, stamp }, pipes);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use asc_ir::{Event, Pipe};

    use super::*;

    /// Against a list of every byte that was ever touched. Accesses that race are not recorded, so logs do grow long.
    #[test]
    fn an_access_races_exactly_when_some_byte_of_it_does() {
        let (mut rng, mut outcomes, mut settled) = (fastrand::Rng::with_seed(5), [0; 2], 0);
        for _ in 0..60 {
            let (mut accesses, mut pipes) = (Accesses::default(), Pipes::new(rng.u8(..4) == 0));
            let (flag_odds, write_odds, unit) = (1 << rng.u32(..11), 2 << rng.u32(..6), 1 << rng.u32(..14));
            let mut touched = vec![Vec::<(Stamp, bool)>::new(); 450];
            for site in 0..3000 {
                let [pipe, from, to] = [(); 3].map(|()| Pipe::ALL[rng.usize(..4)]);
                if rng.u32(..flag_odds) == 0 {
                    let event = Event { from, to };
                    assert!(pipes.set_flag(event, 0, 0).and(pipes.wait_flag(event, 0)).is_ok());
                }
                pipes.issue(if pipe == Pipe::Vector && rng.u8(..8) == 0 { Pipe::Scalar } else { pipe }, pipe, site);
                let (mut start, len, stride) = (rng.u64(..400), rng.u64(1..4), rng.u64(..6));
                for _ in 0..rng.u8(1..5) {
                    start += if rng.u8(..4) == 0 { rng.u64(..6) } else { stride };
                    let (count, pitch, writes) =
                        (1 + rng.u64(..3) * rng.u64(..2), len + rng.u64(1..5), rng.u8(..write_odds) == 0);
                    let cells = || (0..count * len).map(|cell| (start + cell / len * pitch + cell % len) as usize);
                    let rows = Strided { start: start * unit, len: len * unit, pitch: pitch * unit, count };
                    let race = accesses.access(rows, writes, &mut pipes).err();
                    let is_unordered = |stamp| !pipes.is_finished(stamp) && stamp != pipes.current();
                    let races = |cell: usize| {
                        touched[cell].iter().any(|&(stamp, wrote)| (writes || wrote) && is_unordered(stamp))
                    };
                    assert_eq!(race.is_some(), cells().any(races), "{rows:?}");
                    outcomes[usize::from(race.is_some())] += 1;
                    if let Some(Race { bytes, earlier, earlier_writes }) = race {
                        let cell = (bytes.start / unit) as usize;
                        assert!(cells().any(|ours| ours == cell) && touched[cell].contains(&(earlier, earlier_writes)));
                    } else {
                        cells().for_each(|cell| touched[cell].push((pipes.current(), writes)));
                    }
                }
            }
            settled += accesses.0.as_flattened().iter().filter(|log| log.settled_summary != 0).count();
        }
        assert!(outcomes.iter().all(|&count| count > 10_000) && settled > 100, "{outcomes:?} {settled}");
    }

    #[test]
    fn an_instruction_in_place_does_not_hide_an_earlier_read() {
        for between in 0..600 {
            let (mut accesses, mut pipes) = (Accesses::default(), Pipes::new(false));
            let mut issue = |block: u64, kinds: &[bool]| {
                pipes.issue(Pipe::Vector, Pipe::Vector, 0);
                kinds
                    .iter()
                    .all(|&writes| accesses.access((32 * block..32 * block + 32).into(), writes, &mut pipes).is_ok())
            };
            assert!(issue(0, &[false]) && (1..=between).all(|block| issue(block, &[false, true])));
            assert!(!issue(0, &[false, true]), "{between}");
        }
    }
}
