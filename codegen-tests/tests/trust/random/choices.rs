//! Random choices that proptest can shrink.
//!
//! A generator draws from a list of numbers, and takes its simplest choice on 0 and once the list runs out. So a shorter
//! list of smaller numbers gives a smaller kernel.

use std::ops::RangeInclusive;

use asc_ir::{Dtype, Scalar};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

pub struct Choices(std::vec::IntoIter<u16>);

impl Choices {
    pub fn below(&mut self, end: usize) -> usize {
        (usize::from(self.0.next().unwrap_or(0)) * end) >> u16::BITS
    }

    pub fn among(&mut self, range: RangeInclusive<u64>) -> u64 {
        range.start() + self.below((range.end() - range.start()) as usize + 1) as u64
    }

    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == times - 1
    }

    pub fn bool(&mut self) -> bool {
        self.one_in(2)
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    /// A small number, one beside a power of two or a limit, or one with no pattern.
    pub fn extreme(&mut self, dtype: Dtype) -> Scalar {
        let (least, most) = dtype.limits();
        let near = self.pick(&[0, 1, -1]);
        let number = match self.below(8) {
            0..=2 => self.among(0..=9).into(),
            3 => most + near.min(0),
            4 => least + near,
            5 => (1 << self.below(dtype.bits() as usize)) + near,
            6 => -(1 << self.below(dtype.bits() as usize)),
            _ => self.pick(&[0x9E37_79B9_7F4A_7C15, 0xFF51_AFD7_ED55_8CCD, 0x1234_5678_9ABC_DEF1]),
        };
        Scalar::from_int(dtype, number)
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

/// Tries `test` on a share of `ASC_CASES` lists of up to `len` choices from `ASC_SEED`, and shrinks one that fails.
#[track_caller]
pub fn for_many(share: f64, len: usize, test: impl Fn(Choices) -> Result<(), String>) {
    let seed = setting("ASC_SEED", 0);
    let config = Config {
        cases: (setting("ASC_CASES", 300) as f64 * share).ceil() as u32,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 4000,
        max_shrink_time: 60_000,
        ..Config::default()
    };
    // A fixed part of the length would keep proptest from shortening the list.
    let lists = prop::collection::vec(any::<u16>(), 0..=len);
    let outcome =
        TestRunner::new(config).run(&lists, |list| test(Choices(list.into_iter())).map_err(TestCaseError::fail));
    match outcome {
        Ok(()) => {}
        Err(TestError::Fail(why, _) | TestError::Abort(why)) => panic!("with ASC_SEED={seed}: {why}"),
    }
}
