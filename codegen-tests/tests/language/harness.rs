//! Runs the same source as plain Rust and as a kernel.

use asc_runtime::{Device, Via, supported_levels};

/// A simulator for each route, and then for each lesser SIMD level, with junk wherever the hardware promises nothing.
pub fn devices() -> Vec<Device> {
    let hostile = |seed| Device::simulator().hostile(seed).threads(1);
    let lesser = supported_levels().into_iter().skip(1).map(|level| hostile(3).simd_level(level));
    [hostile(1), hostile(2).via(Via::Cpp)].into_iter().chain(lesser).collect()
}

/// Small enough to count up to, and to compute with without overflow.
pub const SMALL: [i64; 10] = [-7, -1, 0, 1, 2, 3, 4, 7, 12, 33];

/// The values at and beside the limits of every width.
pub fn edges() -> Vec<i64> {
    let powers = [0, 5, 7, 8, 15, 16, 31, 32, 63].map(|bit| 1i64 << bit);
    let near = powers.into_iter().flat_map(|power| [power.wrapping_sub(1), power, power + 1, power.wrapping_neg()]);
    near.chain([-2, -3, 3, 64, 0x1234_5678_9ABC_DEF0]).collect()
}

/// Arguments that are also given as constants, so that the builder folds what the simulator otherwise computes.
pub const CONSTANTS: [(i64, i64); 3] = [(0, 3), (7, 2), (-7, 4)];

/// Checks that `kernel` gives a row like `plain`'s for each pair of `values`, and then for each of [`CONSTANTS`].
pub fn compare(
    labels: &[&str],
    values: &[i64],
    plain: fn(i64, i64) -> Vec<i64>,
    kernel: impl Fn(&Device, &[i64], &mut [i64]),
) {
    let pairs: Vec<_> = values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b))).collect();
    let inputs: Vec<_> = pairs.iter().flat_map(|&(a, b)| [a, b]).collect();
    for (route, device) in ["IR", "C++"].into_iter().zip(devices()) {
        let mut results = vec![0; (pairs.len() + CONSTANTS.len()) * labels.len()];
        kernel(&device, &inputs, &mut results);
        for (&(a, b), row) in pairs.iter().chain(&CONSTANTS).zip(results.chunks(labels.len())) {
            for ((label, expected), &actual) in labels.iter().zip(plain(a, b)).zip(row) {
                assert_eq!(actual, expected, "as {route}, with a = {a} and b = {b}: {label}");
            }
        }
    }
}

/// Defines a test that each expression has the same value in a kernel as in Rust. The items after it are defined once
/// as they are and once with `#[device]`. `expression => reference` is for where a debug build of Rust would panic.
///
/// `Value` is the bound of a type parameter. A test holds many expressions, since each kernel costs a C++ build.
macro_rules! same_as_rust {
    (@plain $staged:expr) => { $staged };
    (@plain $staged:expr, $plain:expr) => { $plain };
    (
        $test:ident($a:ident: $left:ty, $b:ident: $right:ty) in $values:expr;
        [$($staged:expr $(=> $plain:expr)?),* $(,)?]
        $($item:item)*
    ) => {
        #[allow(unused, unused_comparisons, clippy::all, reason = "odd code is what is tested")]
        mod $test {
            use super::*;

            const LABELS: &[&str] = &[$(stringify!($staged)),*];
            const COUNT: usize = LABELS.len();

            mod plain {
                use std::marker::Copy as Value;

                use asc_kernel::{bf16, f16};

                use super::*;

                $($item)*

                pub fn row(a: i64, b: i64) -> Vec<i64> {
                    let ($a, $b) = (a as $left, b as $right);
                    vec![$(same_as_rust!(@plain $staged $(, $plain)?) as i64),*]
                }
            }

            mod staged {
                use asc_kernel::Staged as Value;
                use asc_kernel::prelude::*;

                use super::*;
                use crate::harness::CONSTANTS;

                $(#[device] $item)*

                #[device]
                fn fill_row(row: Output<i64>, $a: $left, $b: $right) {
                    let mut column = 0;
                    $(row[column] = $staged as i64; column += 1;)*
                }

                #[kernel(blocks = 1)]
                pub fn rows(
                    #[shape(n, 2)] inputs: Input<i64>,
                    #[shape(n + const { CONSTANTS.len() }, COUNT)] results: Output<i64>,
                    n: usize,
                ) {
                    for row in 0..n {
                        fill_row(results.row(row), inputs[2 * row] as $left, inputs[2 * row + 1] as $right);
                    }
                    for (row, (first, second)) in CONSTANTS.enumerate().unrolled() {
                        fill_row(results.row(n + row), first as $left, second as $right);
                    }
                }
            }

            #[test]
            fn same_as_rust() {
                crate::harness::compare(LABELS, &$values, plain::row, |device, inputs, results| {
                    device.launch(staged::rows, (inputs, results, inputs.len() / 2)).unwrap();
                });
            }
        }
    };
}
