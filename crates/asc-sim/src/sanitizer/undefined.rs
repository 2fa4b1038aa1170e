//! Which bits of the Unified Buffer hold nothing that the kernel put there.
//!
//! Computing on such bits is no fault, since padding lanes are often computed and then dropped. The results are
//! undefined in turn, and it is a fault when one decides something or reaches an output.

use std::ops::Range;

use smallvec::SmallVec;

use super::Strided;
use crate::fault::SiteId;
use crate::memory::UB_WORDS;

/// Undefined bits, and where they became so, unless they have been from the start.
#[derive(Clone, Copy, Debug)]
pub struct Gap {
    pub start: u32,
    pub end: u32,
    pub origin: Option<SiteId>,
}

impl Gap {
    /// The lanes that it touches, in an operand at bit `base` whose lanes have `lane_bits` bits, a power of two.
    #[inline]
    pub fn lanes(self, base: usize, lane_bits: usize) -> Range<usize> {
        let shift = lane_bits.trailing_zeros();
        (self.start as usize - base) >> shift..(self.end as usize - base + lane_bits - 1) >> shift
    }

    pub fn bytes(self) -> Range<u64> {
        (self.start / 8).into()..self.end.div_ceil(8).into()
    }
}

/// Gaps in order, none of them overlapping or empty.
pub struct Undefined(Vec<Gap>);

impl Undefined {
    pub fn everything() -> Self {
        Self(vec![Gap { start: 0, end: 64 * UB_WORDS as u32, origin: None }])
    }

    /// The gaps within `bits`, cut to fit.
    #[inline]
    pub fn within(&self, bits: Range<usize>) -> impl Iterator<Item = Gap> {
        let (start, end) = (bits.start as u32, bits.end as u32);
        let later = self.0[self.0.partition_point(|gap| gap.end <= start)..].iter();
        later.take_while(move |gap| gap.start.max(start) < end).map(move |gap| Gap {
            start: gap.start.max(start),
            end: gap.end.min(end),
            ..*gap
        })
    }

    #[inline]
    pub fn first_in_bytes(&self, address: usize, len: usize) -> Option<Gap> {
        self.within(8 * address..8 * (address + len)).next()
    }

    #[inline]
    pub fn define(&mut self, bits: Range<usize>) {
        self.replace(bits, None);
    }

    #[inline]
    pub fn mark(&mut self, bits: Range<usize>, origin: SiteId) {
        self.replace(bits, Some(Some(origin)));
    }

    pub fn inherit(&mut self, bits: Range<usize>, from: Gap) {
        self.replace(bits, Some(from.origin));
    }

    /// [`Self::define`] or, with an origin, [`Self::mark`] for each row, in one pass.
    pub fn replace_rows(&mut self, rows: Strided, origin: Option<SiteId>) {
        let bits = |bytes: Range<u64>| 8 * bytes.start as usize..8 * bytes.end as usize;
        if rows.count == 1 {
            return self.replace(bits(rows.hull()), origin.map(Some));
        }
        let mut earlier: SmallVec<[Gap; 8]> = self.within(bits(rows.hull())).collect();
        if earlier.is_empty() && origin.is_none() {
            return;
        }
        let (mut gaps, mut next) = (Vec::with_capacity(rows.count as usize + earlier.len()), 0);
        for row in rows.stretches() {
            let (start, end) = (8 * row.start as u32, 8 * row.end as u32);
            while let Some(gap) = earlier.get_mut(next).filter(|gap| gap.start < end) {
                gaps.extend((gap.start < start).then(|| Gap { end: gap.end.min(start), ..*gap }));
                gap.start = end;
                next += usize::from(gap.end <= end);
            }
            gaps.extend(origin.map(|_| Gap { start, end, origin }));
        }
        self.define(bits(rows.hull()));
        let first = self.0.partition_point(|gap| u64::from(gap.end) <= 8 * rows.start);
        self.0.splice(first..first, gaps);
    }

    /// Makes `bits` defined, or else one gap with the given origin.
    #[inline]
    fn replace(&mut self, bits: Range<usize>, origin: Option<Option<SiteId>>) {
        let (start, end) = (bits.start as u32, bits.end as u32);
        if start >= end {
            return;
        }
        let first = self.0.partition_point(|gap| gap.end <= start);
        let overlapped = first..first + self.0[first..].iter().take_while(|gap| gap.start < end).count();
        if overlapped.is_empty() && origin.is_none() {
            return;
        }
        let (head, tail) = (self.0[overlapped.clone()].first(), self.0[overlapped.clone()].last());
        let (mut parts, mut count) = ([Gap { start, end, origin: None }; 3], 0);
        let mut keep = |part: Option<Gap>| {
            if let Some(part) = part {
                parts[count] = part;
                count += 1;
            }
        };
        keep(head.filter(|gap| gap.start < start).map(|gap| Gap { end: start, ..*gap }));
        keep(origin.map(|origin| Gap { start, end, origin }));
        keep(tail.filter(|gap| gap.end > end).map(|gap| Gap { start: end, ..*gap }));
        let parts = &parts[..count];
        let shared = parts.len().min(overlapped.len());
        self.0[first..first + shared].copy_from_slice(&parts[..shared]);
        if shared < overlapped.len() {
            self.0.drain(first + shared..overlapped.end);
        }
        parts[shared..].iter().rev().for_each(|&part| self.0.insert(first + shared, part));
    }

