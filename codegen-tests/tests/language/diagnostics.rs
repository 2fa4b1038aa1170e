//! What the compiler says of each mistake that rustc cannot see.

use asc_kernel::prelude::*;

/// Defines a test that snapshots the report on a kernel.
macro_rules! refused {
    ($($(#[$options:meta])+ fn $name:ident $params:tt $body:block)*) => {$(
        #[test]
        fn $name() {
            $(#[$options])+
            fn $name $params $body
            let report = asc_codegen::compile($name().definition().build()).map(drop).unwrap_err();
            insta::assert_snapshot!(without_line_numbers(&report.to_string()));
        }
    )*};
}

/// Keeps the quoted lines but not their numbers, so that an edit to this file changes only its own snapshot.
fn without_line_numbers(report: &str) -> String {
    let lines = report.lines().map(|line| {
        let line = line.trim_start().trim_start_matches(|c: char| c.is_ascii_digit()).trim_start();
        line.split_once(".rs:").map_or(line.to_owned(), |(before, _)| format!("{before}.rs"))
    });
    lines.collect::<Vec<_>>().join("\n")
}

#[device]
fn factorial(n: u32) -> u32 {
    if n == 0 { 1 } else { n * factorial(n - 1) }
}

#[device]
fn forever(n: u32) -> u32 {
    forever(n) + forever(n + 1)
}

fn host_code_that_panics() -> Val<u32> {
    panic!("as the test intends")
}

refused! {
    #[kernel]
    fn overflow_of_the_unified_buffer(#[shape(n)] x: Input<f32>, #[shape(n)] y: Output<f32>, n: usize) {
        for span in (0..n).chunks(16384).pipelined(2) {
            let loaded = Tile::load(x[span], 16384);
            let doubled = loaded * 2.0;
            y[span].store(doubled);
        }
    }

    #[kernel]
    fn enormous_tile(#[shape(8)] y: Output<f32>) {
        let huge = Tile::filled(0.0, usize::MAX).with_len(8);
        y.store(huge);
    }

    #[kernel]
    fn misaligned_tiles(#[shape(8)] x: Input<f32>, n: usize) {
        let tile = Tile::new(64);
        tile[1..].load_from(x);
        tile[8..].load_from(x);
        tile[8 * n + 2..].load_from(x);
    }

    #[kernel]
    fn capacities_not_known_in_time(#[shape(n)] x: Input<f32>, n: usize) {
        Tile::load(x, n);
        let mut tile = Tile::filled(0.0f32, 8);
        for _ in 0..n {
            let _ = tile + 1.0;
            tile = Tile::filled(0.0, 16);
        }
    }

    #[kernel]
    fn numbers_beyond_an_instructions_limits(#[shape(64)] x: Input<f32>) {
        let (scores, payloads) = (Tile::filled(0.0f32, 8192), Tile::filled(0, 8192));
        let records = Tile::new(16384);
        sort32(records, scores, payloads, 256);
        data_copy_in(scores, x, 7);
        cast(payloads.reinterpret::<i32>(), scores, RoundMode::ODD, 8);
        let element_lengths = [4096, 1, 1, 1];
        let info = MrgSort4Info { element_lengths, is_exhausted_suspension: false, valid_bit: 5, repeat_times: 1 };
        mrg_sort(records, MrgSortSrcList(scores, scores, scores, scores), info);
    }

    #[kernel]
    fn accesses_beyond_the_end(#[shape(8)] x: Input<f32>, #[shape(8)] y: Output<f32>) {
        let tile = Tile::filled(0.0, 16);
        adds(tile, tile, 1.0, 17);
        y.store(tile);
        y[0] = x[8];
    }

    #[kernel]
    fn overlapping_operands() {
        let tile = Tile::filled(0.0f32, 64);
        adds(tile[8..], tile, 1.0, 32);
        sort32(tile, tile, Tile::filled(0, 32), 1);
    }

    #[kernel]
    fn things_never_written(#[shape(8)] y: Output<f32>, #[shape(8)] _forgotten: Output<f32>) {
        let fresh = Tile::new(8);
        y.store(fresh);
    }

    #[kernel]
    fn tile_kept_from_an_earlier_iteration(#[shape(8)] y: Output<f32>, n: u32) {
        let mut kept = Tile::filled(0.0, 8);
        for i in 0..n {
            let fresh = Tile::filled(i as f32, 8);
            y.store(kept);
            if i % 3 == 0 {
                kept = fresh;
            }
        }
    }

    #[kernel]
    fn pipelines_that_need_too_many_flags(#[shape(8)] x: Input<f32>, #[shape(8)] y: Output<f32>, n: usize) {
        for _ in (0..n).pipelined(4) {
            let outer = Tile::load(x, 8);
            for _ in (0..n).pipelined(4) {
                y.store(Tile::load(x, 8) + outer);
            }
        }
    }

    #[kernel]
    fn schedules_not_known_in_time(n: usize) {
        for _ in (0..n).pipelined(5) {}
        for _ in (0..n).unrolled() {}
    }

    #[kernel]
    fn mode_chosen_at_run_time(up: bool) {
        let mode = if up { RoundMode::CEIL } else { RoundMode::FLOOR };
        Tile::filled(0.5f32, 8).cast_with::<i32>(mode);
    }

    #[kernel]
    fn misplaced_requirements(#[shape(1)] x: Input<u32>, n: usize) {
        require!(x[0] > 1);
        require!(size_of::<u32>() == 2);
        if n > 1 {
            require!(n < 9);
        }
        print!("{}", core_count());
    }

    #[kernel(blocks = block_count())]
    fn contract_beyond_the_host(#[shape(block_index())] _x: Input<u32>) {}

    #[kernel(sample(n = 9))]
    fn sample_that_breaks_the_contract(n: usize) {
        require!(n < 9);
    }

    #[kernel]
    fn mistakes_with_scalars(#[shape(1)] out: Output<f32>, n: u32) {
        let (pair, half) = ([1.0, 2.0], 0.5);
        out[0] = pair[2];
        out[0] = (n as f64 * half) as f32;
    }

    #[kernel]
    fn writes_through_mut_handles(#[shape(8)] mut x: Input<f32>) {
        let mut tile = Tile::load(x, 8);
        x[0] = 1.0;
        tile[..4] = tile[4..];
    }

    #[kernel]
    fn certain_panic(n: u32) {
        print!("{}", n / (n - n));
    }

    #[kernel]
    fn recursion_on_a_run_time_value(n: u32) {
        factorial(n);
    }

    #[kernel]
    fn recursion_without_end() {
        forever(0);
    }

    #[kernel]
    fn unrolling_without_end() {
        for _ in (0..u64::MAX).unrolled() {}
    }

    #[kernel]
    fn panic_in_host_code() {
        host_code_that_panics();
    }
}

#[test]
fn recursion_with_large_frames_does_not_overflow_the_stack() {
    #[device]
    fn descend(mut table: [u32; 1024], n: u32) -> u32 {
        table[0] += 1;
        if n == 0 { table[0] } else { descend(table, n - 1) }
    }
    #[kernel]
    fn deep(n: u32) {
        descend([0; 1024], n);
    }
    let report = asc_codegen::compile(deep().definition().build()).map(drop).unwrap_err();
    assert!(report.to_string().contains("nest"), "{report}");
}

#[test]
fn kernels_with_one_symbol() {
    #[kernel]
    fn twin() {}
    #[kernel]
    fn _twin() {}
    let report = asc_codegen::check_names(&[twin, _twin].map(|kernel| kernel().definition().build())).unwrap_err();
    insta::assert_snapshot!(without_line_numbers(&report.to_string()));
}
