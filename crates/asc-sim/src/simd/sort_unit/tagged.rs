//! Keys for any records: a score's rank among all scores, tagged with the record's place.
//!
//! `Sort32` ranks each score by counting those that beat it, which is stable by construction. For `MrgSort` a key holds
//! the score, the queue and the address, so that all are different and ties fall as they should.

use std::hint::black_box;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, i32x8, u64x4};

use super::networks::Run;
use super::{Merge, Ordering, Queue, SortUnit, aligned};
use crate::memory::UB_WORDS;
use crate::simd::load;

/// A key ends with its record's address in words, inverted so that earlier records are greater.
const ADDRESS_BITS: u32 = UB_WORDS.trailing_zeros();
const ADDRESS_MASK: u64 = UB_WORDS as u64 - 1;
const SCORE_SHIFT: u32 = ADDRESS_BITS + 2;
const NORMAL: u64 = 1 << 62;
/// Below every key.
const SENTINEL: u64 = 1 << 61;

impl SortUnit {
    /// How far a score's bits must move to fill 32, and its infinity there.
    #[inline(always)]
    fn format(self) -> (u32, i32) {
        if self.score_bytes == 2 { (16, 0x7C00_0000) } else { (0, 0x7F80_0000) }
    }

    /// A number that orders as the score with these bits does. It is above `i32::MIN`.
    pub fn key(self, score: u32) -> i32 {
        let ((shift, infinity), Ordering { flushes_subnormals, zeros, nans }) = (self.format(), self.ordering);
        let bits = (score << shift) as i32;
        let least_normal = 1 << infinity.trailing_zeros();
        let magnitude = if flushes_subnormals && bits & i32::MAX < least_normal { 0 } else { bits & i32::MAX };
        let sign = if bits < 0 { -1 } else { 1 };
        match magnitude {
            0 => sign * zeros,
            _ if magnitude > infinity => infinity + (1 << 22) + nans * ((magnitude - infinity) % (1 << 21)),
            _ => sign * (magnitude + 1),
        }
    }

    /// [`Self::key`], give or take one, for eight scores under the default ordering.
    #[inline(always)]
    fn keys<S: Simd>(self, scores: i32x8<S>) -> i32x8<S> {
        let (shift, infinity) = self.format();
        let bits = scores << shift;
        let magnitude = (bits & i32::MAX).min(infinity + 1);
        // NaN is the greatest whatever its sign.
        let negative = (bits & (magnitude - (infinity + 1))) >> 31;
        (magnitude ^ negative) - negative
    }

    pub(super) fn rank_groups(self, ub: &mut [u8], dst: usize, scores: usize, payloads: usize, groups: usize) {
        dispatch!(self.level, simd => {
            let (mut keys, mut places, mut unsorted) = ([0; 32], [0; 32], [0; 64]);
            for group in 0..groups {
                let scores: [i32; 32] = match self.score_bytes {
                    2 => load::<[u16; 32]>(ub, scores + 64 * group).map(i32::from),
                    _ => load(ub, scores + 128 * group),
                };
                let payloads: [i32; 32] = load(ub, payloads + 128 * group);
                for vector in 0..4 {
                    let eight = i32x8::from_slice(simd, &scores[8 * vector..][..8]);
                    self.keys(eight).store_slice(&mut keys[8 * vector..][..8]);
                    let (first, second) = eight.interleave(i32x8::from_slice(simd, &payloads[8 * vector..][..8]));
                    first.store_slice(&mut unsorted[16 * vector..][..8]);
                    second.store_slice(&mut unsorted[16 * vector + 8..][..8]);
                }
                if self.ordering != Ordering::default() {
                    keys = scores.map(|score| self.key(score as u32));
                }
                // Lanes are to be read from memory, which is a load; from a register it would take a shuffle.
                rank(simd, black_box(&keys), &mut places);
                let records: &mut [[u8; 8]; 32] = bytemuck::from_bytes_mut(&mut ub[dst + 256 * group..][..256]);
                for (&place, record) in black_box(&places).iter().zip(black_box(&unsorted).as_chunks::<2>().0) {
                    records[place as usize & 31] = bytemuck::cast(*record);
                }
            }
        });
    }

    /// Writes the keys of the queues as `runs`, and shortens those if the merge suspends. Fails as the merge does.
    pub(super) fn tag_queues(
        self,
        ub: &[u64; UB_WORDS],
        merge: &Merge<'_>,
        runs: &mut [Run; 4],
        keys: &mut [u64],
    ) -> Result<(), (usize, usize)> {
        dispatch!(self.level, simd => {
            for (index, queue) in merge.queues.iter().enumerate() {
                let rank = if merge.later_queue_wins { index } else { 3 - index };
                self.pack(simd, ub, *queue, rank as u64, &mut keys[runs[index].start..]);
            }
            // Only now, since reading across keys that were just stored would stall.
            for (index, run) in runs.iter().enumerate() {
                first_rise(simd, &keys[run.start..], run.len).map_or(Ok(()), |record| Err((index, record)))?;
            }
            Ok::<_, (usize, usize)>(())
        })?;
        if let Some(early) = merge.stops_early {
            cut_where_a_queue_runs_out(keys, &mut runs[..merge.queues.len()], early);
        }
        Ok(())
    }

