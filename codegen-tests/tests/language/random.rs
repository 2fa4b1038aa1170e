//! Random programs from `build.rs`. To try others, set `ASC_PROGRAM_SEED` when building.

const VALUES: [i64; 9] = [0, 1, 2, 5, -1, -128, 0x7FFF_FFFF, i64::MIN, 0x1234_5678_9ABC_DEF1];

include!(concat!(env!("OUT_DIR"), "/random_programs.rs"));
