//! Instructions with masks and strides, two-dimensional and atomic copies, and barriers.

use asc_kernel::prelude::*;
use asc_runtime::Error;

use crate::harness::devices;

fn counting<const N: usize>() -> [i32; N] {
    std::array::from_fn(|position| position as i32)
}

#[test]
fn masks_and_strides_choose_the_lanes() {
    #[kernel(blocks = 1)]
    fn strided(#[shape(256)] x: Input<i32>, #[shape(4, 256)] out: Output<i32>, first: usize, bits: u64) {
        let source = Tile::load(x, 256);
        let [a, b, c, d] = [source.copied(), source.copied(), source.copied(), source.copied()];
        duplicate(a, -1, (first, 2, FillRepeatParams { dst_block_stride: 2, dst_repeat_stride: 16 }));
        adds(
            b,
            source,
            1000,
            ([bits, 0], 3, UnaryRepeatParams { src_repeat_stride: 1, ..UnaryRepeatParams::contiguous() }),
        );
        let broadcast =
            BinaryRepeatParams { src1_block_stride: 0, src1_repeat_stride: 2, ..BinaryRepeatParams::contiguous() };
        sub(c, source, source, (first, 4, broadcast));
        copy(d, source, ([bits, 0], 2, UnaryRepeatParams { src_block_stride: 3, ..UnaryRepeatParams::contiguous() }));
        for (row, tile) in [a, b, c, d].enumerate().unrolled() {
            out.row(row).store(tile);
        }
    }
    for device in devices() {
        for (first, bits) in [(1, 1 << 63), (13, 0xF0F0_0000_0001_8001u64), (64, u64::MAX)] {
            let (mut out, mut expected) = ([0; 1024], [counting::<256>(); 4]);
            device.launch(strided, (&counting::<256>(), &mut out, first, bits)).unwrap();
            for (repeat, lane) in (0..4).flat_map(|repeat| (0..64).map(move |lane| (repeat, lane))) {
                let at = |block_stride: usize, repeat_stride: usize| {
                    (repeat * repeat_stride + lane / 8 * block_stride) * 8 + lane % 8
                };
                let (is_first, is_set) = (lane < first, bits >> lane & 1 == 1);
                let writes = [
                    (is_first && repeat < 2, at(2, 16), -1),
                    (is_set && repeat < 3, at(1, 8), at(1, 1) as i32 + 1000),
                    (is_first, at(1, 8), (at(1, 8) - at(0, 2)) as i32),
                    (is_set && repeat < 2, at(1, 8), at(3, 8) as i32),
                ];
                for (row, (_, position, value)) in writes.into_iter().enumerate().filter(|(_, write)| write.0) {
                    expected[row][position] = value;
                }
            }
            assert_eq!(out, *expected.as_flattened());
        }
    }
}

#[test]
fn rows_are_copied_with_gaps_and_padding() {
    #[kernel(blocks = 1)]
    fn windows(#[shape(3, 24)] x: Input<i32>, #[shape(3, 24)] out: InOut<i32>) {
        let (blocks, spread, padded) = (Tile::new(24), Tile::new(40), Tile::new(24));
        data_copy_rows_in(blocks, x[8..], DataCopyParams { block_count: 3, block_len: 1, src_gap: 2, dst_gap: 0 });
        data_copy_rows_local(spread, blocks, DataCopyParams { block_count: 3, block_len: 1, src_gap: 0, dst_gap: 1 });
        data_copy_rows_out(out, spread, DataCopyParams { block_count: 3, block_len: 1, src_gap: 1, dst_gap: 2 });
        let pad = DataCopyPadExtParams { is_pad: true, left_padding: 1, right_padding: 2, padding_value: -5 };
        let rows = DataCopyExtParams { block_count: 3, block_len: 12, src_stride: 84, dst_stride: 0 };
        data_copy_pad_in(padded, x[1..], rows, pad);
        data_copy_pad_out(out[9..], padded, DataCopyExtParams { block_len: 20, src_stride: 0, dst_stride: 76, ..rows });
    }
    for device in devices() {
        let mut out = [-1; 72];
        device.launch(windows, (&counting::<72>(), &mut out)).unwrap();
        for (row, start) in out.chunks(24).zip([0, 24, 48]) {
            let padded = [-1, -5, start + 1, start + 2, start + 3, -5];
            assert_eq!(row, (start + 8..start + 16).chain(padded).chain([-1; 10]).collect::<Vec<_>>());
        }
    }
}

