//! Kernels that `macro_rules!` writes, whose expressions must keep their order of operations.

use asc_kernel::prelude::*;

use crate::harness::devices;

macro_rules! with_fragments {
    ($sum:expr, $negative:expr, $len:expr, $small:pat) => {
        #[device]
        fn tripled() -> i32 {
            3 * $sum
        }

        #[kernel(blocks = 2 * $len)]
        fn computed(#[shape(2 * $len)] out: InOut<i32>, n: i32) {
            if block_index() == 0 {
                out[0] = 3 * $sum + n * $sum;
                out[1] = const { 10 - $sum };
                out[2] = const { $negative.abs() };
                out[3] = tripled();
                out[4] = [0; 2 * $len].len() as i32;
                out[5] = block_count() as i32;
                out[6] = out.len() as i32;
                out[7] = match n {
                    $negative..=0 => 1,
                    $small => 2,
                    _ => 3,
                };
            }
        }
    };
}

with_fragments!(1 + 1, -5i32, 1 + 3, 4 | 5);

#[test]
fn a_fragment_is_one_operand() {
    for device in devices() {
        let mut out = [0; 8];
        device.launch(computed, (&mut out, 5)).unwrap();
        assert_eq!(out, [16, 8, 5, 6, 8, 8, 8, 2]);
    }
}
