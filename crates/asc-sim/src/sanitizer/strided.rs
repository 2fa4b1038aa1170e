//! Evenly spaced rows of bytes, as one copy touches them.

use std::ops::Range;

/// `count` rows of `len` bytes. Neither is 0, and the rows do not overlap.
#[derive(Clone, Copy, Debug)]
pub struct Strided {
    pub start: u64,
    pub len: u64,
    pub pitch: u64,
    pub count: u64,
}

impl From<Range<u64>> for Strided {
    #[inline(always)]
    fn from(bytes: Range<u64>) -> Self {
        let len = bytes.end - bytes.start;
        Self { start: bytes.start, len, pitch: len, count: 1 }
    }
}

impl Strided {
    /// The bytes of rows that may overlap.
    #[inline(always)]
    pub fn covering(start: usize, len: usize, pitch: usize, count: usize) -> Self {
        let rows = Self { start: start as u64, len: len as u64, pitch: pitch as u64, count: count as u64 };
        if pitch > len && count > 1 { rows } else { Self { len: rows.reach(), pitch: rows.reach(), count: 1, ..rows } }
    }

    /// How far it is from the start of the first row to the end of the last.
    #[inline(always)]
    pub fn reach(self) -> u64 {
        (self.count - 1) * self.pitch + self.len
    }

    /// The rows, and what lies between them.
    #[inline(always)]
    pub fn hull(self) -> Range<u64> {
        self.start..self.start + self.reach()
    }

    #[inline(always)]
    pub fn stretches(self) -> impl Iterator<Item = Range<u64>> {
        (0..self.count).map(move |row| self.start + row * self.pitch).map(move |start| start..start + self.len)
    }

    /// These rows and `next`, if that is one row that goes on as they do.
    #[inline]
    pub fn followed_by(self, next: Self) -> Option<Self> {
        let end = self.hull().end;
        if next.count > 1 || next.start < end {
            None
        } else if self.count == 1 && next.start == end {
            Some((self.start..next.start + next.len).into())
        } else {
            let pitch = if self.count == 1 { next.start - self.start } else { self.pitch };
            (next.len == self.len && next.start == self.start + self.count * pitch).then_some(Self {
                pitch,
                count: self.count + 1,
                ..self
            })
        }
    }

    /// The first part of `bytes` that a row holds.
    pub fn first_shared(self, bytes: &Range<u64>) -> Option<Range<u64>> {
        let row = bytes.start.checked_sub(self.start + self.len).map_or(0, |past| past / self.pitch + 1);
        let start = self.start + row * self.pitch;
        (row < self.count && start < bytes.end).then(|| start.max(bytes.start)..bytes.end.min(start + self.len))
    }
}
