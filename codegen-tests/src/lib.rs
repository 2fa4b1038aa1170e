//! Small kernels whose snapshots each show one thing that the compiler does.

use asc_kernel::prelude::*;

const WIDTH: u32 = 12;

/// Constants fold through helpers, variables and branches, and ranges settle comparisons.
#[kernel(blocks = 1)]
pub fn folding(#[shape(3)] out: Output<u32>, n: u32) {
    require!(n <= 100);
    let mut padded = WIDTH.next_multiple_of(8);
    if padded > WIDTH {
        padded *= 2;
    }
    out[0] = padded + triangle(4);
    out[1] = n.min(1000);
    out[2] = n * 8 / 4;
}

#[device]
fn triangle(n: u32) -> u32 {
    if n == 0 { 0 } else { n + triangle(n - 1) }
}

/// `row * cols + col` is computed once.
#[kernel(blocks = 1)]
pub fn common_subexpressions(#[shape(2)] out: Output<u64>, row: u64, col: u64, cols: u64) {
    let position = row * cols + col;
    out[0] = position;
    out[1] = (row * cols + col) / 2;
}

/// The product leaves the loop. The division stays, since it may trap and the loop may not run.
#[kernel(blocks = 1)]
pub fn loop_invariants(#[shape(n)] out: Output<u32>, n: usize, a: u32, b: u32) {
    for i in 0..n {
        let product = a * b;
        let quotient = a / b;
        out[i] = product + quotient * i as u32;
    }
}

/// Only the store is left.
#[kernel(blocks = 1)]
pub fn dead_code(#[shape(1)] out: Output<u32>, n: u32) {
    let mut _unread = (n + 1) * 2;
    for i in 0..n {
        _unread += i;
    }
    if WIDTH > 100 {
        print!("never");
    }
    out[0] = n;
}

/// An early `return` of a helper becomes an `else`, and a jump through two loops a flag.
#[kernel(blocks = 1)]
pub fn structured_exits(#[shape(rows, cols)] x: Input<i32>, #[shape(1)] out: Output<i32>, rows: usize, cols: usize) {
    let mut score = 0;
    'rows: for row in 0..rows {
        let mut col = 0;
        while col < cols {
            let value = x.row(row)[col];
            col += 1;
            match value {
                0 => continue 'rows,
                i32::MIN => break 'rows,
                _ => score ^= weight(value),
            }
        }
        score >>= 1;
    }
    out[0] = score;
}

#[device]
fn weight(value: i32) -> i32 {
    if value < 0 {
        return 1;
    }
    1000 / value
}

/// Where a C++ operator would mean something else, a helper or a cast keeps the meaning that it has in Rust.
#[kernel(blocks = 1)]
pub fn rust_semantics(#[shape(6)] out: Output<i32>, a: i32, small: u8, real: f32) {
    out[0] = a + 1;
    out[1] = a >> small;
    out[2] = (small + 200) as i32;
    out[3] = ((small >> 4) & 3) as i32 + 1;
    out[4] = real as i32;
    let mut sum = 0;
    for byte in (small..=255).step_by(16) {
        sum |= byte;
    }
    out[5] = sum as i32;
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/tutorial.md")]
struct Tutorial;

#[cfg(doctest)]
#[doc = include_str!("../../docs/language.md")]
struct Language;

#[cfg(doctest)]
#[doc = include_str!("../../docs/ascendc-names.md")]
struct Names;
