//! Views that a caller cuts from one allocation, in Rust and in C, and the scalar unit's cache lines.

use std::ffi::c_char;

use asc_kernel::prelude::*;
use asc_runtime::{Device, Dtype, Memory};

use crate::Turn;
use crate::launcher::{load, refusal};

/// Each block stores `each` elements of `y` by scalar, and one of `copied` from a tile.
#[kernel(blocks = blocks)]
fn number_lines(
    #[shape(1)] x: Input<i32>,
    #[shape(blocks, each)] y: Output<i32>,
    #[shape(blocks)] copied: Output<i32>,
    blocks: usize,
    each: usize,
) {
    for i in 0..each {
        y.row(block_index())[i] = x[0];
    }
    copied.slice(block_index(), 1).store(Tile::load(x, 8));
}

struct Case {
    blocks: usize,
    each: usize,
    /// Of the three tensors, in bytes.
    offsets: [usize; 3],
    refusal: Option<&'static str>,
}

const UNALIGNED: Option<&str> = Some("`y` must start on a 64-byte boundary");
const SHARED: Option<&str> = Some("`y` and `copied` must not share a 64-byte cache line");

const CASES: [Case; 9] = [
    Case { blocks: 2, each: 16, offsets: [4, 64, 196], refusal: None },
    Case { blocks: 2, each: 16, offsets: [0, 68, 256], refusal: UNALIGNED },
    Case { blocks: 2, each: 16, offsets: [0, 96, 256], refusal: UNALIGNED },
    Case { blocks: 2, each: 0, offsets: [0, 68, 72], refusal: None },
    Case { blocks: 1, each: 16, offsets: [0, 68, 192], refusal: None },
    Case { blocks: 1, each: 16, offsets: [0, 68, 188], refusal: SHARED },
    Case { blocks: 1, each: 16, offsets: [0, 68, 64], refusal: SHARED },
    Case { blocks: 1, each: 16, offsets: [0, 68, 60], refusal: None },
    Case { blocks: 1, each: 4, offsets: [64, 68, 256], refusal: Some("`x` and `y` must not share") },
];

#[test]
fn a_view_that_could_race_for_a_line_is_refused() {
    type Launch = extern "C" fn(usize, usize, usize, usize, usize, usize) -> *const c_char;
    let turn = Turn::take();
    turn.call("aclInit", &[0]);
    turn.call("aclrtSetDevice", &[0]);
    let (stream, memory) = (turn.make("aclrtCreateStream", &[]), turn.make("aclrtMalloc", &[512, 0]));
    let (device, (_, launch)) =
        (Device::npu(0).unwrap(), load::<Launch>(number_lines().definition(), "number_lines_launch"));
    for Case { blocks, each, offsets, refusal: expected } in CASES {
        let addresses = offsets.map(|offset| memory + offset);
        let from_c = refusal(launch(stream, addresses[0], addresses[1], addresses[2], blocks, each));
        turn.call("aclrtSynchronizeStream", &[stream]);
        // SAFETY: the views lie apart in the allocation, which outlives them.
        let view =
            |at: usize, len| unsafe { device.borrow(Dtype::I32, &[len], Memory::new(addresses[at], ())) }.unwrap();
        let arguments = (&view(0, 1), &mut view(1, blocks * each), &mut view(2, blocks), blocks, each);
        let from_rust = device.launch(number_lines, arguments).and(device.synchronize()).err();
        assert_eq!(from_c, from_rust.map(|error| error.to_string()), "{offsets:?}");
        assert_eq!(from_c.is_some(), expected.is_some(), "{offsets:?}: {from_c:?}");
        assert!(from_c.unwrap_or_default().contains(expected.unwrap_or_default()), "{offsets:?}");
    }
    turn.call("aclrtFree", &[memory]);
}
