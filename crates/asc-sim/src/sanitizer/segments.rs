//! The last of some accesses to each byte of a memory, which is split only where they have started or ended.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::pipes::Stamp;

/// Memory is followed in pages of this size, so that an insertion moves few segments.
const PAGE_SHIFT: u32 = 18;

/// For each page, where its segments start, from 0 upwards, and their stamps. The last has no end.
#[derive(Default)]
pub struct Segments(FxHashMap<u64, Vec<(u64, Stamp)>>);

/// Each page that `bytes` reach, with their part of it.
fn by_page(bytes: Range<u64>) -> impl Iterator<Item = (u64, Range<u64>)> {
    (bytes.start >> PAGE_SHIFT..=(bytes.end - 1) >> PAGE_SHIFT)
        .map(move |page| (page, bytes.start.max(page << PAGE_SHIFT)..bytes.end.min((page + 1) << PAGE_SHIFT)))
}

impl Segments {
    pub fn record(&mut self, bytes: Range<u64>, stamp: Stamp) {
        for (page, Range { start, end }) in by_page(bytes) {
            let segments = self.0.entry(page).or_insert_with(|| vec![Default::default()]);
            let first = segments.partition_point(|segment| segment.0 < start);
            let past = first + segments[first..].iter().take_while(|segment| segment.0 <= end).count();
            let ends = [(start, stamp), (end, segments[past - 1].1)];
            if past - first == ends.len() {
                segments[first..past].copy_from_slice(&ends);
            } else {
                segments.splice(first..past, ends);
            }
        }
    }

    /// The first part of `bytes` whose stamp is wanted.
    pub fn find(&self, bytes: Range<u64>, is_wanted: impl Fn(Stamp) -> bool) -> Option<(Range<u64>, Stamp)> {
        by_page(bytes).find_map(|(page, part)| {
            let segments = self.0.get(&page)?;
            let first = segments.partition_point(|segment| segment.0 <= part.start) - 1;
            let mut touched = segments[first..].windows(2).take_while(|pair| pair[0].0 < part.end);
            let found = touched.find(|pair| is_wanted(pair[0].1))?;
            Some((found[0].0.max(part.start)..found[1].0.min(part.end), found[0].1))
        })
    }
}
