//! Sound kernels in which seeded constants are replaced by extreme ones. Each must be refused, fault or run, and
//! nothing may panic on the way.

use std::cell::RefCell;

use asc_kernel::prelude::*;
use asc_runtime::{Device, Program, Scalar};

thread_local! {
    static CHOICES: RefCell<fastrand::Rng> = const { RefCell::new(fastrand::Rng::with_seed(0)) };
}

fn sometimes_extreme(usual: Val<u64>) -> Val<u64> {
    CHOICES.with_borrow_mut(|rng| {
        let power = 1u64 << rng.choice([0, 3, 5, 8, 12, 16, 31, 32, 40, 61, 62, 63]).unwrap();
        let extremes = [power - 1, power, power + 1, power.wrapping_neg()];
        if rng.u8(..8) == 0 { asc_kernel::stage::lit(rng.choice(extremes).unwrap()) } else { usual }
    })
}

#[device]
fn any<T: Integer>(usual: T) -> T {
    sometimes_extreme(usual as u64) as T
}

#[kernel(blocks = 1)]
fn slices(#[shape(any(4usize), any(64usize))] x: Input<f32>, #[shape(64)] y: Output<f32>, n: usize) {
    require!(n <= any(64usize));
    let tile = Tile::load(x.row(any(1)).slice(any(0), any(64)), any(64));
    let part = tile.reinterpret::<u8>().skip(any(0)).reinterpret::<f32>().slice(any(0), any(64));
    y[any(0usize)..any(64usize)].store(part + tile[n * any(0usize) + any(3usize)]);
}

#[kernel(blocks = 1)]
fn loops(#[shape(256)] x: Input<f32>, #[shape(256)] y: Output<f32>, n: usize) {
    for span in (any(0usize)..any(256usize)).chunks(any(64)).pipelined(any(2)) {
        let tile = Tile::load(x[span], any(64));
        for i in (any(0usize)..=n + any(0usize)).step_by(any(4)).rev() {
            adds(tile[i * any(0usize)..], tile, 1.0, any(8usize) << any(0u32));
        }
        y[span].store(tile);
    }
}

#[kernel(blocks = 1)]
fn sorts(#[shape(256)] x: Input<f32>, #[shape(64)] y: Output<f32>, n: usize) {
    let tile = Tile::load(x.slice(0, any(256)), any(256));
    let sorted = sort_descending(tile, iota(any(256), any(256)));
    let merged = merge(sorted.part(any(0), n, any(32)), sorted.skip(any(128)));
    y.store(merged.with_len(any(64)).scores());
}

#[kernel(blocks = 1)]
fn masks(#[shape(128)] x: Input<i32>, #[shape(1)] y: Output<i32>, n: usize) {
    let tile = Tile::load(x, any(128)).with_len(n + any(100usize));
    let kept = tile.compress(tile > any(0i32)).prefix_sum();
    y[0] = tile.gather(iota(any(8), any(8))).sum() + kept.reduce_max() / any(1i32) % any(7i32);
}

#[kernel(blocks = 1)]
fn instructions(#[shape(128)] x: Input<f32>, #[shape(64)] y: Output<f32>, n: usize) {
    let (tile, records) = (Tile::filled(0.0, 128), Tile::filled(0.0, any(512)));
    let rows = DataCopyParams { block_count: any(2), block_len: any(4), src_gap: any(0), dst_gap: any(0) };
    data_copy_rows_in(tile, x, rows);
    let strides = FillRepeatParams { dst_block_stride: any(1), dst_repeat_stride: any(8) };
    duplicate(tile, 1.0, (any(n), any(1), strides));
    sort32(records, tile, Tile::filled(0, 128), any(2));
    let element_lengths = [any(32), any(32), 0, 0];
    let info =
        MrgSort4Info { element_lengths, is_exhausted_suspension: false, valid_bit: any(3), repeat_times: any(1) };
    mrg_sort(records[256..], MrgSortSrcList(records, records[64..], records, records), info);
    data_copy_pad_out(y, records, DataCopyExtParams::contiguous(any(256)));
}

#[test]
fn no_constant_makes_the_compiler_or_the_simulator_panic() {
    let kernels = [
        slices().definition(),
        loops().definition(),
        sorts().definition(),
        masks().definition(),
        instructions().definition(),
    ];
    let device = Device::simulator().fuel(1 << 16).profile();
    for definition in kernels {
        let (mut refused, mut ran) = (0, 0);
        for seed in 0..200 {
            println!("{}, seed {seed}", definition.name);
            CHOICES.set(fastrand::Rng::with_seed(seed));
            let said = match asc_codegen::compile(definition.build()) {
                Ok(kernel) => {
                    let _ = (kernel.to_string(), asc_codegen::emit_cpp(&kernel), asc_codegen::emit_launcher(&kernel));
                    let (program, n) = (Program::new(kernel), [Scalar::from_int(asc_ir::Dtype::U64, 8)]);
                    let is_small = |shape: &Vec<usize>| shape.iter().product::<usize>() < 1 << 20;
                    if !device.plan(&program, &n).is_ok_and(|launch| launch.shapes.iter().all(is_small)) {
                        continue;
                    }
                    let fault = device.run_sample(&program, &n).err();
                    ran += u32::from(fault.is_none());
                    fault.map(|fault| fault.to_string()).unwrap_or_default()
                }
                Err(report) => {
                    refused += 1;
                    report.to_string()
                }
            };
            assert!(!said.contains("panicked") && !said.contains("internal error"), "{said}");
        }
        assert!(refused > 0 && ran > 0, "`{}`: {refused} were refused, and {ran} ran", definition.name);
    }
}
