//! Arithmetic that the passes reason about: where it wraps, and where a fact holds only in part of a kernel.

use asc_kernel::prelude::*;

use crate::harness::devices;

#[test]
fn a_hash_of_a_small_counter_is_no_constant() {
    #[kernel(blocks = 1)]
    fn hashes(#[shape(4)] out: Output<u64>) {
        for i in 0..4 {
            out[i] = (i as u64).wrapping_add(0x9e3779b97f4a7c15).wrapping_mul(0xff51afd7ed558ccd);
        }
    }
    for device in devices() {
        let mut out = [0; 4];
        device.launch(hashes, (&mut out,)).unwrap();
        assert_eq!(out, [3346935820291004625, 3297871041301276062, 3248806262311547499, 3199741483321818936]);
    }
}

#[test]
fn a_load_at_a_negative_lag_waits_for_the_last_store() {
    #[kernel(blocks = 1)]
    fn count_up(#[shape(32)] y: InOut<i32>, lag: isize) {
        for i in (8..32usize).step_by(8) {
            y.slice(i, 8).store(Tile::load(y.slice(i.wrapping_add(lag as usize), 8), 8) + 1);
        }
    }
    for device in devices() {
        let mut y = [0; 32];
        device.launch(count_up, (&mut y, -8)).unwrap();
        assert_eq!(y, std::array::from_fn(|at| at as i32 / 8));
    }
}

#[test]
fn a_stride_that_comes_round_to_the_same_place_waits() {
    #[kernel(blocks = 1)]
    fn count_up(#[shape(8)] y: InOut<i32>, stride: usize) {
        for i in (0..8usize).step_by(2) {
            let part = y.slice(i.wrapping_mul(stride.max(8)), 8);
            part.store(Tile::load(part, 8) + 1);
        }
    }
    for device in devices() {
        let mut y = [0; 8];
        device.launch(count_up, (&mut y, 1 << 63)).unwrap();
        assert_eq!(y, [4; 8]);
    }
}

#[test]
fn shares_of_any_total_are_exact() {
    #[kernel(blocks = 7)]
    fn shares(#[shape(7, 2)] ends: Output<u64>, total: usize) {
        let (mine, pair) = (my_share(0..total).range(), Tile::new(2));
        (pair[0], pair[1]) = (mine.start as u64, mine.end as u64);
        ends.row(block_index()).store(pair);
    }
    for device in devices() {
        for total in [0, 5, 100, usize::MAX / 65535, usize::MAX / 65535 + 1, 10usize.pow(18), usize::MAX] {
            let mut ends = [0; 14];
            device.launch(shares, (&mut ends, total)).unwrap();
            assert_eq!(ends, std::array::from_fn(|at| (total as u128 * at.div_ceil(2) as u128 / 7) as u64));
        }
    }
}

#[test]
fn an_offset_that_only_a_dropped_check_saw_first_still_varies() {
    #[kernel(blocks = 1)]
    fn count_up(#[shape(32)] y: InOut<i32>) {
        let (ones, mut at) = (Tile::filled(1, 32), 0);
        for i in 0..3usize {
            let done = ones.with_len(at);
            at = (i + 1) * 8;
            y.slice(done.len() + 8, 8).store(Tile::load(y.slice(done.len(), 8), 8) + 1);
        }
    }
    for device in devices() {
        let mut y = [0; 32];
        device.launch(count_up, (&mut y,)).unwrap();
        assert_eq!(y, std::array::from_fn(|at| at as i32 / 8));
    }
}

#[test]
fn what_a_branch_knows_does_not_leak_through_a_requirement() {
    #[device]
    fn quotient(out: Output<u64>, n: usize, divisor: usize, m: usize, skips: bool) {
        if n > 3 {
            if skips {
                return;
            }
            out[2] = 1;
        }
        if n > 10 {
            return;
        }
        let quotient = n / divisor;
        require!(quotient >= m / 2);
        out[1] = quotient as u64;
    }
    #[kernel(blocks = 1)]
    fn capped(#[shape(3)] out: InOut<u64>, n: usize, divisor: usize, m: usize, skips: bool) {
        quotient(out, n, divisor, m, skips);
        out[0] = (m / 2).min(10) as u64;
    }
    for device in devices() {
        let mut out = [0; 3];
        device.launch(capped, (&mut out, 1000, 1, 100, false)).unwrap();
        assert_eq!(out, [10, 0, 1]);
    }
}
