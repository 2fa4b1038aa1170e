//! How long rows are cut up for the cores. Costs are in passes of the sort unit over one element, and only compared.

use asc_runtime::{Device, Dtype};

use crate::kernels::{MAX_BLOCKS, MOST_CANDIDATES, MOST_SELECTED, tile_len, whole_row_len};

/// What a piece costs beyond its elements.
const PIECE_COST: usize = 2048;
/// Starting a core for fewer elements than this takes longer than it saves.
const LEAST_SHARE: usize = 1024;

/// How many cores can work together. They meet at barriers, so the chip must have them all.
fn available(device: &Device) -> usize {
    device.core_count().min(device.chip_model().cores as usize).min(MAX_BLOCKS)
}

/// How many cores sort this many elements.
pub(crate) fn cores(device: &Device, elements: usize) -> usize {
    // A single core needs no barriers, which pays for a few more elements.
    if elements <= 2 * LEAST_SHARE { 1 } else { (elements / LEAST_SHARE).min(available(device)) }
}

/// How many cores route this many slots. Each has fewer to sort, but all read what each has noted of every expert.
pub(crate) fn routing_cores(device: &Device, slots: usize, experts: usize) -> usize {
    let balanced = (80 * slots / (experts + 500)).isqrt();
    if 2 * slots <= 3 * LEAST_SHARE { 1 } else { balanced.clamp(1, available(device)) }
}

/// The number of pieces for each row, among `choices`, that leaves the busiest core with the least.
fn best_cut(rows: usize, cols: usize, cores: usize, choices: impl Iterator<Item = usize>, passes: usize) -> usize {
    let cost = |&pieces: &usize| (rows * pieces).div_ceil(cores) * (cols.div_ceil(pieces) * passes + PIECE_COST);
    choices.min_by_key(cost).expect("there is a choice")
}

/// How many elements are sorted into each of the first runs: as suits the cores, for the fewest levels of merges.
pub(crate) fn span(dtype: Dtype, rows: usize, cols: usize, cores: usize) -> usize {
    let fewest = cols.div_ceil(tile_len(dtype.size()));
    let most = std::iter::successors(Some(4), |runs| Some(4 * runs)).find(|&runs| runs >= fewest).unwrap_or(fewest);
    cols.div_ceil(best_cut(rows, cols, cores, fewest..=most.min(fewest + cores), 5)).next_multiple_of(32)
}

/// Whether rows are better sorted each on one core at once, although the cores may not all get as many.
pub(crate) fn are_whole(dtype: Dtype, rows: usize, cols: usize, cores: usize) -> bool {
    let by_runs = rows * cols / cores * 5 / 4 + 2 * PIECE_COST;
    cols <= whole_row_len(dtype.size()) && 2 * rows > cores && rows.div_ceil(cores) * cols <= by_runs
}

/// Whether the best `k` of each row are selected sooner than the rows are sorted.
pub(crate) fn is_worth_selecting(dtype: Dtype, rows: usize, cols: usize, k: usize, cores: usize) -> bool {
    match k {
        // Short rows are sorted many at a time, and for so small a k only their groups' best are merged.
        ..=16 => cols >= 2048,
        17..=512 => cols > tile_len(dtype.size()) || cols >= 1024 + 6 * k,
        // Only a few segments can each give so many, and they must keep most of the cores busy.
        _ => k <= MOST_SELECTED && cols >= 8 * k && 2 * rows * (MOST_CANDIDATES / k) >= cores,
    }
}

/// Into how many segments each row is cut for selecting.
pub(crate) fn segments(rows: usize, cols: usize, cores: usize) -> usize {
    best_cut(rows, cols, cores, 1..=cores, 1)
}
