//! The later launches of a sort of long rows.
//!
//! The output is shared among the cores by position, so even the last merge of one row uses them all. A core finds
//! exactly where its share starts in each of four runs, and then merges windows of them. It takes from the windows only
//! what nothing later in any run can precede, which needs no exhausted suspension.

use asc_kernel::prelude::*;

use super::keys::{Keys, Scale};
use super::order::{Batch, is_spoiled};
use super::runs::{Destination, Level, tile_len};
use super::words::Word;
use crate::MAX_AXIS;

/// Keys that the scalar unit can read one by one.
#[device]
trait KeyArray: Staged {
    fn key(self, index: usize) -> i64;
}

#[device]
fn joined(high: i32, low: i32) -> i64 {
    (high as i64) << 32 | low as u32 as i64
}

#[device]
impl KeyArray for Keys {
    fn key(self, index: usize) -> i64 {
        if self.is_wide() { joined(self.high[index], self.low[index]) } else { self.low[index] as i64 }
    }
}

/// The runs that an earlier launch left.
#[device]
struct Runs<W: Word> {
    low: Input<i32>,
    high: Input<i32>,
    positions: Input<i32>,
    values: Input<W>,
}

#[device]
impl<W: Word> KeyArray for Runs<W> {
    fn key(self, index: usize) -> i64 {
        if size_of::<W>() == 8 { joined(self.high[index], self.low[index]) } else { self.low[index] as i64 }
    }
}

/// Four descending stretches of an array.
#[device]
struct Queues {
    starts: [usize; 4],
    lens: [usize; 4],
}

#[device]
impl Queues {
    fn total(self) -> usize {
        self.lens[0] + self.lens[1] + self.lens[2] + self.lens[3]
    }

    fn advance(&mut self, taken: [usize; 4]) {
        for queue in (0..4).unrolled() {
            self.starts[queue] += taken[queue];
            self.lens[queue] -= taken[queue];
        }
    }

    /// How many of the first `rank` of their merge each gives.
    ///
    /// While four steps' worth are still wanted, the queue whose key one step on is best must give that whole step.
    fn split(self, keys: impl KeyArray, rank: usize) -> [usize; 4] {
        let mut taken = [0; 4];
        let mut wanted = rank;
        while wanted > 0 {
            let step = (wanted / 4).max(1);
            let (mut best, mut best_key) = (4, 0);
            for queue in 0..4 {
                if taken[queue] + step <= self.lens[queue] {
                    let key = keys.key(self.starts[queue] + taken[queue] + step - 1);
                    if best == 4 || key > best_key {
                        (best, best_key) = (queue, key);
                    }
                }
            }
            taken[best] += step;
            wanted -= step;
        }
        taken
    }

    /// How many of each are merged by the time the first of those in `is_cut` runs out.
    fn safe_lens(self, keys: Keys, is_cut: [bool; 4]) -> [usize; 4] {
        let (mut first, mut bound) = (4, 0);
        for queue in 0..4 {
            if is_cut[queue] {
                let last = keys.key(self.starts[queue] + self.lens[queue] - 1);
                if first == 4 || last > bound {
                    (first, bound) = (queue, last);
                }
            }
        }
        let mut lens = self.lens;
        for queue in 0..4 {
            let mut least = if first == 4 || queue == first { lens[queue] } else { 0 };
            while least < lens[queue] {
                let middle = (least + lens[queue]) / 2;
                let key = keys.key(self.starts[queue] + middle);
                if key > bound || (key == bound && queue < first) {
                    least = middle + 1;
                } else {
                    lens[queue] = middle;
                }
            }
        }
        lens
    }

    /// The scale of all their keys.
    fn scale(self, keys: Keys) -> Scale {
        let (mut least, mut most) = (i64::MAX, i64::MIN);
        for queue in 0..4 {
            if self.lens[queue] > 0 {
                most = most.max(keys.key(self.starts[queue]));
                least = least.min(keys.key(self.starts[queue] + self.lens[queue] - 1));
            }
        }
        Scale::new(least, most)
    }

    /// Loads `lens` elements of each of these queues of `source` to the queues `windows` of a new tile.
    fn load<T: Element>(self, source: Input<T>, windows: Self, capacity: usize) -> Tile<T> {
        let tile = Tile::new(capacity);
        for queue in (0..4).unrolled() {
            tile.skip(windows.starts[queue]).load_from(source.slice(self.starts[queue], windows.lens[queue]));
        }
        tile.with_len(windows.starts[3] + windows.lens[3])
    }