    /// Writes a queue's keys, and the sentinels after them.
    #[inline(always)]
    fn pack<S: Simd>(self, simd: S, ub: &[u64; UB_WORDS], Queue { address, len }: Queue, rank: u64, keys: &mut [u64]) {
        // Flipping the sign bit makes a key unsigned.
        let first = (NORMAL | 1 << (31 + SCORE_SHIFT) | rank << ADDRESS_BITS | ADDRESS_MASK) - address as u64 / 8;
        let records = &ub[address / 8..][..len.next_multiple_of(4)];
        if self.ordering == Ordering::default() {
            let mut tags = u64x4::from_fn(
                simd,
                #[inline(always)]
                |lane| first - lane as u64,
            );
            for (records, keys) in records.chunks_exact(4).zip(keys.chunks_exact_mut(4)) {
                let scores: u64x4<S> = self.keys(u64x4::from_slice(simd, records).bitcast()).bitcast();
                ((scores << 32 >> (32 - SCORE_SHIFT)) ^ tags).store_slice(keys);
                tags -= 4;
            }
        } else {
            for (lane, (&record, key)) in records.iter().zip(keys.iter_mut()).enumerate() {
                *key = u64::from(self.key(record as u32) as u32) << SCORE_SHIFT ^ (first - lane as u64);
            }
        }
        keys[len..len + 4].fill(SENTINEL);
    }
}

/// The first of `len` keys that the next one beats.
#[inline(always)]
fn first_rise<S: Simd>(simd: S, keys: &[u64], len: usize) -> Option<usize> {
    // Keys are positive, so one that is above the one before it makes their difference negative.
    let mut rises = u64x4::splat(simd, 0);
    for (these, next) in keys[..len.next_multiple_of(4)].chunks_exact(4).zip(keys[1..].chunks_exact(4)) {
        rises |= u64x4::from_slice(simd, these) - u64x4::from_slice(simd, next);
    }
    if rises.to_array().iter().all(|&difference| difference >> 63 == 0) {
        return None;
    }
    keys.windows(2).position(|pair| pair[0] < pair[1])
}

/// For each key, how many are greater, or equal and earlier.
#[inline(always)]
fn rank<S: Simd>(simd: S, keys: &[i32; 32], places: &mut [i32; 32]) {
    // Row `n` is -1 in the lanes after `n`, which an equal rival in lane `n` beats.
    static IS_LATER: [[i32; 8]; 8] = {
        let mut rows = [[0; 8]; 8];
        let mut cell = 0;
        while cell < 64 {
            rows[cell / 8][cell % 8] = -((cell % 8 > cell / 8) as i32);
            cell += 1;
        }
        rows
    };
    let mut bars = [i32x8::splat(simd, 0); 4];
    for (bar, eight) in bars.iter_mut().zip(keys.chunks_exact(8)) {
        *bar = i32x8::from_slice(simd, eight) - 1;
    }
    let mut ranks = [i32x8::splat(simd, 0); 4];
    // What a rival must exceed is a lane's key less one while the rivals are earlier, and then its key.
    macro_rules! count_rivals {
        ($($vector:literal)*) => {$(
            let own = bars[$vector] + 1;
            // Hiding the length keeps the loop rolled: unrolled, it spills.
            for (&rival, is_later) in keys[8 * $vector..].iter().zip(black_box(&IS_LATER[..])) {
                bars[$vector] = own + i32x8::from_slice(simd, is_later);
                let rival = i32x8::splat(simd, rival);
                for (rank, &bar) in ranks.iter_mut().zip(&bars) {
                    *rank -= rival.simd_gt(bar).to_vector();
                }
            }
        )*};
    }
    count_rivals!(0 1 2 3);
    for (rank, eight) in ranks.iter().zip(places.chunks_exact_mut(8)) {
        rank.store_slice(eight);
    }
}

/// Shortens the runs to what is merged by the time one of them is used up, less `early` keys, but at least one.
fn cut_where_a_queue_runs_out(keys: &[u64], runs: &mut [Run], early: usize) {
    let last = |run: &Run| keys[run.start + run.len - 1];
    let stop = runs.iter().map(last).max().unwrap_or(0);
    for run in runs.iter_mut() {
        run.len = keys[run.start..][..run.len].partition_point(|&key| key >= stop);
    }
    for _ in 0..early.min(runs.iter().map(|run| run.len).sum::<usize>() - 1) {
        runs.iter_mut().filter(|run| run.len > 0).min_by_key(|run| last(run)).into_iter().for_each(|run| run.len -= 1);
    }
}

/// Kept out of the vectorised code, where its addresses would take a slow way through vector registers.
#[inline(never)]
pub fn fetch_records(ub: &mut [u64; UB_WORDS], dst: usize, keys: &[u64]) {
    let cells = std::cell::Cell::from_mut(&mut ub[..]).as_slice_of_cells();
    let fetch = |key: u64| cells[(!key & ADDRESS_MASK) as usize].get();
    let ((fours, rest), (places, last_places)) = (keys.as_chunks(), cells[dst..dst + keys.len()].as_chunks::<4>());
    for (&[a, b, c, d], places) in fours.iter().zip(places) {
        let records = [fetch(a), fetch(b), fetch(c), fetch(d)];
        places.iter().zip(records).for_each(|(place, record)| place.set(record));
    }
    last_places.iter().zip(rest).for_each(|(place, &key)| place.set(fetch(key)));
}

/// The addresses that the last merge took its first `len` records from.
pub fn last_sources(scratch: &mut [u64], len: usize) -> impl Iterator<Item = usize> {
    aligned(scratch)[..len].iter().map(|&key| 8 * (!key & ADDRESS_MASK) as usize)
}
