//! What the scalar unit needs that the simulator does not show: room on its stack, and a wait after each flush.

use asc_kernel::prelude::*;
use asc_runtime::{Device, Error};

use crate::reported;

#[device]
fn spread(value: u64, at: usize) -> [u64; 1024] {
    let mut array = [0; 1024];
    array[at] = value;
    array
}

#[test]
fn arrays_that_overflow_the_stack_are_refused_at_the_one_that_does() {
    #[kernel(blocks = 1)]
    fn k(#[shape(1)] y: Output<u64>, at: usize, from: usize) {
        let mut a = [1u64; 1024];
        let mut b = [2u64; 1024];
        let mut c = [3u64; 1024];
        let mut d = [4u64; 1024]; // error: with `d`, arrays take 32768 bytes of the scalar unit's stack
        let mut e = [5u64; 1024];
        (a[at], b[at], c[at], d[at], e[at]) = (0, 0, 0, 0, 0);
        y[0] = a[from] + b[from] + c[from] + d[from] + e[from];
    }
    let outcome = Device::simulator().launch(k, (&mut [0], 0, 1));
    assert!(matches!(outcome, Err(Error::Compile(_))), "{outcome:?}");
    assert!(reported(outcome).to_string().contains("`a` takes 8192 bytes"));
}

#[test]
fn the_tables_that_run_time_indices_pick_from_count_too() {
    #[kernel(blocks = 1)]
    fn k(#[shape(1)] y: Output<u64>, mut at: usize) {
        for _ in (0..5).unrolled() {
            let same = [at; 1024];
            at = same[at] + 1; // error: bytes of the scalar unit's stack
        }
        y[0] = at as u64;
    }
    reported(Device::simulator().launch(k, (&mut [0], 0)));
}

#[test]
fn arrays_that_are_never_in_scope_together_share_the_stack() {
    #[kernel(blocks = 1)]
    fn k(#[shape(1)] y: Output<u64>, at: usize, from: usize) {
        let mut sum = 0;
        for round in (1..6u64).unrolled() {
            if round > at as u64 {
                sum += spread(round, at)[from];
            }
        }
        y[0] = sum;
    }
    let mut y = [0];
    Device::simulator().launch(k, (&mut y, 1, 1)).unwrap();
    assert_eq!(y, [2 + 3 + 4 + 5]);
}

#[test]
fn every_flush_is_waited_for() {
    #[kernel]
    fn k(#[shape(block_count(), 16)] y: InOut<f32>) {
        let row = y.row(block_index());
        row[0] = 1.0;
        row[1] = Tile::load(row, 16)[0];
        sync_all();
        row[2] = 2.0;
    }
    let cpp = asc_codegen::emit_cpp(&asc_codegen::compile(k().definition().build()).unwrap());
    let lines: Vec<_> = cpp.lines().map(str::trim).collect();
    let after_flushes = lines.windows(2).filter(|pair| pair[0].starts_with("DataCacheCleanAndInvalid"));
    assert_eq!(Vec::from_iter(after_flushes.map(|pair| pair[1])), ["DataSyncBarrier<MemDsbT::DDR>();"; 3], "{cpp}");
}
