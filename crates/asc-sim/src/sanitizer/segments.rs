//! The last accesses to each byte of a memory, which is split only where accesses have started or ended.

use std::ops::Range;

use asc_ir::Pipe;

use super::pipes::{Pipes, Race, Stamp};

const MAX_SCALAR_READS: usize = 256;

#[derive(Clone, Copy, Default, PartialEq)]
struct LastAccesses {
    write: Stamp,
    /// By pipe, since that write.
    reads: [Stamp; 4],
}

pub struct Segments {
    /// Where each segment starts, from 0 upwards. The last has no end.
    starts: Vec<u64>,
    accesses: Vec<LastAccesses>,
    /// Recent reads by the scalar unit, oldest first. A search would shatter the segments, so they wait here, and most
    /// are soon behind every pipe.
    scalar_reads: Vec<(Range<u64>, Stamp)>,
}

impl Default for Segments {
    fn default() -> Self {
        Self { starts: vec![0], accesses: vec![LastAccesses::default()], scalar_reads: Vec::new() }
    }
}

impl Segments {
    /// Makes the segment at `index`, which contains `address`, end there. Gives the one that starts there.
    #[inline]
    fn split(&mut self, index: usize, address: u64) -> usize {
        if self.starts[index] == address {
            return index;
        }
        self.starts.insert(index + 1, address);
        self.accesses.insert(index + 1, self.accesses[index]);
        index + 1
    }

    #[inline]
    fn containing(&self, address: u64) -> usize {
        self.starts.partition_point(|&start| start <= address) - 1
    }

    /// The segments that make up exactly these bytes.
    #[inline]
    fn isolate(&mut self, bytes: &Range<u64>) -> Range<usize> {
        let first = self.split(self.containing(bytes.start), bytes.start);
        let within = self.starts[first + 1..].iter().take_while(|&&start| start <= bytes.end).count();
        first..self.split(first + within, bytes.end)
    }

    /// Whether the present instruction could access any of these bytes without a race.
    pub fn is_clear(&self, bytes: &Range<u64>, writes: bool, pipes: &Pipes) -> bool {
        let follows = |stamp: &Stamp| pipes.follows(*stamp);
        let is_apart = |read: &Range<u64>| read.end <= bytes.start || bytes.end <= read.start;
        self.touched(bytes).all(|last| follows(&last.write) && (!writes || last.reads.iter().all(follows)))
            && (!writes
                || self.scalar_reads.iter().rev().take_while(|read| !follows(&read.1)).all(|read| is_apart(&read.0)))
    }

    #[inline]
    fn touched(&self, bytes: &Range<u64>) -> impl Iterator<Item = &LastAccesses> {
        let (first, end) = (self.containing(bytes.start), bytes.end);
        let segments = self.starts[first..].iter().zip(&self.accesses[first..]);
        segments.take_while(move |(start, _)| **start < end).map(|(_, last)| last)
    }

    fn scalar_read(&mut self, bytes: Range<u64>, pipes: &Pipes) -> Result<(), Race> {
        let unordered = self.touched(&bytes).map(|last| last.write).find(|&write| !pipes.follows(write));
        if let Some(earlier) = unordered {
            return Err(Race { bytes, earlier, earlier_writes: true });
        }
        match self.scalar_reads.last_mut() {
            Some((last, stamp)) if *stamp == pipes.current() && last.end == bytes.start => last.end = bytes.end,
            _ => self.scalar_reads.push((bytes, pipes.current())),
        }
        if self.scalar_reads.len() >= MAX_SCALAR_READS {
            self.scalar_reads.retain(|&(_, read)| !pipes.all_follow(read));
            let surplus = self.scalar_reads.len().saturating_sub(3 * MAX_SCALAR_READS / 4);
            for (bytes, read) in self.scalar_reads.drain(..surplus).collect::<Vec<_>>() {
                let segments = self.isolate(&bytes);
                self.accesses[segments].iter_mut().for_each(|last| last.reads[Pipe::Scalar as usize] = read);
            }
        }
        Ok(())
    }

    /// Records an access by the present instruction, unless it races with an earlier one.
    #[inline]
    pub fn access(&mut self, bytes: Range<u64>, writes: bool, pipes: &Pipes) -> Result<(), Race> {
        let now = pipes.current();
        if writes {
            for (read, earlier) in self.scalar_reads.iter().rev().take_while(|(_, read)| !pipes.follows(*read)) {
                let shared = read.start.max(bytes.start)..read.end.min(bytes.end);
                if !shared.is_empty() {
                    return Err(Race { bytes: shared, earlier: *earlier, earlier_writes: false });
                }
            }
        } else if now.pipe_index() == Pipe::Scalar as usize {
            return self.scalar_read(bytes, pipes);
        }
        let Range { start: first, end } = self.isolate(&bytes);
        for (index, last) in (first..).zip(&mut self.accesses[first..end]) {
            let race = |earlier, earlier_writes| {
                Err(Race { bytes: self.starts[index]..self.starts[index + 1], earlier, earlier_writes })
            };
            if !pipes.follows(last.write) {
                return race(last.write, true);
            }
            if !writes {
                last.reads[now.pipe_index()] = now;
            } else if let Some(&read) = last.reads.iter().find(|&&read| !pipes.follows(read)) {
                return race(read, false);
            }
        }
        let mut merged = first..first;
        if writes {
            self.accesses[first] = LastAccesses { write: now, reads: Default::default() };
            merged = first + 1..end;
        }
        // Rows of one copy, and scalar accesses to neighbouring elements, would otherwise pile up segments.
        if first > 0 && self.accesses[first - 1] == self.accesses[first] {
            merged = first..merged.end.max(first + 1);
        }
        if !merged.is_empty() {
            self.starts.drain(merged.clone());
            self.accesses.drain(merged);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use asc_ir::Event;

    use super::*;

    #[test]
    fn a_write_races_with_a_scalar_read_however_many_came_after() {
        for (reads, has_flag) in [1, 3 * MAX_SCALAR_READS as u64].into_iter().flat_map(|n| [(n, false), (n, true)]) {
            let (mut segments, mut pipes) = (Segments::default(), Pipes::new(false));
            for read in 0..reads {
                pipes.issue(Pipe::Scalar, Pipe::Scalar, 1);
                assert!(segments.access(8 * read..8 * read + 4, false, &pipes).is_ok());
            }
            if has_flag {
                let event = Event { from: Pipe::Scalar, to: Pipe::Vector };
                assert!(pipes.set_flag(event, 0, 2).is_ok() && pipes.wait_flag(event, 0).is_ok());
            }
            pipes.issue(Pipe::Vector, Pipe::Vector, 3);
            assert!(segments.access(4..8, true, &pipes).is_ok());
            let raced = segments.access(0..4, true, &pipes).err().map(|race| race.earlier.site());
            assert_eq!(raced, (!has_flag).then_some(1));
        }
    }
}
