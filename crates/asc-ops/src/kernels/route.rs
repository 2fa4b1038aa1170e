//! Routing tokens to experts: one sort by expert, and, since the chip cannot scatter, a second to invert it.

use asc_kernel::prelude::*;

use super::by_scores::sort_by_scores;
use super::cores::{MAX_BLOCKS, meet};
use super::runs::{Level, Rows, Scratch, tile_len};
use super::scores::{Scorer, Sink};
use crate::MAX_AXIS;

/// How many experts are counted at a time.
const COUNTED: usize = 511;
/// The bits of the score of 0. Numbers below 2^30 count down from it through normal floats.
const FIRST_SCORE: i32 = 0x7F00_0000;

/// Turns numbers into scores that put the least first, and back, in place.
#[device]
fn mirrored(numbers: Tile<i32>) -> Tile<i32> {
    muls(numbers, numbers, -1, numbers.len());
    adds(numbers, numbers, FIRST_SCORE, numbers.len());
    numbers
}

/// Orders ids by their place among `count` experts from `first`, and all others after them.
#[device]
struct ByExpert {
    first: i32,
    count: i32,
}

#[device]
impl<T: Element + ConvertsTo<i32>> Scorer<T> for ByExpert {
    fn scores(self, ids: Tile<T>) -> (Tile<f32>, bool) {
        let places = ids.cast::<i32>();
        maxs(places, places, self.first - 1, places.len());
        mins(places, places, self.first + self.count, places.len());
        adds(places, places, -self.first, places.len());
        // What lies below is -1 by now.
        max(places, places, (places >> 31) * -self.count, places.len());
        (mirrored(places).reinterpret(), true)
    }
}

#[device]
struct ByTag;

#[device]
impl Scorer<i32> for ByTag {
    fn scores(self, tags: Tile<i32>) -> (Tile<f32>, bool) {
        (mirrored(tags).reinterpret(), true)
    }
}

/// For each of `bounds`, how many of the ascending `sorted` are below it. No difference of the two may overflow.
#[device]
fn count_below(sorted: Tile<i32>, bounds: Tile<i32>) -> Tile<i32> {
    let (counts, mut step) = (bounds.like().fill(0), 1 << sorted.len().ilog2());
    while step > 0 {
        let tried = (counts + step).min(sorted.len() as i32);
        let is_below = (sorted.gather(tried - 1) - bounds) >> 31;
        max(counts, counts, tried & is_below, counts.len());
        step /= 2;
    }
    counts
}

/// Takes the slots in order of their experts.
#[device]
struct Grouped {
    order: Output<i64>,
    counts: Output<i64>,
    /// Twice each slot, plus 1 if it is dropped.
    tags: Workspace<i32>,
}

#[device]
impl Sink for Grouped {
    fn store(self, at: usize, sorted: Records<f32>) {
        let (places, slots) = (mirrored(sorted.scores().reinterpret()), sorted.payloads_below(self.order.len()));
        let dropped = (places * -1 + (self.counts.len() as i32 - 1)) >> 31;
        self.order.slice(at, sorted.len()).store((slots | dropped).cast());
        self.tags.slice(at, sorted.len()).store(slots * 2 - dropped);
        let present = places[0] as usize..(places[sorted.len() - 1] as usize + 1).min(self.counts.len());
        for experts in present.chunks(COUNTED) {
            let lanes = iota(experts.len + 1, COUNTED + 1);
            let starts = count_below(places, lanes + experts.start as i32);
            let counts = starts.gather(lanes.with_len(experts.len) + 1) - starts;
            // Several cores may hold slots of one expert. No count reaches its high half.
            let (total, row) =
                (self.counts[experts].reinterpret::<i32>(), DataCopyExtParams::contiguous(8 * experts.len));
            data_copy_atomic(total, counts.cast::<i64>().reinterpret(), row, AtomicMode::ADD);
        }
    }
}

/// Takes the tags in order of their slots.
#[device]
struct Restored(Output<i64>);

#[device]
impl Sink for Restored {
    fn store(self, at: usize, sorted: Records<f32>) {
        // A score is as odd as its tag.
        let dropped = (sorted.scores().reinterpret::<i32>() << 31) >> 31;
        self.0.slice(at, sorted.len()).store((sorted.payloads_below(self.0.len()) | dropped).cast());
    }
}

/// Groups the slots by expert, for the `experts` experts from `first_expert`. It sorts in runs of `span`.
#[kernel(
    route_slots_i32 = <i32>, route_slots_i64 = <i64>,
    snapshot(route_slots_i32),
    blocks = cores,
    sample(len = 65536, first_expert = 0, experts = 64, span = 2048, cores = 48),
)]
pub fn route_slots<T: Element + ConvertsTo<i32>>(
    #[shape(len)] ids: Input<T>,
    #[shape(len)] order: Output<i64>,
    #[shape(len)] inverse: Output<i64>,
    #[shape(experts)] counts: Output<i64>,
    #[shape(len)] tags: Workspace<i32>,
    #[shape(2 * len)] front: Workspace<i32>,
    #[shape(2 * len)] back: Workspace<i32>,
    #[shape(cores)] votes: Workspace<f32>,
    len: usize,
    first_expert: usize,
    experts: usize,
    span: usize,
    cores: usize,
) {
    require!(len <= MAX_AXIS && first_expert <= MAX_AXIS && experts <= MAX_AXIS && cores >= 1 && cores <= MAX_BLOCKS);
    require!(span >= 1 && span <= const { tile_len(size_of::<T>()) });
    for part in my_share((0..experts).chunks(1024)) {
        counts[part].store(Tile::<i32>::new(2048).with_len(2 * part.len).fill(0).reinterpret());
    }
    if len > 0 {
        let (level, scratch) = (Level::new(len, len, span), Scratch { front, back, votes });
        let by_expert = ByExpert { first: first_expert as i32, count: experts as i32 };
        sort_by_scores(Rows::all(ids, 1, len), by_expert, level, scratch, Grouped { order, counts, tags });
        meet();
        sort_by_scores(Rows::all(tags.as_input(), 1, len), ByTag, level, scratch, Restored(inverse));
    }
}
