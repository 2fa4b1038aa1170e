//! Times small kernels on the card, each of which shows constants of the timing model.

use asc_ir::Bounds;
use asc_kernel::prelude::*;
use asc_runtime::{Device, Dtype, Error, Tensor};

use super::report::{Row, Verdict};

pub const EXPLANATION: &str = "The simulator's figures are modelled, and the card's are the least of three by its own \
    clock. Each is what one more turn of a loop adds, so that all else cancels. Launches are back to back, so theirs \
    includes the host's part if that is the slower. Copies may be served by the L2 cache, which the model leaves out. \
    The names are those of the model's constants.";

/// Lanes in a tile.
const LEN: usize = 4096;
/// Enough to be far above the clock's resolution.
const TURNS: usize = 100;
const ROW: usize = 2 * TURNS * LEN;

const SHORT_ADD: u8 = 0;
const LONG_ADD: u8 = 1;
const EXP: u8 = 2;
const REDUCE: u8 = 3;
const GATHER_MASK: u8 = 4;
const GATHER: u8 = 5;
const SORT32: u8 = 6;
const MERGE: u8 = 7;
const SCALAR_ACCESS: u8 = 8;
const DIVISION: u8 = 9;
const CACHE_MISS: u8 = 10;
const SHORT_COPY_IN: u8 = 11;
const COPY_IN: u8 = 12;
const COPY_OUT: u8 = 13;

/// Does one thing `turns` times on each block.
#[kernel(blocks = cores)]
fn repeat(#[shape(cores, ROW)] memory: InOut<f32>, cores: usize, what: u8, turns: usize) {
    require!(turns <= 2 * TURNS);
    let row = memory.row(block_index());
    let (a, b, out) = (Tile::filled(0.0f32, LEN), Tile::filled(0.0f32, LEN), Tile::filled(0.0f32, 2 * LEN));
    let (offsets, mut state) = (Tile::filled(0u32, LEN), turns as u64);
    let queues = MrgSortSrcList(a, a[LEN / 2..], b, b[LEN / 2..]);
    let merge =
        MrgSort4Info { element_lengths: [LEN / 4; 4], is_exhausted_suspension: false, valid_bit: 15, repeat_times: 1 };
    let evens =
        GatherMaskParams { src0_block_stride: 1, repeat_times: LEN / 64, src0_repeat_stride: 8, src1_repeat_stride: 0 };
    match what {
        SHORT_ADD => {
            for _ in 0..turns {
                add(out, a, b, 64);
            }
        }
        LONG_ADD => {
            for _ in 0..turns {
                add(out, a, b, LEN);
            }
        }
        EXP => {
            for _ in 0..turns {
                exp(out, a, LEN);
            }
        }
        REDUCE => {
            for _ in 0..turns {
                let rows = ReduceParams {
                    mask: 64,
                    repeats: LEN / 64,
                    dst_repeat_stride: 1,
                    src_block_stride: 1,
                    src_repeat_stride: 8,
                };
                whole_reduce_sum(out, a, rows);
            }
        }
        GATHER_MASK => {
            for _ in 0..turns {
                gather_mask(out, a, 1, false, 0, evens);
            }
        }
        GATHER => {
            for _ in 0..turns {
                gather(out, a, offsets, 0, LEN);
            }
        }
        SORT32 => {
            for _ in 0..turns {
                sort32(out, a, offsets, LEN / 32);
            }
        }
        MERGE => {
            for _ in 0..turns {
                mrg_sort(out, queues, merge);
            }
        }
        SCALAR_ACCESS => {
            for turn in 0..turns {
                state += u64::from(offsets[turn]);
            }
        }
        DIVISION => {
            for turn in 0..turns {
                state = !state / (turn as u64 + 3);
            }
        }
        CACHE_MISS => {
            for turn in 0..turns {
                state += u64::from(row[turn * LEN].to_bits());
            }
        }
        SHORT_COPY_IN => {
            for turn in 0..turns {
                a.load_from(row.slice(turn * LEN, 8));
            }
        }
        COPY_IN => {
            for turn in 0..turns {
                a.load_from(row.slice(turn * LEN, LEN));
            }
        }
        _ => {
            for turn in 0..turns {
                row[turn * LEN..].store(a);
            }
        }
    }
    // The vendor's compiler would drop a loop whose result goes nowhere.
    row.store(Tile::filled(state as f32, 8));
}

#[kernel(blocks = cores)]
fn meet(cores: usize, turns: usize) {
    for _ in 0..turns {
        sync_all();
    }
}