    /// `count` lanes at bit `dst` are computed from the same lanes of each source. An operand is its first bit and
    /// the bits in a lane.
    #[inline]
    pub fn carry(&mut self, (dst, dst_bits): (usize, usize), sources: &[(usize, usize)], count: usize) {
        let mut inherited = SmallVec::<[(Range<usize>, Gap); 4]>::new();
        for &(source, bits) in sources {
            for gap in self.within(source..source + count * bits) {
                inherited.push((gap.lanes(source, bits), gap));
            }
        }
        self.define(dst..dst + count * dst_bits);
        for (lanes, gap) in inherited {
            self.inherit(dst + lanes.start * dst_bits..dst + lanes.end * dst_bits, gap);
        }
    }

    /// Consecutive elements of `size` bytes at `dst` are each made from the aligned element that `sources` gives in turn.
    /// For instructions that move elements about, once it is known that some source has a gap.
    pub fn carry_each(&mut self, dst: usize, size: usize, sources: impl Iterator<Item = Range<usize>>) {
        let touched = self.touched_bytes();
        let is_undefined =
            |source: &Range<usize>| touched[source.start / 64] >> (source.start % 64) & ((1 << source.len()) - 1) != 0;
        // The first gap of each run of elements that are alike, and where the run ends.
        let (mut runs, mut end) = (Vec::<(Option<Gap>, usize)>::new(), 8 * dst);
        for source in sources {
            end += 8 * size;
            match runs.last_mut() {
                Some(run) if run.0.is_some() == is_undefined(&source) => run.1 = end,
                _ => runs.push((self.first_in_bytes(source.start, source.len()), end)),
            }
        }
        runs.into_iter().fold(8 * dst, |start, (gap, end)| {
            self.replace(start..end, gap.map(|gap| gap.origin));
            end
        });
    }

    /// A bit for each byte that a gap touches.
    fn touched_bytes(&self) -> Vec<u64> {
        let mut words = vec![0; UB_WORDS / 8];
        for Range { start, end } in self.0.iter().map(|gap| gap.bytes()) {
            let (first, last) = (start as usize / 64, (end as usize - 1) / 64);
            let (head, tail) = (u64::MAX << (start % 64), u64::MAX >> (63 - (end - 1) % 64));
            if first == last {
                words[first] |= head & tail;
            } else {
                words[first + 1..last].fill(u64::MAX);
                (words[first], words[last]) = (words[first] | head, words[last] | tail);
            }
        }
        words
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moved_element_is_undefined_if_any_bit_of_its_source_is() {
        let mut rng = fastrand::Rng::with_seed(3);
        for size in [2, 4].repeat(100) {
            let mut undefined = Undefined::everything();
            undefined.define(0..8000);
            for start in [(); 6].map(|()| rng.usize(..8000)) {
                let longest = 2 << rng.u32(..11);
                undefined.mark(start..start + rng.usize(1..longest), 1);
            }
            let sources = [(); 200].map(|()| rng.usize(..1000 / size) * size);
            let expected = sources.map(|source| undefined.first_in_bytes(source, size).is_some());
            undefined.carry_each(4096, size, sources.into_iter().map(|source| source..source + size));
            assert_eq!(
                std::array::from_fn(|lane| undefined.first_in_bytes(4096 + lane * size, size).is_some()),
                expected
            );
        }
    }

    #[test]
    fn rows_are_replaced_as_they_would_be_bit_by_bit() {
        let (mut rng, mut undefined, mut bits) =
            (fastrand::Rng::with_seed(2), Undefined::everything(), [Some(None); 1024]);
        for site in 0..3000 {
            let rows = Strided::covering(rng.usize(..60), rng.usize(1..6), rng.usize(..10), rng.usize(1..7));
            let origin = rng.bool().then_some(site);
            undefined.replace_rows(rows, origin);
            rows.stretches().for_each(|row| bits[8 * row.start as usize..8 * row.end as usize].fill(origin.map(Some)));
            let odd = rng.usize(..1000);
            undefined.mark(odd..odd + 11, site);
            bits[odd..odd + 11].fill(Some(Some(site)));
            let found: [_; 1024] =
                std::array::from_fn(|bit| undefined.within(bit..bit + 1).next().map(|gap| gap.origin));
            assert_eq!(found, bits, "{rows:?}");
        }
    }
}