    /// The exact order of their merge. `tags` has the least `i32` and then a byte offset for each lane of `keys`.
    fn merged_order(self, keys: Keys, tags: Tile<i32>) -> Tile<i32> {
        let scale = self.scale(keys);
        // Widening leaves a gap after each score that holds 0 or -1, so the maximum puts the offset there.
        let pairs = keys.scores(scale).reinterpret::<i32>().cast::<i64>().reinterpret::<i32>();
        max(pairs, pairs, tags, pairs.len());
        let records = Records::<f32>::from_raw(pairs.reinterpret());
        let mut queues = [records; 4];
        for queue in (0..4).unrolled() {
            queues[queue] = records.skip(self.starts[queue]).with_len(self.lens[queue]);
        }
        let merged = Records::new(records.capacity()).merge_queues(queues);
        let order = merged.payloads();
        if is_spoiled(order, merged, keys, scale, order.len()) {
            Batch::single(order.capacity()).repair(order, keys, scale, order.len());
        }
        order
    }
}

/// `i32::MIN` in the even lanes, and 0, 4, 8 and so on in the odd ones.
#[device]
fn record_tags(len: usize, capacity: usize) -> Tile<i32> {
    let lanes = iota(2 * len, 2 * capacity);
    ((lanes >> 1) * 4) | ((lanes + 1) << 31)
}

/// Merges each four runs of `span` inputs into one, and keeps its best `k`.
#[kernel(
    merge_runs_b8 = <u8>, merge_runs_b16 = <u16>, merge_runs_b32 = <u32>, merge_runs_b64 = <u64>,
    snapshot(merge_runs_b32),
    blocks = (rows * Level { cols, k, span }.next().row_len()).div_ceil(k.min(512)).min(core_count()),
)]
pub fn merge_runs<W: Element + Word>(
    #[shape(rows, Level { cols, k, span }.intermediate_len())] from_low: Input<i32>,
    #[shape(rows, Level { cols, k, span }.high_len::<W>())] from_high: Input<i32>,
    #[shape(rows, Level { cols, k, span }.intermediate_len())] from_positions: Input<i32>,
    #[shape(rows, Level { cols, k, span }.row_len_if(wants_values))] from_values: Input<W>,
    #[shape(rows, Level { cols, k, span }.next().intermediate_len())] low: Output<i32>,
    #[shape(rows, Level { cols, k, span }.next().high_len::<W>())] high: Output<i32>,
    #[shape(rows, Level { cols, k, span }.next().intermediate_len())] positions: Output<i32>,
    #[shape(rows, Level { cols, k, span }.next().row_len_if(wants_values))] values: Output<W>,
    #[shape(rows, Level { cols, k, span }.next().result_len())] indices: Output<i64>,
    rows: usize,
    cols: usize,
    k: usize,
    span: usize,
    wants_values: bool,
) {
    require!(k >= 1 && k <= cols && span >= 1 && span < cols && cols <= MAX_AXIS);
    let (from, to) = (Level { cols, k, span }, Level { cols, k, span }.next());
    let runs = Runs { low: from_low, high: from_high, positions: from_positions, values: from_values };
    let destination = Destination { low, high, positions, values, indices, is_last: to.is_last() };
    let capacity = const { tile_len(size_of::<W>()) };
    let window = from.run_len().next_multiple_of(32).min(capacity / 4);
    let tags = record_tags(4 * window, capacity);

    let share = my_share(0..rows * to.row_len()).range();
    let mut at = share.start;
    while at < share.end {
        let (row, place) = (at / to.row_len(), at % to.row_len());
        let run = place / to.run_len();
        let mut queues = Queues { starts: [0; 4], lens: [0; 4] };
        for queue in 0..4 {
            let start = from.start_of(4 * run + queue);
            queues.starts[queue] = row * from.row_len() + start;
            queues.lens[queue] = from.start_of(4 * run + queue + 1) - start;
        }
        let skipped = queues.split(runs, place % to.run_len());
        queues.advance(skipped);

        let end = share.end.min(row * to.row_len() + to.start_of(run + 1));
        while at < end {
            let mut windows = Queues { starts: [0, window, 2 * window, 3 * window], lens: [0; 4] };
            let mut is_cut = [false; 4];
            for queue in (0..4).unrolled() {
                let useful = queues.lens[queue].min(end - at);
                (windows.lens[queue], is_cut[queue]) = (useful.min(window), useful > window);
            }
            let keys_low = queues.load(runs.low, windows, capacity);
            let keys_high = if size_of::<W>() == 8 { queues.load(runs.high, windows, capacity) } else { keys_low };
            let keys = Keys { low: keys_low, high: keys_high, bits: 8 * size_of::<W>() };
            windows.lens = windows.safe_lens(keys, is_cut);
            if windows.total() > end - at {
                windows.lens = windows.split(keys, end - at);
            }

            let order = windows.merged_order(keys, tags);
            destination.store_keys(at, keys, order);
            let origins = queues.load(runs.positions, windows, capacity);
            destination.store_positions(at, origins.gather_bytes(order.reinterpret(), 0));
            if wants_values {
                destination.store_values(at, queues.load(runs.values, windows, capacity), order);
            }
            queues.advance(windows.lens);
            at += order.len();
        }
    }
}