#[kernel(blocks = cores)]
fn idle(cores: usize) {}

#[derive(Clone, Copy)]
enum Turn {
    Launch,
    Barrier,
    Repeat(u8),
}

/// With whether all cores take part.
const CASES: [(&str, Turn, bool); 18] = [
    ("a launch on one core: `launch_us`, `block_us`", Turn::Launch, false),
    ("a launch on all cores: `further_core_us`", Turn::Launch, true),
    ("`Add` of 64 lanes: `vector_start`", Turn::Repeat(SHORT_ADD), false),
    ("`Add` of 4096 lanes: `repeat`", Turn::Repeat(LONG_ADD), false),
    ("`Exp` of 4096 lanes: `slow_lane`", Turn::Repeat(EXP), false),
    ("`WholeReduceSum` of 4096 lanes: `reduction_repeat`", Turn::Repeat(REDUCE), false),
    ("`GatherMask` of 4096 lanes: `gather_mask_repeat`", Turn::Repeat(GATHER_MASK), false),
    ("`Gather` of 4096 lanes: `gather_lane`", Turn::Repeat(GATHER), false),
    ("`Sort32` of 4096 scores: `sorted_record`", Turn::Repeat(SORT32), false),
    ("`MrgSort` of 4 × 1024 records: `sorted_record`", Turn::Repeat(MERGE), false),
    ("a scalar read of the Unified Buffer: `scalar_access`", Turn::Repeat(SCALAR_ACCESS), false),
    ("a 64-bit division: `division_operations`", Turn::Repeat(DIVISION), false),
    ("a scalar read of global memory: `cache_miss`", Turn::Repeat(CACHE_MISS), false),
    ("a copy in of 32 bytes: `copy_latency`", Turn::Repeat(SHORT_COPY_IN), false),
    ("a copy in of 16 KiB: `copy_bytes_per_cycle`", Turn::Repeat(COPY_IN), false),
    ("a copy out of 16 KiB: `copy_bytes_per_cycle`", Turn::Repeat(COPY_OUT), false),
    ("a copy in of 16 KiB on all cores: `memory_bytes_per_us`", Turn::Repeat(COPY_IN), true),
    ("`SyncAll` on all cores: `barrier_us`", Turn::Barrier, true),
];

impl Turn {
    fn take(self, turns: usize, device: &Device, memory: &mut Tensor) -> Result<(), Error> {
        let cores = memory.shape()[0];
        match self {
            Self::Launch => (0..turns).try_for_each(|_| device.launch(idle, (cores,))),
            Self::Barrier => device.launch(meet, (cores, turns)),
            Self::Repeat(what) => device.launch(repeat, (memory, cores, what, turns)),
        }
    }
}

pub fn measure(card: &Device, model: &Device) -> impl Iterator<Item = Row> {
    CASES.into_iter().map(move |(subject, turn, uses_all_cores)| {
        let memory = || Tensor::zeros(Dtype::F32, &[if uses_all_cores { card.core_count() } else { 1 }, ROW]);
        let modelled = memory().and_then(|mut memory| {
            let mut time = |turns| turn.take(turns, model, &mut memory).map(|()| model.take_modelled_us());
            Ok(time(2 * TURNS)? + time(TURNS)? * -1.0)
        });
        let measured = memory().and_then(|memory| card.upload(&memory)).and_then(|mut memory| {
            // The first launch builds and loads the kernel.
            turn.take(1, card, &mut memory)?;
            let mut least = |turns| {
                let mut times = (0..3).map(|_| card.time_on_card(|| turn.take(turns, card, &mut memory)));
                times.try_fold(f64::MAX, |least, time| time.map(|time| least.min(time.as_secs_f64() * 1e6)))
            };
            Ok(least(2 * TURNS)? - least(TURNS)?)
        });
        let cycles = f64::from(card.chip_model().megahertz) / TURNS as f64;
        Row::of(subject, (modelled, measured), |modelled, measured| judge(modelled * cycles, measured * cycles))
    })
}

/// Within a tenth of the model's range counts as agreeing.
fn judge(modelled: Bounds, measured: f64) -> (String, String, Verdict) {
    let agrees = (modelled.low * 0.9..=modelled.high * 1.1).contains(&measured);
    (
        format!("{modelled:.0} cycles"),
        format!("{measured:.0} cycles"),
        if agrees { Verdict::Agrees } else { Verdict::Differs },
    )
}