#[test]
fn reductions_give_a_result_for_each_repeat_block_or_pair() {
    #[kernel(blocks = 1)]
    fn reduce(#[shape(128)] x: Input<f32>, #[shape(7, 64)] out: Output<f32>) {
        let (tile, results) = (Tile::load(x, 128), Tile::filled(0.0, 7 * 64));
        let (some, all) = (ReduceParams::contiguous(10, 2), ReduceParams::contiguous(64, 2));
        whole_reduce_sum(results, tile, some);
        whole_reduce_max(results[64..], tile, some, ReduceOrder::VALUE_INDEX);
        whole_reduce_min(results[128..], tile, some, ReduceOrder::ONLY_VALUE);
        block_reduce_sum(results[192..], tile, all);
        block_reduce_max(results[256..], tile, all);
        block_reduce_min(results[320..], tile, all);
        pair_reduce_sum(results[384..], tile, all);
        out.store(results);
    }
    let x = counting::<128>().map(|position| (position * 37 % 101) as f32);
    let sum = |part: &[f32]| part.iter().sum();
    let most = |part: &[f32]| part.iter().copied().fold(f32::MIN, f32::max);
    let least = |part: &[f32]| part.iter().copied().fold(f32::MAX, f32::min);
    let lane = |part: &[f32]| f32::from_bits(part.iter().position(|&x| x == most(part)).unwrap() as u32);
    let firsts = [&x[..10], &x[64..74]];
    let expected: [Vec<f32>; 7] = [
        firsts.map(sum).into(),
        firsts.iter().flat_map(|part| [most(part), lane(part)]).collect(),
        firsts.map(least).into(),
        x.chunks(8).map(sum).collect(),
        x.chunks(8).map(most).collect(),
        x.chunks(8).map(least).collect(),
        x.chunks(2).map(sum).collect(),
    ];
    for device in devices() {
        let mut out = [0.0; 7 * 64];
        device.launch(reduce, (&x, &mut out)).unwrap();
        for (row, expected) in out.chunks(64).zip(&expected) {
            assert_eq!(row[..expected.len()], *expected);
        }
    }
}

#[test]
fn a_suspended_merge_says_how_far_it_got() {
    #[kernel(blocks = 1)]
    fn suspend(#[shape(2, 8)] records: Input<f32>, #[shape(2)] taken: Output<u32>) {
        let (tile, mut counts) = (Tile::load(records, 16), [0; 4]);
        let queues = MrgSortSrcList(tile, tile[8..], tile, tile);
        mrg_sort_counted(Tile::new(16), queues, [4, 4, 0, 0], &mut counts, 3, 1, true);
        (taken[0], taken[1]) = (counts[0], counts[1]);
    }
    let records = [9.0, 7.0, 2.0, 1.0, 8.0, 6.0, 5.0, 4.0].map(|score| [score, 0.0]);
    for device in devices() {
        let mut taken = [0; 2];
        // A hostile simulator may stop earlier.
        device.hostile(None).launch(suspend, (records.as_flattened(), &mut taken)).unwrap();
        assert_eq!(taken, [2, 4]);
    }
}

#[test]
fn atomic_copies_combine_what_all_blocks_give() {
    #[kernel(blocks = 5)]
    fn combine(#[shape(3, 3)] out: InOut<i32>) {
        let mine = iota(3, 8) * block_index() as i32;
        for (row, mode) in [AtomicMode::ADD, AtomicMode::MAX, AtomicMode::MIN].enumerate().unrolled() {
            data_copy_atomic(out.row(row), mine, DataCopyExtParams::contiguous(12), mode);
        }
    }
    for device in devices() {
        let mut out = [5; 9];
        device.launch(combine, (&mut out,)).unwrap();
        assert_eq!(out, [5, 15, 25, 5, 5, 8, 0, 0, 0]);
    }
}

#[test]
fn sync_all_shows_each_block_what_the_others_wrote() {
    #[kernel(blocks = 4)]
    fn pass_on(#[shape(4, 8)] out: Output<i32>, #[shape(4, 8)] shared: Workspace<i32>, rounds: u32) {
        let (me, tile) = (block_index(), Tile::filled(block_index() as i32, 8));
        for _ in 0..rounds {
            shared.row(me).store(tile);
            sync_all();
            tile.load_from(shared.row((me + 1) % 4));
            sync_all();
        }
        out.row(me).store(tile);
    }
    for device in devices() {
        let mut out = [0; 32];
        device.launch(pass_on, (&mut out, 3)).unwrap();
        assert_eq!(out, *[3, 0, 1, 2].map(|block| [block; 8]).as_flattened());
    }
}

/// The cores of a thread take turns with one Unified Buffer.
#[test]
fn each_block_keeps_its_own_tiles_across_barriers() {
    #[kernel(blocks = 4)]
    fn accumulate(#[shape(4, 8)] out: Output<i32>, rounds: u32) {
        let (me, mut carried) = (block_index() as i32, Tile::filled(0, 8));
        let step = Tile::filled(me, 8);
        for round in 0..rounds {
            sync_all();
            let sum = carried + step;
            let chosen = if round % 2 == 0 { sum * 2 } else { sum };
            sync_all();
            carried = chosen + 1;
        }
        out.row(block_index()).store(carried);
    }
    let expected = [0, 1, 2, 3].map(|me| [(0..3).fold(0, |carried, round| (carried + me) * (2 - round % 2) + 1); 8]);
    for device in devices().into_iter().chain([asc_runtime::Device::simulator().sanitize(false)]) {
        let mut out = [0; 32];
        device.launch(accumulate, (&mut out, 3)).unwrap();
        assert_eq!(out, *expected.as_flattened());
    }
}

#[test]
fn a_misaligned_offset_known_only_at_run_time_stops_the_simulator() {
    #[kernel(blocks = 1)]
    fn load_at(#[shape(8)] x: Input<i32>, #[shape(8)] y: Output<i32>, at: usize) {
        y.store(Tile::new(32)[at..].load_from(x));
    }
    for device in devices() {
        let mut y = [0; 8];
        device.launch(load_at, (&counting::<8>(), &mut y, 8)).unwrap();
        assert_eq!(y, counting());
        let error = device.launch(load_at, (&counting::<8>(), &mut y, 1)).unwrap_err();
        assert!(matches!(error, Error::Fault(_)) && error.to_string().contains("32-byte"), "{error}");
    }
}
