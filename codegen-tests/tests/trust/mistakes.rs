//! Mistakes in the DSL, each reported on the line that its comment marks.
//!
//! A missing flag and a leaked queue tensor cannot be written here, and rustc refuses a wrong dtype. `handwritten`
//! has all three.

use asc_kernel::prelude::*;
use asc_kernel::{Kernel, Reads, Writes};
use asc_runtime::{Device, Error, Via};

use crate::reported;

type Mistaken = fn() -> Kernel<(Reads<f32>, Writes<f32>, usize)>;

fn launch(device: Device, kernel: Mistaken, n: usize) -> Result<(), Error> {
    device.fuel(100_000).launch(kernel, (&std::array::from_fn::<_, 64, _>(|at| at as f32), &mut [0.0; 64], n))
}

/// The mistake depends on `n`, so it is the simulator that finds it, and it says the same by both routes, unless the
/// C++ traps first on a merge's length.
#[track_caller]
fn faults(kernel: Mistaken, n: usize) -> asc_ir::Diagnostic {
    let [by_ir, by_cpp] = [Via::Ir, Via::Cpp].map(|via| launch(Device::simulator().cores(4).via(via), kernel, n));
    assert!(matches!(by_ir, Err(Error::Fault(_))), "{by_ir:?}");
    let (report, by_cpp) = (reported(by_ir), by_cpp.unwrap_err().to_string());
    let kind: Vec<_> = report.message.split(' ').take(2).collect();
    assert!(by_cpp.contains(&kind.join(" ")) || by_cpp.contains("> 4095) Trap();"), "{report}\n{by_cpp}");
    report
}

#[track_caller]
fn is_refused(kernel: Mistaken) -> asc_ir::Diagnostic {
    let outcome = launch(Device::simulator(), kernel, 0);
    assert!(matches!(outcome, Err(Error::Compile(_))), "{outcome:?}");
    reported(outcome)
}

#[device]
fn merge_into(y: Output<f32>, x: Input<f32>, first_len: usize, valid_bit: u16) {
    let (a, out) = (Tile::load(x, 8192), Tile::new(8200));
    let info = MrgSort4Info {
        element_lengths: [first_len, 1, 1, 1],
        is_exhausted_suspension: false,
        valid_bit,
        repeat_times: 1,
    };
    mrg_sort(out, MrgSortSrcList(a, a, a, a), info); // error: `mrg_sort`
    y.store(out.with_len(8));
}

#[test]
fn ub_overflow_names_each_buffer() {
    #[kernel]
    fn k(#[shape(64)] x: Input<f32>, #[shape(64)] y: Output<f32>, n: usize) {
        for _ in (0..n).pipelined(2) {
            let first = Tile::load(x, 16384); // error: 262144 bytes of tiles are live
            let second = Tile::load(x, 16384); // error: 262144 bytes of tiles are live
            add(first, first, second, 64);
            y.store(first);
        }
    }
    let report = is_refused(k).to_string();
    assert!(report.contains("`first` takes 131072 bytes") && report.contains("`second` takes 131072"), "{report}");
}

#[test]
fn merge_arguments_that_are_constants() {
    #[kernel]
    fn too_long(#[shape(64)] x: Input<f32>, #[shape(64)] y: Output<f32>, _n: usize) {
        merge_into(y, x, 4096, 15);
    }
    #[kernel]
    fn bad_valid_bit(#[shape(64)] x: Input<f32>, #[shape(64)] y: Output<f32>, _n: usize) {
        merge_into(y, x, 1, 5);
    }
    assert!(is_refused(too_long).message.contains("4096"));
    assert!(is_refused(bad_valid_bit).message.contains("`valid_bit` of 5"));
}

#[test]
fn merge_arguments_that_are_computed() {
    #[kernel(blocks = 1)]
    fn k(#[shape(64)] x: Input<f32>, #[shape(64)] y: Output<f32>, n: usize) {
        merge_into(y, x, n / 16, (n % 16) as u16);
    }
    for (len, valid_bit, words) in [(4096, 15, "is given 4096"), (1, 5, "`valid_bit` of 5"), (8, 15, "unsorted")] {
        let report = faults(k, 16 * len + valid_bit).to_string();
        assert!(report.contains(words) && report.contains("`merge_into` is called at"), "{report}");
    }
}

