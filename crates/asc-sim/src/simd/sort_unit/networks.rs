//! Sorting and merging keys, greatest first, in the host's widest vectors.
//!
//! Keys are normal `f64`s, because AVX2 and NEON have a minimum and maximum for those but not for 64-bit integers.

use fearless_simd::f64x4;
use fearless_simd::prelude::*;
use seq_macro::seq;

/// Vectors that one step of a merge takes from each run.
const STEP_VECTORS: usize = 4;
/// The most keys in a step, on any host. A run needs this much room before and after it.
pub const MARGIN: usize = 8 * STEP_VECTORS;

/// Descending keys.
#[derive(Clone, Copy)]
pub struct Run {
    pub start: usize,
    pub len: usize,
}

#[cfg_attr(optimised, inline(always))]
fn exchange<V: SimdFloat<S>, S: Simd>(a: V, b: V) -> (V, V) {
    (a.max(b), a.min(b))
}

/// Swaps each odd stretch of `width` lanes in `x` with the even one before it in `y`.
#[cfg_attr(optimised, inline(always))]
fn trade<S: Simd>(simd: S, (x, y): (S::f64s, S::f64s), width: usize) -> (S::f64s, S::f64s) {
    (
        S::f64s::from_fn(
            simd,
            #[inline(always)]
            |lane| if lane & width == 0 { x[lane] } else { y[lane ^ width] },
        ),
        S::f64s::from_fn(
            simd,
            #[inline(always)]
            |lane| if lane & width == 0 { x[lane ^ width] } else { y[lane] },
        ),
    )
}

/// Merges two runs of `keys`, from both ends at once: each step waits for the one before it. What `finish` makes of the
/// keys goes to the start of `out`, which is overrun only if they are fewer than [`MARGIN`].
#[cfg_attr(optimised, inline(always))]
pub fn merge<S: Simd>(simd: S, keys: &mut [f64], runs: [Run; 2], out: &mut [f64], finish: impl Fn(S::f64s) -> S::f64s) {
    let ([a, b], step) = (runs, STEP_VECTORS * S::f64s::LEN);
    let (len, mut heads) = (a.len + b.len, [a.start, b.start]);
    let (steps, mut tails) = (len.div_ceil(step), [a.start + a.len - step, b.start + b.len - step]);
    for run in runs {
        if run.len < step * steps.div_ceil(2) {
            keys[run.start - step..][..step].fill(f64::INFINITY);
            keys[run.start + run.len..][..step].fill(f64::NEG_INFINITY);
        }
    }
    for index in 0..steps.div_ceil(2) {
        let taken = merge_step::<S, true>(simd, keys, heads, &mut out[step * index..][..step], &finish);
        heads = [heads[0] + taken, heads[1] + step - taken];
        if index < steps / 2 {
            let taken =
                merge_step::<S, false>(simd, keys, tails, &mut out[len - step * (index + 1)..][..step], &finish);
            tails = [tails[0] - taken, tails[1] + taken - step];
        }
    }
}

/// Writes the greater or the lesser half of two stretches in order, and says how many the first gave.
///
/// Set against each other in opposite directions, the stretches give that half as a bitonic sequence.
#[cfg_attr(optimised, inline(always))]
fn merge_step<S: Simd, const GREATER: bool>(
    simd: S,
    keys: &[f64],
    [a, b]: [usize; 2],
    out: &mut [f64],
    finish: &impl Fn(S::f64s) -> S::f64s,
) -> usize {
    let (lanes, step) = (S::f64s::LEN, STEP_VECTORS * S::f64s::LEN);
    let (ours, theirs) = (&keys[a..a + step], &keys[b..b + step]);
    let mut chosen = [S::f64s::splat(simd, 0.0); STEP_VECTORS];
    let mut wins = 0;
    for (index, chosen) in chosen.iter_mut().enumerate() {
        let x = S::f64s::from_slice(simd, &ours[lanes * index..][..lanes]);
        let y = S::f64s::from_slice(simd, &theirs[step - lanes * (index + 1)..][..lanes]).reverse();
        wins += x.simd_gt(y).to_bitmask().count_ones() as usize;
        *chosen = if GREATER { x.max(y) } else { x.min(y) };
    }
    let ((v0, v2), (v1, v3)) = (exchange(chosen[0], chosen[2]), exchange(chosen[1], chosen[3]));
    let (first, second) = out.split_at_mut(2 * lanes);
    sort_within(simd, exchange(v0, v1), first, finish);
    sort_within(simd, exchange(v2, v3), second, finish);
    if GREATER { wins } else { step - wins }
}

