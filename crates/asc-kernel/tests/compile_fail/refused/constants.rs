use asc_kernel::prelude::*;

#[kernel]
fn overflowing(#[shape(1)] out: Output<u64>) {
    out[0] = (1 << 40) as u64;
}

fn main() {}
