//! Times IR construction, passes and emission in process, and prints the medians as JSON.
//! `crates/asc-build/benches/compare.py` sets them beside pyasc's.

use std::time::Instant;

use asc_kernel::Definition;
use asc_kernel::prelude::*;

/// `argsort_rows`, the largest example, `N` times over.
#[kernel(argsort_x1 = <1>, argsort_x10 = <10>, argsort_x100 = <100>)]
fn repeated<const N: usize>(
    #[shape(N, rows, cols)] scores: Input<f32>,
    #[shape(N, rows, cols)] order: Output<i64>,
    rows: usize,
    cols: usize,
) {
    require!(cols <= 4096);
    for copy in (0..N).unrolled() {
        let positions = iota(cols, 4096);
        for row in my_share(copy * rows..(copy + 1) * rows) {
            let sorted = sort_descending(Tile::load(scores.row(row), 4096), positions);
            order.row(row).store(sorted.payloads().cast::<i64>());
        }
    }
}

fn median_ms(definition: &Definition) -> f64 {
    let (mut times, begun) = (Vec::new(), Instant::now());
    while times.len() < 9 || begun.elapsed().as_millis() < 500 {
        let start = Instant::now();
        std::hint::black_box(asc_codegen::emit_cpp(&asc_codegen::compile(definition.build()).expect("it compiles")));
        times.push(start.elapsed());
    }
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e3
}

fn main() {
    let kernels = [
        dsl_examples::merge_four_queues().definition(),
        dsl_examples::vector_add_pipelined().definition(),
        dsl_examples::argsort_rows().definition(),
        argsort_x1().definition(),
        argsort_x10().definition(),
        argsort_x100().definition(),
    ];
    println!("{}", kernels.into_iter().map(|kernel| (kernel.name, median_ms(kernel))).collect::<serde_json::Value>());
}
