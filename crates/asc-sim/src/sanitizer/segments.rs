//! The last accesses to each byte of a memory, which is split only where accesses have started or ended.

use std::ops::Range;

use super::pipes::{Pipes, Race, Stamp};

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
}

impl Default for Segments {
    fn default() -> Self {
        Self { starts: vec![0], accesses: vec![LastAccesses::default()] }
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

    /// Records an access by the present instruction, unless it races with an earlier one.
    #[inline]
    pub fn access(&mut self, bytes: Range<u64>, writes: bool, pipes: &Pipes) -> Result<(), Race> {
        let first = self.split(self.starts.partition_point(|&start| start <= bytes.start) - 1, bytes.start);
        let within = self.starts[first + 1..].iter().take_while(|&&start| start <= bytes.end).count();
        let end = self.split(first + within, bytes.end);
        let now = pipes.current();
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
