//! Prints the tables of `docs/comparison.md`: the operators beside their baselines, in modelled time.

mod jobs;
mod vendor;

use asc_runtime::{Bounds, Chip};

use crate::jobs::Times;

/// The least time in which the sort units of all cores could sort `rows` rows of `cols`: one pass for the groups of 32,
/// and the shallowest tree of four-way merges.
fn sort_unit_bound([rows, cols]: [usize; 2]) -> Bounds {
    let (chip, groups) = (Chip::default(), cols.div_ceil(32));
    let depth = groups.ilog(4);
    let beyond = groups - 4usize.pow(depth);
    let merged_groups = groups * (1 + depth as usize) + beyond + beyond.div_ceil(3);
    chip.timing().sorted_record * ((rows * 32 * merged_groups) as f64 / f64::from(chip.cores * chip.megahertz))
}

/// A measured time has no range.
fn shown(time: Bounds) -> String {
    if time.low == time.high { time.low.to_string() } else { format!("{time:.1}") }
}

/// The last cells of a row.
fn compared(against: &str, [ours, theirs]: Times) -> String {
    let (low, high) = (theirs.low / ours.low, theirs.high / ours.high);
    format!("{ours:.1} | {against} | {} | {low:.2}×, {high:.2}× |", shown(theirs))
}

fn large_jobs() {
    println!(
        "| Work | Sort unit's bound | Ours | Against | Its time | Speed-up: low, high |\n|---|--:|--:|---|--:|--:|"
    );
    let row = |work: &str, against: &str, sorted: [usize; 2], times: Times| {
        println!("| {work} | {:.1} | {}", sort_unit_bound(sorted), compared(against, times));
    };
    for (shape, against) in [
        ([4800, 1024], "copy-back sort"),
        ([16384, 128], "copy-back sort"),
        ([1, 65536], "merge tree"),
        ([4, 151_936], "merge tree"),
        ([1, 1 << 20], "merge tree"),
    ] {
        row(&format!("`float32` argsort {shape:?}"), against, shape, jobs::argsort(shape));
    }
    for shape in [[2, 129_280], [32, 128_256]] {
        let work = format!("sampler {shape:?}, k = 50, p = 0.9");
        row(&work, "full sort, then mask", [shape[0], 50], jobs::sampler(shape, 50, 0.9));
    }
    row("routing, 65536 ids, 256 experts", "routing sort", [1, 65536], jobs::routing(65536, 256));
    let times = [jobs::topk([2, 131_072], 64)[0], Bounds::exactly(20.0)];
    row("top-k [2, 131072], k = 64", "the vendor's, *measured*", [2, 64], times);
    row("top-k [4, 151936], k = 50", "our full sort", [4, 50], jobs::topk([4, 151_936], 50));
    for (keys, bits) in [("ids below 2^24", 24), ("all 64 bits", 64)] {
        let work = format!("`int64` argsort [1, 1048576], {keys}");
        row(&work, "our `float32`", [1, 1 << 20], jobs::argsort_int64(1 << 20, bits));
    }
    row("`unique_by_key`, 2^24 `int32` keys and values", "copying them", [0, 1], jobs::unique_by_key(1 << 24));
}

fn sweep() {
    println!("\n| Work | Ours | Against | Its time | Speed-up: low, high |\n|---|--:|---|--:|--:|");
    let row = |work: String, against: &str, times: Times| println!("| {work} | {}", compared(against, times));
    match std::env::var_os("PYASC_PYTHON") {
        Some(python) => [[4800, 1024], [16384, 128]].into_iter().for_each(|shape| {
            row(
                format!("argsort {shape:?}, descending"),
                "pyasc's kernel",
                jobs::argsort_by_pyasc(python.as_ref(), shape),
            )
        }),
        None => eprintln!("pyasc's kernel is left out, since PYASC_PYTHON names no interpreter that has it"),
    }
    let short = [[1, 8], [1, 1000], [8, 256], [48, 4096], [200_000, 5], [30_000, 33], [3000, 700], [1000, 2049]];
    let long = [[1, 4097], [250, 4097], [100, 8160], [1, 8193], [64, 16385], [96, 50_000], [3, 300_001]];
    for shape in short.into_iter().chain(long) {
        row(
            format!("argsort {shape:?}"),
            if shape[1] <= 8160 { "copy-back sort" } else { "merge tree" },
            jobs::argsort(shape),
        );
    }
    row("argsort [4, 151936], sorted already".into(), "merge tree", jobs::argsort_sorted([4, 151_936]));
    for shape in [[1000, 1000], [300_000, 3]] {
        row(format!("argsort {shape:?}, axis 0"), "transposes and those", jobs::argsort_columns(shape));
    }
    for (shape, k) in [([1, 256], 8), ([16384, 256], 8), ([4096, 1200], 8), ([2000, 4095], 512), ([8, 8000], 2048)] {
        row(format!("top-k {shape:?}, k = {k}"), "copy-back sort", jobs::topk_of_short_rows(shape, k));
    }
    for (shape, k, against, measured) in [
        ([4, 131_072], 4096, "the vendor's, *measured*", 44.7),
        ([64, 129_280], 1024, "the vendor's, *measured* on a 910B4", 476.0),
    ] {
        row(format!("top-k {shape:?}, k = {k}"), against, [jobs::topk(shape, k)[0], Bounds::exactly(measured)]);
    }
    for (shape, k) in [
        ([1, 32000], 40),
        ([1, 151_936], 1),
        ([8, 50257], 400),
        ([8, 50257], 1000),
        ([100, 32000], 20),
        ([1, 1024], 50),
        ([1024, 1000], 50),
    ] {
        row(format!("sampler {shape:?}, k = {k}, p = 0.9"), "full sort, then mask", jobs::sampler(shape, k, 0.9));
    }
    for ks in [&[1, 50, 2048, 151_936][..], &[50, 50, 50, 151_936], &[151_936; 4]] {
        row(
            format!("sampler [4, 151936], k = {ks:?}, p = 0.9"),
            "our full sort",
            jobs::sampler_by_row(151_936, ks, 0.9),
        );
    }
    for (len, experts) in [(8, 256), (64, 256), (256, 256), (1024, 256), (2048, 256), (6081, 128), (300_000, 896)] {
        row(format!("routing, {len} ids, {experts} experts"), "routing sort", jobs::routing(len, experts));
    }
}

fn main() {
    large_jobs();
    sweep();
}
