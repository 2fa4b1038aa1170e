//! What the banks of the Unified Buffer cost a vector instruction.
//!
//! Blocks fall into 16 groups by address, and each 64 KiB has its own bank in every group. A group serves one read and
//! one write in a cycle, and a bank only one of the two. A repeat is written while the next is read.

use asc_ir::chip::{BANK_PERIOD, BANK_SPAN, BLOCK_BYTES};

const GROUPS: u64 = BANK_PERIOD / BLOCK_BYTES;

/// The blocks that an operand goes through. Strides count blocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sweep {
    pub address: u64,
    /// How many are in a repeat.
    pub blocks: u64,
    pub block_stride: u64,
    pub repeat_stride: u64,
}

impl Sweep {
    pub fn contiguous(address: u64, blocks: u64) -> Self {
        Self { address, blocks, block_stride: 1, repeat_stride: blocks }
    }

    #[inline]
    fn first_block(self, repeat: u64) -> u64 {
        self.address / BLOCK_BYTES + repeat * self.repeat_stride
    }

    #[inline]
    fn slab(self, repeat: u64) -> u64 {
        self.first_block(repeat) * BLOCK_BYTES / BANK_SPAN
    }

    /// A bit for each group that a repeat touches.
    #[inline]
    fn groups(self, repeat: u64) -> u16 {
        let from_zero = match self.block_stride {
            1 => (1 << self.blocks) - 1,
            stride => (0..self.blocks).fold(0u16, |groups, block| groups | 1 << (block * stride % GROUPS)),
        };
        from_zero.rotate_left((self.first_block(repeat) % GROUPS) as u32)
    }

    /// The most different blocks of a repeat that share a group.
    #[inline]
    fn ways(self) -> u64 {
        match self.block_stride {
            0 | 1 => 1,
            _ => self.blocks.div_ceil(self.groups(0).count_ones().into()),
        }
    }
}

/// How many times as long a repeat takes as it would with no conflict, judged in the middle of the instruction.
#[inline]
pub fn slowdown(dst: Option<Sweep>, sources: &[Sweep], repeats: u64, read_write_conflict: f64) -> f64 {
    let one_repeat = |repeat: u64| {
        let reads = match *sources {
            [a, b] if a.groups(repeat) & b.groups(repeat) != 0 => a.ways() + b.ways(),
            _ => sources.iter().map(|source| source.ways()).max().unwrap_or(1),
        };
        let ways = reads.max(dst.map_or(1, Sweep::ways)) as f64;
        let reads_what_is_written = dst.zip(repeat.checked_sub(1)).is_some_and(|(dst, earlier)| {
            let shares_bank = |source: &Sweep| {
                source.slab(repeat) == dst.slab(earlier) && source.groups(repeat) & dst.groups(earlier) != 0
            };
            sources.iter().any(shares_bank)
        });
        if reads_what_is_written { ways.max(read_write_conflict) } else { ways }
    };
    let middle = repeats / 2;
    let stride = dst.or(sources.first().copied()).map(|sweep| sweep.repeat_stride);
    if repeats < 2 || sources.iter().all(|source| Some(source.repeat_stride) == stride) {
        one_repeat(middle)
    } else {
        (middle..middle + 4).map(one_repeat).sum::<f64>() / 4.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The vendor's `bank_conflict_ub` example: the three addresses of an `Add` of 64 repeats, and its measured ticks.
    #[test]
    fn the_vendors_scenarios_are_within_a_tenth() {
        let one_block = |repeat_stride| Sweep { address: 0, blocks: 8, block_stride: 0, repeat_stride };
        let whole = |address| Sweep::contiguous(address, 8);
        let scenarios = [
            (whole(0), 0x10100, 0x20000, 2390.0),
            (whole(0), 0x4000, 0x10000, 4167.0),
            (whole(0), 0x10000, 0x14100, 4167.0),
            (whole(0), 0x10100, 0x4000, 2389.0),
            (whole(0), 0x10100, 0x4020, 3751.0),
            (whole(0), 0x10100, 0x10100, 2390.0),
            (one_block(1), 0x10100, 0x10100, 3584.0),
            (one_block(8), 0x10100, 0x10100, 2389.0),
        ];
        for (first, second, dst, ticks) in scenarios {
            let modelled = 23.0 + 64.0 * slowdown(Some(whole(dst)), &[first, whole(second)], 64, 1.8);
            let measured = ticks * 37.0 / 1000.0;
            assert!((modelled / measured - 1.0).abs() < 0.105, "{first:?} {second:x} {dst:x}: {modelled} {measured}");
        }
    }

    #[test]
    fn strides_of_16_and_8_blocks_cost_8_and_4_cycles() {
        let cost = |block_stride| {
            slowdown(Some(Sweep { address: 0, blocks: 8, block_stride, repeat_stride: 1 }), &[], 16, 1.8)
        };
        assert_eq!([16, 8, 17].map(cost), [8.0, 4.0, 1.0]);
    }
}
