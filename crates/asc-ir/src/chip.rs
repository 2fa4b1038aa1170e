//! The chips that kernels are compiled for. All are `dav-c220` parts, so they share one instruction set and one
//! Unified Buffer; the figures come from the vendor's platform files.

use crate::timing::Timing;

/// The unit in which vector instructions address memory.
pub const BLOCK_BYTES: u64 = 32;
/// What a vector instruction handles in one repeat.
pub const REPEAT_BYTES: u64 = 256;
/// The size of one (score, payload) record of the sort unit.
pub const RECORD_BYTES: u64 = 8;
/// The physical size of the Unified Buffer.
pub const UB_BYTES: u64 = 192 * 1024;
/// What a kernel may use of it: the vendor keeps 8 KiB of scratch, and 256 B for mixed kernels.
pub const UB_BUDGET: u64 = UB_BYTES - 8 * 1024 - 256;
/// Addresses this far apart fall in the same bank group.
pub const BANK_PERIOD: u64 = 512;
/// Each stretch of this size has banks of its own.
pub const BANK_SPAN: u64 = 64 * 1024;
/// Flag ids that a kernel may use for each pair of pipes; 6 and 7 are reserved.
pub const EVENT_IDS: u8 = 6;
/// The line size of the scalar unit's data cache.
pub const CACHE_LINE_BYTES: u64 = 64;
/// The size of that cache.
pub const DATA_CACHE_BYTES: u64 = 32 * 1024;
/// The most blocks in one launch.
pub const MAX_BLOCKS: u64 = 65535;

/// One model of NPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chip {
    /// The SoC name that the runtime reports.
    pub name: &'static str,
    /// How many vector cores it has.
    pub cores: u32,
    /// Their clock.
    pub megahertz: u32,
}

impl Chip {
    /// Every supported chip. The first is the default.
    pub const ALL: [Self; 13] = [
        Self { name: "Ascend910B2", cores: 48, megahertz: 1800 },
        Self { name: "Ascend910B1", cores: 48, megahertz: 1850 },
        Self { name: "Ascend910B2C", cores: 48, megahertz: 1800 },
        Self { name: "Ascend910B3", cores: 40, megahertz: 1800 },
        Self { name: "Ascend910B4", cores: 40, megahertz: 1500 },
        Self { name: "Ascend910B4-1", cores: 40, megahertz: 1500 },
        Self { name: "Ascend910_9391", cores: 48, megahertz: 1850 },
        Self { name: "Ascend910_9392", cores: 48, megahertz: 1850 },
        Self { name: "Ascend910_9381", cores: 48, megahertz: 1800 },
        Self { name: "Ascend910_9382", cores: 48, megahertz: 1800 },
        Self { name: "Ascend910_9372", cores: 40, megahertz: 1800 },
        Self { name: "Ascend910_9362", cores: 40, megahertz: 1500 },
        Self { name: "Ascend910_9363", cores: 40, megahertz: 1500 },
    ];

    /// The chip with exactly this name, in any case. Plain `Ascend910B` is an older, unsupported part.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|chip| chip.name.eq_ignore_ascii_case(name))
    }

    /// What things cost on it.
    pub const fn timing(self) -> &'static Timing {
        &Timing::DAV_C220
    }
}

impl Default for Chip {
    fn default() -> Self {
        Self::ALL[0]
    }
}
