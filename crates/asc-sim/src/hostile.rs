//! The unspecified behaviour that a hostile run varies. The list is closed: `docs/hardware-unknowns.md` gives it.

use crate::simd::sort_unit::Ordering;

/// One core's source of variation.
pub struct Hostile {
    pub rng: fastrand::Rng,
    /// The same on every core and in every launch of a seed, as a property of the chip would be.
    pub ordering: Ordering,
    pub later_queue_wins_when_suspending: bool,
}

impl Hostile {
    pub fn new(seed: u64, block: u32) -> Self {
        // Consecutive seeds go through every combination of the chip's choices.
        let choice = |bit: u32| (seed ^ (seed >> 1)) >> bit & 1 == 1;
        let ordering = Ordering {
            flushes_subnormals: seed & 1 == 1,
            zeros: [0, 1, -1][(seed % 3) as usize],
            nans: [1, -1, 0][(seed / 2 % 3) as usize],
        };
        let rng = fastrand::Rng::with_seed(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15) ^ u64::from(block));
        Self { rng, ordering, later_queue_wins_when_suspending: choice(0) }
    }
}