#[test]
fn overlapping_operands() {
    #[kernel(blocks = 1)]
    fn k(#[shape(64)] x: Input<f32>, #[shape(64)] y: Output<f32>, n: usize) {
        let tile = Tile::load(x, 64);
        abs(tile.skip(n), tile, 32); // error: overlap
        y.store(tile);
    }
    faults(k, 8);
    assert!(launch(Device::simulator(), k, 0).is_ok() && launch(Device::simulator(), k, 32).is_ok());
}

#[test]
fn misaligned_offset() {
    #[kernel(blocks = 1)]
    fn constant(#[shape(64)] x: Input<f32>, #[shape(64)] y: Output<f32>, _n: usize) {
        let tile = Tile::new(128).skip(1).load_from(x); // error: must start on a 32-byte boundary
        y[0] = tile[0];
    }
    #[kernel(blocks = 1)]
    fn computed(#[shape(64)] x: Input<f32>, #[shape(64)] y: Output<f32>, n: usize) {
        let tile = Tile::new(128).skip(n).load_from(x); // error: must start on a 32-byte boundary
        y.store(tile);
    }
    is_refused(constant);
    faults(computed, 1);
    assert!(launch(Device::simulator(), computed, 8).is_ok());
}

#[test]
fn global_copy_out_of_bounds() {
    #[kernel(blocks = 1)]
    fn k(#[shape(64)] x: Input<f32>, #[shape(64)] y: Output<f32>, n: usize) {
        data_copy_out(y[n..], Tile::load(x, 64), 64); // error: reaches `y[1..65]`
    }
    faults(k, 1);
}

#[test]
fn uninitialised_lanes_matter_only_once_they_are_stored() {
    #[kernel(blocks = 1)]
    fn k(#[shape(64)] x: Input<f32>, #[shape(64)] y: Output<f32>, n: usize) {
        let doubled = Tile::load(x[..n], 128).with_len(128) * 2.0;
        y.store(doubled.with_len(64)); // error: uninitialised
    }
    faults(k, 63);
    assert!(launch(Device::simulator(), k, 64).is_ok());
}

#[test]
fn output_left_partly_unwritten() {
    #[rustfmt::skip]
    #[kernel(blocks = 1)] fn k(#[shape(64)] x: Input<f32>, #[shape(64)] y: Output<f32>, n: usize) { // error: 4 elements
        y.store(Tile::load(x[..n], 64));
    }
    faults(k, 60);
}

#[test]
fn two_cores_write_one_output() {
    #[kernel]
    fn k(#[shape(64)] x: Input<f32>, #[shape(64)] y: Output<f32>, n: usize) {
        y[block_index() * n..].store(Tile::load(x[..16], 16)); // error: core 1 writes `y[15
    }
    faults(k, 15);
    assert!(launch(Device::simulator().cores(4), k, 16).is_ok());
}

#[test]
fn stores_that_are_promised_apart_overlap() {
    #[kernel(blocks = 1)]
    fn k(#[shape(64)] x: Input<f32>, #[shape(64)] y: Output<f32>, n: usize) {
        let half = Tile::load(x[..32], 32);
        for turn in 0..2 {
            y[turn * n..].store_apart(half); // error: `y[31..32]`
        }
    }
    assert!(reported(launch(Device::simulator(), k, 31)).message.starts_with("race"));
    assert!(launch(Device::simulator(), k, 32).is_ok());
}

#[test]
fn two_cores_share_a_cache_line() {
    #[kernel]
    fn k(
        #[shape(64)] x: Input<f32>,
        #[shape(64)]
        #[partial]
        y: Output<f32>,
        n: usize,
    ) {
        y[block_index() * n] = x[0]; // error: 64-byte cache line
    }
    faults(k, 15);
    assert!(launch(Device::simulator().cores(4), k, 16).is_ok());
}

#[test]
fn a_barrier_that_would_hang() {
    #[kernel]
    fn k(
        #[shape(64)] x: Input<f32>,
        #[shape(64)]
        #[partial]
        y: Output<f32>,
        n: usize,
    ) {
        if block_index() == n {
            return;
        }
        sync_all(); // error: deadlock: core 3 has ended
        y[16 * block_index()] = x[0];
    }
    faults(k, 3);
    let refusal = launch(Device::simulator().cores(49), k, 49).unwrap_err();
    assert!(matches!(refusal, Error::Refused(_)) && refusal.to_string().contains("49 blocks on a chip of 48"));
}