/// Sorts each of two bitonic vectors into `out`, sharing the exchanges between them.
#[cfg_attr(optimised, inline(always))]
fn sort_within<S: Simd>(simd: S, mut pair: (S::f64s, S::f64s), out: &mut [f64], finish: &impl Fn(S::f64s) -> S::f64s) {
    let lanes = S::f64s::LEN;
    seq!(HALVINGS in 1..=3 {
        if lanes >> HALVINGS > 0 {
            let (x, y) = trade(simd, pair, lanes >> HALVINGS);
            pair = exchange(x, y);
        }
    });
    if lanes == 4 {
        // Storing halves takes no shuffle across the middle of a vector, which is slow in AVX2.
        let (x, y) = trade(simd, pair, 1);
        let [(x01, y01), (x23, y23)] = [
            f64x4::from_slice(simd, finish(x).as_slice()).split(),
            f64x4::from_slice(simd, finish(y).as_slice()).split(),
        ];
        for (two, place) in [x01, y01, x23, y23].into_iter().zip([0, 4, 2, 6]) {
            two.store_slice(&mut out[place..][..2]);
        }
    } else {
        let (x, y) = pair.0.interleave(pair.1);
        finish(x).store_slice(&mut out[..lanes]);
        finish(y).store_slice(&mut out[lanes..]);
    }
}

/// The exchanges of Batcher's odd-even merge sort of 32, depth first so that few vectors are wanted at a time.
const EXCHANGES: [[usize; 2]; 191] = {
    type Table = ([[usize; 2]; 191], usize);
    const fn sort(table: &mut Table, start: usize, len: usize) {
        if len > 1 {
            sort(table, start, len / 2);
            sort(table, start + len / 2, len / 2);
            join(table, start, start + len, 1);
        }
    }
    const fn join(table: &mut Table, start: usize, end: usize, pitch: usize) {
        let mut first = start;
        if start + 2 * pitch < end {
            join(table, start, end, 2 * pitch);
            join(table, start + pitch, end, 2 * pitch);
            first += pitch;
        }
        while first + pitch < end {
            table.0[table.1] = [first, first + pitch];
            (table.1, first) = (table.1 + 1, first + 2 * pitch);
        }
    }
    let mut table = ([[0; 2]; 191], 0);
    sort(&mut table, 0, 32);
    table.0
};

/// Sorts as many groups of 32 keys as a vector has lanes. Vector `n` is a part of group `n % lanes`, before and after.
#[cfg_attr(optimised, inline(always))]
pub fn sort_groups<S: Simd>(simd: S, vectors: &mut [S::f64s; 32]) {
    transpose(simd, vectors);
    seq!(N in 0..191 {
        let [a, b] = const { EXCHANGES[N] };
        (vectors[a], vectors[b]) = exchange(vectors[a], vectors[b]);
    });
    transpose(simd, vectors);
}

/// Transposes each square of vectors.
#[cfg_attr(optimised, inline(always))]
fn transpose<S: Simd>(simd: S, vectors: &mut [S::f64s; 32]) {
    /// Each eight vectors go through the widths 1, 2 and 4 in turn.
    const fn turn(index: usize) -> (usize, usize) {
        (1 << (index / 8 % 3), index / 24 * 8 + index % 8)
    }
    seq!(N in 0..96 {
        let (width, row) = const { turn(N) };
        if width < S::f64s::LEN && row & width == 0 {
            (vectors[row], vectors[row | width]) = trade(simd, (vectors[row], vectors[row | width]), width);
        }
    });
}
