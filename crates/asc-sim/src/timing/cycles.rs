//! A time under each of the model's four assumptions.

use std::ops::{Add, AddAssign, Mul, Sub};

use asc_ir::timing::Bounds;

/// Cycles at the low and the high end with memory to spare, and then at both ends with every core competing for it.
///
/// Each is a multiple of a power of two, so that sums are exact and do not depend on the order that threads add in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cycles([f64; 4]);

/// The nearest number that adds exactly.
pub fn exact(value: f64) -> f64 {
    (value * 4096.0).round() / 4096.0
}

impl Cycles {
    pub fn all(cycles: f64) -> Self {
        Self([cycles; 4])
    }

    pub fn between(Bounds { low, high }: Bounds) -> Self {
        Self([low, high, low, high].map(exact))
    }

    pub fn by_crowding(alone: f64, crowded: f64) -> Self {
        Self([alone, alone, crowded, crowded].map(exact))
    }

    /// What it comes to when the cores compete for memory to a degree from 0 to 1.
    pub fn at(self, crowding: f64) -> Bounds {
        let [low, high, crowded_low, crowded_high] = self.0;
        Bounds::new(low + (crowded_low - low) * crowding, high + (crowded_high - high) * crowding)
    }

    #[inline]
    pub fn max(self, other: Self) -> Self {
        self.zip(other, |a, b| if a > b { a } else { b })
    }

    /// How much later than `other` it is, if at all.
    #[inline]
    pub fn after(self, other: Self) -> Self {
        self.max(other) - other
    }

    #[inline]
    fn zip(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self(std::array::from_fn(|lane| combine(self.0[lane], other.0[lane])))
    }
}

impl Add for Cycles {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.zip(other, |a, b| a + b)
    }
}

impl AddAssign for Cycles {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Cycles {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| a - b)
    }
}

impl Mul<u64> for Cycles {
    type Output = Self;

    #[inline]
    fn mul(self, count: u64) -> Self {
        self.zip(Self::all(count as i64 as f64), |a, b| a * b)
    }
}