#[test]
#[rustfmt::skip]
fn a_loop_that_never_ends() {
    #[kernel(blocks = 1)]
    fn k(#[shape(64)] x: Input<f32>, #[shape(64)] y: Output<f32>, n: usize) {
        let mut odd = n;
        while odd != 0 { odd += 2 } // error: a loop may never end
        y.store(Tile::load(x, 64));
    }
    faults(k, 1);
}

#[test]
fn reduction_results_are_aligned_and_feed_no_later_repeat() {
    #[kernel(blocks = 1)]
    fn pairs(#[shape(64)] x: Input<f32>, #[shape(64)] y: Output<f32>, n: usize) {
        let (tile, out) = (Tile::load(x, 64), Tile::filled(0.0, 64));
        whole_reduce_max(out.skip(n), tile, repeats(1), ReduceOrder::VALUE_INDEX); // error: multiple of 8 bytes
        y.store(out);
    }
    #[kernel(blocks = 1)]
    fn in_place(#[shape(64)] x: Input<f32>, #[shape(64)] y: Output<f32>, n: usize) {
        let tile = Tile::filled(x[0], 256);
        whole_reduce_sum(tile.skip(n), tile, repeats(3)); // error: overlap
        y.store(tile.with_len(64));
    }
    #[device]
    fn repeats(repeats: usize) -> ReduceParams {
        ReduceParams { mask: 64, repeats, dst_repeat_stride: 1, src_block_stride: 1, src_repeat_stride: 8 }
    }
    faults(pairs, 1);
    for start in [8, 64, 127] {
        faults(in_place, start);
    }
    for (kernel, n) in [(pairs as Mistaken, 2), (in_place, 0), (in_place, 192)] {
        launch(Device::simulator(), kernel, n).unwrap();
    }
}

#[test]
fn broadcast_onto_one_block() {
    #[kernel(blocks = 1)]
    fn k(#[shape(64)] x: Input<f32>, #[shape(64)] y: Output<f32>, _n: usize) {
        let (out, strides) = (Tile::new(64), FillRepeatParams { dst_block_stride: 0, dst_repeat_stride: 8 });
        brcb(out, Tile::load(x, 64), 1, strides); // error: dst_block_stride
        y.store(out);
    }
    is_refused(k);
}

#[test]
fn what_panics_in_rust_stops_the_kernel_on_both_routes() {
    #[kernel(blocks = 1)]
    fn k(#[shape(64)] _x: Input<f32>, #[shape(64)] y: Output<f32>, n: usize) {
        let (case, operand) = (n / 16, n % 16);
        let (mut array, mut quotient) = ([1, 2, 3], 100);
        let least = i32::MIN + case as i32 / 100;
        match case {
            0 => quotient /= operand,
            1 => quotient = 7 % operand,
            2 => quotient = case.div_ceil(operand),
            3 => quotient = case.next_multiple_of(operand),
            4 => quotient = (least / (2 * operand as i32 - 1)) as usize,
            5 => quotient = (least as i8 % operand as i8) as usize,
            6 => array[3 - operand] = 5,
            7 => quotient = array[3 - operand],
            _ => quotient = [n, case, operand][3 - operand],
        }
        y.store(Tile::filled((quotient as u32 + array[2] as u32) as f32, 64));
    }
    for (case, via) in (0..9).flat_map(|case| [(case, Via::Ir), (case, Via::Cpp)]) {
        let outcome = launch(Device::simulator().via(via), k, 16 * case);
        assert!(matches!(outcome, Err(Error::Fault(_))), "case {case} by {via:?}: {outcome:?}");
        launch(Device::simulator().via(via), k, 16 * case + 1).unwrap();
    }
}

#[test]
fn right_operand_shorter_than_the_left() {
    #[kernel(blocks = 1)]
    fn k(#[shape(64)] x: Input<f32>, #[shape(64)] y: Output<f32>, n: usize) {
        let tile = Tile::load(x, 64);
        y.store(tile + tile.with_len(n)); // error: the right operand has 63 lanes
    }
    reported(launch(Device::simulator(), k, 63));
    launch(Device::simulator(), k, 64).unwrap();
}

#[test]
fn printing_an_f64() {
    #[kernel(blocks = 1)]
    fn k(#[shape(64)] x: Input<f32>, #[shape(64)] y: Output<f32>, _n: usize) {
        println!("{}", x.reinterpret::<f64>()[0]); // error: cannot print an f64
        y.store(Tile::load(x, 64));
    }
    is_refused(k);
}
