//! Recent copies of evenly spaced rows. Row by row they would shatter the segments, so each waits here whole, until
//! something replaces it or it is behind every pipe.

use std::ops::Range;

use super::pipes::{Pipes, Race, Stamp};

/// Every access looks through them all.
const MAX_COPIES: usize = 8;

/// `count` rows of `len` bytes. Neither is 0, and the rows do not overlap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Strided {
    pub start: u64,
    pub len: u64,
    pub pitch: u64,
    pub count: u64,
}

impl Strided {
    /// From the start of the first row to the end of the last.
    pub fn hull(self) -> Range<u64> {
        self.start..self.start + (self.count - 1) * self.pitch + self.len
    }

    /// The first part of `bytes` that a row holds.
    fn first_shared(self, bytes: &Range<u64>) -> Option<Range<u64>> {
        let row = bytes.start.checked_sub(self.start + self.len).map_or(0, |past| past / self.pitch + 1);
        let start = self.start + row * self.pitch;
        (row < self.count && start < bytes.end).then(|| start.max(bytes.start)..bytes.end.min(start + self.len))
    }
}

struct Copy {
    rows: Strided,
    stamp: Stamp,
    writes: bool,
}

#[derive(Default)]
pub struct StridedCopies(Vec<Copy>);

impl StridedCopies {
    /// Checks an access by the present instruction. Says whether it is a row of a copy that is here already.
    #[inline]
    pub fn covers(&mut self, bytes: &Range<u64>, writes: bool, pipes: &Pipes) -> Result<bool, Race> {
        if self.0.is_empty() { Ok(false) } else { self.look_through(bytes, writes, pipes) }
    }

    fn look_through(&mut self, bytes: &Range<u64>, writes: bool, pipes: &Pipes) -> Result<bool, Race> {
        for copy in self.0.iter().rev() {
            if (copy.stamp, copy.writes) == (pipes.current(), writes) {
                return Ok(true);
            }
            if (writes || copy.writes)
                && !pipes.follows(copy.stamp)
                && let Some(bytes) = copy.rows.first_shared(bytes)
            {
                return Err(Race { bytes, earlier: copy.stamp, earlier_writes: copy.writes });
            }
        }
        if writes {
            self.0.retain(|copy| copy.rows.start < bytes.start || copy.rows.hull().end > bytes.end);
        }
        Ok(false)
    }

    /// Takes all the reads or all the writes of the present instruction, if there is room and no race is near. They must
    /// be clear of everything that is recorded elsewhere.
    pub fn offer(&mut self, rows: Strided, writes: bool, pipes: &Pipes) {
        let (stamp, hull) = (pipes.current(), rows.hull());
        let is_near = |copy: &Copy| copy.rows.start < hull.end && hull.start < copy.rows.hull().end;
        if self.0.iter().any(|copy| (writes || copy.writes) && !pipes.follows(copy.stamp) && is_near(copy)) {
            return;
        }
        let is_replaced = |copy: &Copy| copy.rows == rows && writes && copy.stamp != stamp;
        self.0.retain(|copy| !is_replaced(copy) && !pipes.all_follow(copy.stamp));
        if self.0.len() < MAX_COPIES {
            self.0.push(Copy { rows, stamp, writes });
        }
    }
}

#[cfg(test)]
mod tests {
    use asc_ir::{Event, Pipe};

    use super::super::{GlobalKind, Sanitizer};
    use super::*;

    /// Random copies and flags, of which one sanitizer is told row by row only.
    #[test]
    fn whole_copies_race_exactly_when_their_rows_do() {
        let (mut rng, mut races) = (fastrand::Rng::with_seed(5), 0);
        for turn in 0..4000 {
            let mut pair = [(); 2].map(|()| Sanitizer::new(0, false));
            for site in 0..40 {
                let (pipe, other) = (Pipe::ALL[rng.usize(..4)], Pipe::ALL[rng.usize(..4)]);
                let (len, writes, has_flag) = (rng.u64(1..4), rng.u8(..3) == 0, rng.u8(..3) > 0);
                let count = if pipe == Pipe::Scalar { 1 } else { rng.u64(1..4) };
                let rows = Strided { start: 3 * rng.u64(..20), len, pitch: len + rng.u64(..5), count };
                let [plain, whole] = std::array::from_fn(|which| {
                    let sanitizer = &mut pair[which];
                    let event = Event { from: other, to: pipe };
                    if has_flag {
                        assert!(sanitizer.pipes.set_flag(event, 0, 0).and(sanitizer.pipes.wait_flag(event, 0)).is_ok());
                    }
                    sanitizer.issue(pipe, pipe, site);
                    match (which == 1 && count > 1, turn % 2 == 0) {
                        (true, true) => sanitizer.expect_local(rows, writes),
                        (true, false) => sanitizer.expect_global(rows, writes),
                        _ => {}
                    }
                    let kind = if writes { GlobalKind::Write } else { GlobalKind::Read };
                    (0..count).map(|row| rows.start + row * rows.pitch).position(|start| match turn % 2 {
                        0 => sanitizer.access_local(start..start + len, writes).is_err(),
                        _ => sanitizer.access_global(start..start + len, kind).is_err(),
                    })
                });
                assert_eq!(plain, whole, "turn {turn}, access {site}");
                if plain.is_some() {
                    races += 1;
                    break;
                }
            }
        }
        assert!(races > 1000);
    }
}
