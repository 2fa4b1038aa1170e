//! Cuts each row to a length that only the device knows.

use asc_kernel::prelude::*;

const TILE_BYTES: usize = 16384;

/// Overwrites each row from its length on, with all ones or all zeros. A length is taken to lie from 0 to `cols`.
#[kernel(
    fill_tails_b8 = <u8>, fill_tails_b16 = <u16>, fill_tails_b32 = <u32>, fill_tails_b64 = <u64>,
    snapshot(fill_tails_b32),
    blocks = rows.min(core_count()).max(1),
)]
pub fn fill_tails<W: Element>(
    #[shape(rows)] lens: Input<i64>,
    #[shape(rows, cols)] x: InOut<W>,
    rows: usize,
    cols: usize,
    with_ones: bool,
) {
    let filler = Tile::filled(if with_ones { u16::MAX } else { 0 }, TILE_BYTES / 2).reinterpret::<W>();
    for row in my_share(0..rows) {
        let kept = (lens[row].max(0) as usize).min(cols);
        for span in (kept..cols).chunks(filler.len()) {
            x.row(row)[span].store(filler.with_len(span.len));
        }
    }
}
