//! Records as their own keys, which need not be fetched once they are in order.
//!
//! A record with its halves swapped is an `f64` that orders by score, and then by payload. That is the sort unit's order
//! too if payloads rise through the input, as positions do, and no score is a NaN or -0.

use fearless_simd::prelude::*;
use seq_macro::seq;

use super::networks;

/// Added to a score's bits, it makes the key normal: a host may be set to take subnormals for zero.
const BIAS: u64 = 1 << 52;
const INFINITY: i32 = f32::INFINITY.to_bits() as i32;
const NEG_INFINITY: u32 = f32::NEG_INFINITY.to_bits();

#[cfg_attr(optimised, inline(always))]
fn swap_halves<S: Simd>(simd: S, words: S::u64s) -> S::u64s {
    let halves: S::u32s = words.bitcast();
    S::u32s::from_fn(
        simd,
        #[inline(always)]
        |lane| halves[lane ^ 1],
    )
    .bitcast()
}

/// What inverts the payload in a key unless its score is negative, so that the lower payload always makes the greater key.
#[cfg_attr(optimised, inline(always))]
fn inversion<S: Simd>(records: S::u64s) -> S::u64s {
    (records.bitcast::<S::i32s>() >> 31).bitcast::<S::u64s>() ^ u64::from(u32::MAX)
}

#[cfg_attr(optimised, inline(always))]
fn keys_of<S: Simd>(simd: S, records: S::u64s) -> S::f64s {
    ((swap_halves(simd, records) ^ inversion::<S>(records)) + BIAS).bitcast()
}

/// The bits of the records that have these keys.
#[cfg_attr(optimised, inline(always))]
pub fn records_of<S: Simd>(simd: S, keys: S::f64s) -> S::f64s {
    let swapped = keys.bitcast::<S::u64s>() - BIAS;
    // A payload is below 2^31, and its inverse is not.
    let restored = swapped.bitcast::<S::u32s>().min((swapped ^ u64::from(u32::MAX)).bitcast::<S::u32s>());
    swap_halves(simd, restored.bitcast()).bitcast()
}

/// What has been seen of a queue's records. The extremes are of scores and payloads alike, as 32-bit lanes.
struct Survey<S: Simd> {
    least: S::i32s,
    most: S::i32s,
    unsigned_most: S::u32s,
    last_keys: S::f64s,
    are_in_order: S::mask64s,
}

impl<S: Simd> Survey<S> {
    /// Gives their keys.
    #[cfg_attr(optimised, inline(always))]
    fn add(&mut self, simd: S, records: S::u64s) -> S::f64s {
        self.least = self.least.min(records.bitcast::<S::i32s>());
        self.most = self.most.max(records.bitcast::<S::i32s>());
        self.unsigned_most = self.unsigned_most.max(records.bitcast::<S::u32s>());
        let (keys, earlier) = (keys_of(simd, records), self.last_keys);
        let before = S::f64s::from_fn(
            simd,
            #[inline(always)]
            |lane| if lane == 0 { earlier[S::f64s::LEN - 1] } else { keys[lane - 1] },
        );
        (self.last_keys, self.are_in_order) = (keys, self.are_in_order & before.simd_ge(keys));
        keys
    }
}

/// Writes the keys of the first `len` records, which are a queue. If they are in order and fit to be keys, with no
/// payload below `floor`, it gives their highest payload.
#[cfg_attr(optimised, inline(always))]
pub fn pack<S: Simd>(simd: S, records: &[u64], len: usize, floor: i32, keys: &mut [f64]) -> Option<i32> {
    let (lanes, last) = (S::f64s::LEN, S::u64s::splat(simd, records[len - 1]));
    let mut survey = Survey::<S> {
        least: last.bitcast(),
        most: last.bitcast(),
        unsigned_most: last.bitcast(),
        last_keys: S::f64s::splat(simd, f64::INFINITY),
        are_in_order: S::mask64s::splat(simd, true),
    };
    let full = len / lanes * lanes;
    for (records, keys) in records[..full].chunks_exact(lanes).zip(keys[..full].chunks_exact_mut(lanes)) {
        survey.add(simd, S::u64s::from_slice(simd, records)).store_slice(keys);
    }
    if full < len {
        let is_real = S::mask64s::from_bitmask(simd, (1 << (len - full)) - 1);
        let rest = is_real.select(S::u64s::from_slice(simd, &records[full..][..lanes]), last);
        survey.add(simd, rest).store_slice(&mut keys[full..][..lanes]);
    }
    // As an integer, -0 is the least of all, and a NaN is beyond the infinity of its sign.
    let floors: S::i32s = S::u64s::splat(simd, (floor as u64) << 32 | u64::from((-0f32).to_bits() + 1)).bitcast();
    let are_fit =
        survey.least.simd_ge(floors) & survey.most.simd_le(INFINITY) & survey.unsigned_most.simd_le(NEG_INFINITY);
    let highest = (survey.most.bitcast::<S::u64s>() >> 32).bitcast::<S::i32s>().reduce_max();
    (survey.are_in_order.all_true() && are_fit.all_true()).then_some(highest)
}

/// `Sort32`, if all the records are fit to be keys, which it says. Addresses count 32-bit words.
#[cfg_attr(optimised, inline(always))]
pub fn sort_groups<S: Simd>(
    simd: S,
    ub: &mut [i32],
    dst: usize,
    scores: usize,
    payloads: usize,
    groups: usize,
) -> bool {
    let (lanes, mut is_unfit) = (S::f64s::LEN, S::mask32s::splat(simd, false));
    let vector = |ub: &[i32], address: usize| S::i32s::from_slice(simd, &ub[address..][..2 * lanes]);
    for group in 0..groups {
        let (scores, payloads) = (&ub[scores + 32 * group..][..32], &ub[payloads + 32 * group..][..32]);
        for part in (0..32).step_by(2 * lanes) {
            let (scores, pair) = (vector(scores, part), part.min(31 - 2 * lanes));
            is_unfit |= (scores & i32::MAX).simd_gt(INFINITY) | scores.simd_eq(i32::MIN);
            is_unfit |= vector(payloads, pair).simd_gt(vector(payloads, pair + 1));
        }
        if is_unfit.any_true() || payloads[0] < 0 {
            return false;
        }
    }
    for first in (0..groups).step_by(lanes) {
        let mut vectors = [S::f64s::splat(simd, 0.0); 32];
        // The first record of each vector, among all. Spare lanes repeat the last group.
        let start = |index: usize| 32 * (first + index % lanes).min(groups - 1) + index / lanes * lanes;
        // The order within a group is of no matter, so even and odd lanes make a vector each.
        seq!(N in 0..32 {
            let index: usize = N;
            if index & lanes == 0 {
                let scores: S::u64s = vector(ub, scores + start(index)).bitcast();
                let payloads: S::u64s = vector(ub, payloads + start(index)).bitcast();
                vectors[index] = keys_of(simd, scores & u64::from(u32::MAX) | payloads << 32);
                vectors[index | lanes] = keys_of(simd, scores >> 32 | payloads & u64::MAX << 32);
            }
        });
        networks::sort_groups(simd, &mut vectors);
        seq!(N in 0..32 {
            let records: S::i32s = records_of(simd, vectors[N]).bitcast();
            records.store_slice(&mut ub[dst + 2 * start(N)..][..2 * lanes]);
        });
    }
    true
}
