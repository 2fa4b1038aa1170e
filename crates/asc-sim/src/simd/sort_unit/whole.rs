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

#[inline(always)]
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
#[inline(always)]
fn inversion<S: Simd>(records: S::u64s) -> S::u64s {
    (records.bitcast::<S::i32s>() >> 31).bitcast::<S::u64s>() ^ u64::from(u32::MAX)
}

#[inline(always)]
fn keys_of<S: Simd>(simd: S, records: S::u64s) -> S::f64s {
    ((swap_halves(simd, records) ^ inversion::<S>(records)) + BIAS).bitcast()
}

/// The bits of the records that have these keys.
#[inline(always)]
pub fn records_of<S: Simd>(simd: S, keys: S::f64s) -> S::f64s {
    let swapped = keys.bitcast::<S::u64s>() - BIAS;
    // A payload is below 2^31, and its inverse is not.
    let restored = swapped.bitcast::<S::u32s>().min((swapped ^ u64::from(u32::MAX)).bitcast::<S::u32s>());
    swap_halves(simd, restored.bitcast()).bitcast()
}

/// Writes the keys of a queue, and gives its highest payload, if it is in order and no payload is below `floor`.
#[inline(always)]
pub fn pack<S: Simd>(simd: S, ub: &[u64], len: usize, floor: i32, keys: &mut [f64]) -> Option<i32> {
    let lanes = S::f64s::LEN;
    let last = S::u64s::splat(simd, ub[len - 1]);
    let (mut least, mut most, mut unsigned_most): (S::i32s, S::i32s, S::u32s) = (last.bitcast(), last.bitcast(), last.bitcast());
    let (mut earlier, mut are_in_order) = (S::f64s::splat(simd, f64::INFINITY), S::mask64s::splat(simd, true));
    macro_rules! add {
        ($records:expr, $keys:expr) => {
            let records: S::u64s = $records;
            (least, most) = (least.min(records.bitcast::<S::i32s>()), most.max(records.bitcast::<S::i32s>()));
            unsigned_most = unsigned_most.max(records.bitcast::<S::u32s>());
            let these = keys_of(simd, records);
            let before = S::f64s::from_fn(
                simd,
                #[inline(always)]
                |lane| if lane == 0 { earlier[lanes - 1] } else { these[lane - 1] },
            );
            (earlier, are_in_order) = (these, are_in_order & before.simd_ge(these));
            these.store_slice($keys);
        };
    }
    let whole = len / lanes * lanes;
    for (records, keys) in ub[..whole].chunks_exact(lanes).zip(keys[..whole].chunks_exact_mut(lanes)) {
        add!(S::u64s::from_slice(simd, records), keys);
    }
    if whole < len {
        let is_real = S::mask64s::from_bitmask(simd, (1 << (len - whole)) - 1);
        add!(is_real.select(S::u64s::from_slice(simd, &ub[whole..][..lanes]), last), &mut keys[whole..][..lanes]);
    }
    let _ = earlier;
    let floors: S::i32s = S::u64s::splat(simd, (floor as u64) << 32 | u64::from((-0f32).to_bits() + 1)).bitcast();
    let are_trusted = least.simd_ge(floors) & most.simd_le(INFINITY) & unsigned_most.simd_le(NEG_INFINITY);
    (are_in_order.all_true() && are_trusted.all_true())
        .then_some((most.bitcast::<S::u64s>() >> 32).bitcast::<S::i32s>().reduce_max())
}

/// `Sort32`, unless some record is not its own key. Addresses count 32-bit words.
#[inline(always)]
pub fn sort_groups<S: Simd>(simd: S, ub: &mut [i32], dst: usize, scores: usize, payloads: usize, groups: usize) -> bool {
    let (lanes, mut is_unfit) = (S::f64s::LEN, S::mask32s::splat(simd, false));
    let vector = |ub: &[i32], address: usize| S::i32s::from_slice(simd, &ub[address..][..2 * lanes]);
    for group in 0..groups {
        let (scores, payloads) = (&ub[scores + 32 * group..][..32], &ub[payloads + 32 * group..][..32]);
        for part in (0..32).step_by(2 * lanes) {
            let (scores, pair) = (vector(scores, part), part.min(31 - 2 * lanes));
            is_unfit |= (scores & i32::MAX).simd_gt(INFINITY) | scores.simd_eq(i32::MIN);
            is_unfit |= vector(payloads, pair).max(0).simd_gt(vector(payloads, pair + 1));
        }
        if is_unfit.any_true() || payloads[0] < 0 {
            return false;
        }
    }
    for first in (0..groups).step_by(lanes) {
        let mut vectors = [S::f64s::splat(simd, 0.0); 32];
        // Spare lanes repeat the last group.
        let group = |index: usize| (first + index % lanes).min(groups - 1);
        seq!(N in 0..32 {
            if N / lanes % 2 == 0 {
                let at = 32 * group(N) + N / lanes * lanes;
                let (scores, payloads): (S::u64s, S::u64s) = (vector(ub, scores + at).bitcast(), vector(ub, payloads + at).bitcast());
                let (low, high) = (u64::from(u32::MAX), u64::MAX << 32);
                vectors[N] = keys_of(simd, scores & low | payloads << 32);
                vectors[(N + lanes) % 32] = keys_of(simd, scores >> 32 | payloads & high);
            }
        });
        networks::sort_groups(simd, &mut vectors);
        seq!(N in 0..32 {
            let at = dst + 64 * group(N) + 2 * (N / lanes * lanes);
            records_of(simd, vectors[N]).bitcast::<S::i32s>().store_slice(&mut ub[at..][..2 * lanes]);
        });
    }
    true
}
