//! The sort unit.
//!
//! Records are turned into keys that order as the unit orders them, ties included, and the keys go through [`networks`].
//! Most records are [`whole`] keys themselves. Any others are [`tagged`] with their places, and fetched by those at the end.

mod networks;
mod tagged;
#[cfg(test)]
mod tests;
mod whole;

use fearless_simd::{Level, dispatch};

use self::networks::{MARGIN, Run};
pub use self::tagged::last_sources;
use crate::memory::UB_WORDS;

/// What the vendor leaves open about the order of scores.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Ordering {
    pub flushes_subnormals: bool,
    /// Whether +0 comes before -0 (1), after it (-1), or ties with it (0).
    pub zeros: i32,
    /// Likewise for NaNs with a larger and a smaller payload.
    pub nans: i32,
}

#[derive(Clone, Copy)]
pub struct SortUnit {
    pub level: Level,
    pub score_bytes: usize,
    pub ordering: Ordering,
}

#[derive(Clone, Copy, Default)]
pub struct Queue {
    pub address: usize,
    pub len: usize,
}

pub struct Merge<'a> {
    pub dst: usize,
    pub queues: &'a [Queue],
    pub later_queue_wins: bool,
    /// Set if it suspends: how many records before a queue runs out it stops.
    pub stops_early: Option<usize>,
    /// Whether [`last_sources`] will be asked.
    pub notes_sources: bool,
}

impl SortUnit {
    fn takes_whole_keys(self) -> bool {
        self.score_bytes == 4 && self.ordering == Ordering::default()
    }

    pub fn sort_groups(self, ub: &mut [u8], dst: usize, scores: usize, payloads: usize, groups: usize) {
        let words = bytemuck::cast_slice_mut(ub);
        let is_done = self.takes_whole_keys()
            && dispatch!(self.level, simd => whole::sort_groups(simd, words, dst / 4, scores / 4, payloads / 4, groups));
        if !is_done {
            self.rank_groups(ub, dst, scores, payloads, groups);
        }
    }

    /// Gives how many records each queue gave, or else a queue and a record in it that the next one beats.
    pub fn merge(
        self,
        ub: &mut [u64; UB_WORDS],
        scratch: &mut Vec<u64>,
        merge: &Merge<'_>,
    ) -> Result<[usize; 4], (usize, usize)> {
        let total: usize = merge.queues.iter().map(|queue| queue.len).sum();
        let room = (total + 12 * MARGIN).next_multiple_of(MARGIN);
        scratch.resize(scratch.len().max(2 * room + 8), 0);
        let (front, back) = bytemuck::cast_slice_mut(aligned(scratch)).split_at_mut(room);
        // The result must end up in front, after one level for two queues, and after two for more.
        let (packed, halves) = if merge.queues.len() == 2 { (back, front) } else { (front, back) };
        let mut runs = laid_out(std::array::from_fn(|index| merge.queues.get(index).map_or(0, |queue| queue.len)));
        let may_be_whole =
            self.takes_whole_keys() && merge.stops_early.is_none() && !merge.notes_sources && total >= MARGIN;
        dispatch!(self.level, simd => {
            let mut floor = may_be_whole.then_some(0);
            for (queue, run) in merge.queues.iter().zip(runs) {
                if let (Some(least), 1..) = (floor, run.len) {
                    floor = whole::pack(simd, &ub[queue.address / 8..], run.len, least, &mut packed[run.start..]);
                }
            }
            let are_whole = floor.is_some();
            if !are_whole {
                self.tag_queues(ub, merge, &mut runs, bytemuck::cast_slice_mut(packed))?;
            }
            let [a, b, c, d] = runs;
            let len = a.len + b.len + c.len + d.len;
            let (merged, sources, pair) = if merge.queues.len() == 2 {
                (halves, packed, [a, b])
            } else {
                let joined = laid_out([a.len + b.len, c.len + d.len]);
                for (&pair, run) in runs.as_chunks().0.iter().zip(joined) {
                    if pair[1].len == 0 {
                        halves[run.start..][..run.len].copy_from_slice(&packed[pair[0].start..][..run.len]);
                    } else {
                        networks::merge(simd, packed, pair, &mut halves[run.start..], #[inline(always)] |keys| keys);
                    }
                }
                (packed, halves, joined)
            };
            if are_whole {
                let out = bytemuck::cast_slice_mut(&mut ub[merge.dst / 8..][..len]);
                networks::merge(simd, sources, pair, out, #[inline(always)] |keys| whole::records_of(simd, keys));
            } else {
                networks::merge(simd, sources, pair, merged, #[inline(always)] |keys| keys);
                tagged::fetch_records(ub, merge.dst / 8, bytemuck::cast_slice(&merged[..len]));
            }
            Ok(runs.map(|run| run.len))
        })
    }
}

/// From the first cache line that starts in it.
fn aligned(scratch: &mut [u64]) -> &mut [u64] {
    let skipped = scratch.as_ptr().align_offset(64);
    &mut scratch[skipped..]
}

/// Runs of these lengths, each on a cache line and with its margins.
#[inline(always)]
fn laid_out<const N: usize>(lens: [usize; N]) -> [Run; N] {
    let mut end = 0;
    lens.map(|len| {
        let start = end + MARGIN;
        end = start + len.next_multiple_of(8) + MARGIN;
        Run { start, len }
    })
}
