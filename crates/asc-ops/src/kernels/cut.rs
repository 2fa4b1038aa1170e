//! Where top-k and top-p cut a row of logits, from its largest in order.

use asc_kernel::prelude::*;

use super::cores::load_one;
use super::keys::Key;

/// How many logits are weighed at a time.
pub const TILE: usize = 4096;
/// How many the vector unit adds up at once.
const REPEAT: usize = 64;

/// A dtype of logits.
#[device]
pub trait Logit: Key + Lane + ConvertsTo<f32> {}

impl Logit for f16 {}
impl Logit for bf16 {}
impl Logit for f32 {}

/// A row's k and p. Without a limit, they are its length and 1.
#[device]
pub struct Limits {
    pub k: usize,
    pub p: f32,
}

/// A logit stays if its key is above `key`, or equals it and its column is `from` or later.
#[device]
pub struct Cut {
    pub key: i32,
    pub from: usize,
    /// Whether it could be told from the logits at hand.
    pub is_known: bool,
}

/// The softmax's numerators, if `top` is the largest logit.
#[device]
pub fn weights(logits: Tile<f32>, top: f32) -> Tile<f32> {
    let weights = logits - top;
    exp(weights, weights, weights.len());
    weights
}

/// A running sum that keeps what each addition rounds away. A flat tail of many tiny weights would otherwise be lost.
#[device]
pub struct Mass {
    pub rounded: f32,
    /// How far that is above the exact sum.
    excess: f32,
}

#[device]
impl Mass {
    pub fn new(rounded: f32) -> Self {
        Self { rounded, excess: 0.0 }
    }

    pub fn plus(self, weight: f32) -> Self {
        let step = weight - self.excess;
        let rounded = self.rounded + step;
        Self { rounded, excess: (rounded - self.rounded) - step }
    }

    /// Takes away the first of `weights` for as long as something is left, and says how many it took.
    fn take_each(&mut self, weights: Tile<f32>) -> usize {
        for taken in 0..weights.len() {
            let rest = self.plus(-weights[taken]);
            if !(rest.rounded > 0.0) {
                return taken;
            }
            *self = rest;
        }
        weights.len()
    }

    /// [`Self::take_each`], a repeat of weights at a time as far as that goes.
    fn take(&mut self, weights: Tile<f32>) -> usize {
        let (sums, mut taken) = (Tile::new(weights.capacity().div_ceil(REPEAT)).with_len(weights.len() / REPEAT), 0);
        if !sums.is_empty() {
            whole_reduce_sum(sums, weights, ReduceParams::contiguous(REPEAT, sums.len()));
            taken = self.take_each(sums) * REPEAT;
        }
        let rest = weights.skip(taken);
        taken + self.take_each(rest.with_len(rest.len().min(REPEAT)))
    }
}

/// The largest logits of a row, from the top, with ties in their input order.
#[device]
pub trait Ranking: Staged {
    fn count(self) -> usize;

    fn logit(self, rank: usize) -> f32;

    fn key(self, rank: usize) -> i32;

    fn column(self, rank: usize) -> usize;

    /// How many have a key of at least `key`.
    fn count_from(self, key: i32) -> usize;

    /// The sum of the first `len` weights.
    fn mass(self, len: usize, top: f32) -> f32;

    /// How many of the first `len` have less than `mass` before them; at least one.
    fn count_within(self, len: usize, top: f32, mass: f32) -> usize;

    /// For a row of `cols`. `row_mass` is the sum of all its weights, or 0 if that has not been worked out.
    fn cut(self, cols: usize, limits: Limits, row_mass: f32) -> Cut {
        let (mut kept, mut ties_end) = (self.count(), 0);
        let mut cut = Cut { key: i32::MIN, from: 0, is_known: true };
        // More may tie with the last that is at hand, which matters unless they are masked already.
        let is_complete = self.count() == cols || self.logit(self.count() - 1) == f32::NEG_INFINITY;
        if limits.k < cols {
            cut.key = self.key(limits.k - 1);
            kept = self.count_from(cut.key);
            ties_end = kept;
        }
        let top = self.logit(0);
        if limits.p < 1.0 && top.is_finite() && (ties_end < self.count() || is_complete) {
            kept =
                self.count_within(kept, top, limits.p * if row_mass > 0.0 { row_mass } else { self.mass(kept, top) });
            cut.key = self.key(kept - 1);
            let mut ends = [0; 2];
            for beyond in 0..2 {
                ends[beyond] = self.count_from(cut.key + beyond as i32);
            }
            // Ties are dropped from the lowest column up.
            (cut.from, ties_end) = (self.column(ends[0] - (kept - ends[1])), ends[0]);
        }
        Cut { is_known: ties_end < self.count() || is_complete, ..cut }
    }
}

/// A ranking in the Unified Buffer.
#[device]
pub struct Held {
    sorted: Records<f32>,
    logits: Tile<f32>,
    keys: Tile<i32>,
}

#[device]
impl Held {
    /// Of records whose scores are logits of type `T`.
    pub fn new<T: Element + Logit>(sorted: Records<f32>) -> Self {
        let logits = sorted.scores();
        Self { sorted, logits, keys: T::keys(T::from_scores(logits, true)).low }
    }
}

#[device]
impl Ranking for Held {
    fn count(self) -> usize {
        self.sorted.len()
    }

    fn logit(self, rank: usize) -> f32 {
        self.logits[rank]
    }

    fn key(self, rank: usize) -> i32 {
        self.keys[rank]
    }

    fn column(self, rank: usize) -> usize {
        self.sorted.payload(rank) as usize
    }

    fn count_from(self, key: i32) -> usize {
        (self.keys >= key).count()
    }

    fn mass(self, len: usize, top: f32) -> f32 {
        weights(self.logits.with_len(len), top).sum()
    }

    fn count_within(self, len: usize, top: f32, mass: f32) -> usize {
        let mut mass = Mass::new(mass);
        len.min(mass.take(weights(self.logits.with_len(len), top)) + 1)
    }
}

/// A ranking in global memory.
#[device]
pub struct Stored<T: Element> {
    pub values: Input<T>,
    pub indices: Input<i64>,
    /// The sum of the weights of each whole tile of them.
    pub masses: Input<f32>,
}

#[device]
impl<T: Element + Logit> Stored<T> {
    /// The weights of the `tile`th tile, as far as the first `len` go.
    pub fn weights(self, tile: usize, len: usize, top: f32) -> Tile<f32> {
        weights(Tile::load(self.values.slice(tile * TILE, TILE.min(len - tile * TILE)), TILE).cast(), top)
    }
}

#[device]
impl<T: Element + Logit> Ranking for Stored<T> {
    fn count(self) -> usize {
        self.values.len()
    }

    fn logit(self, rank: usize) -> f32 {
        load_one(self.values, rank) as f32
    }

    fn key(self, rank: usize) -> i32 {
        T::keys(Tile::load(self.values.slice(rank, 1), 1)).low[0]
    }

    fn column(self, rank: usize) -> usize {
        load_one(self.indices, rank) as usize
    }

    fn count_from(self, key: i32) -> usize {
        let (mut least, mut most) = (0, self.values.len());
        while most - least > TILE {
            let middle = (least + most) / 2;
            if self.key(middle) >= key {
                least = middle;
            } else {
                most = middle;
            }
        }
        least + (T::keys(Tile::load(self.values[least..most], TILE)).low >= key).count()
    }

    fn mass(self, len: usize, top: f32) -> f32 {
        let mut mass = Mass::new(self.weights(len / TILE, len, top).sum());
        for span in (0..len / TILE).chunks(TILE) {
            mass = mass.plus(Tile::load(self.masses[span], TILE).sum());
        }
        mass.rounded
    }

    fn count_within(self, len: usize, top: f32, mass: f32) -> usize {
        let (mut mass, mut tiles) = (Mass::new(mass), 0);
        for span in (0..(len - 1) / TILE).chunks(TILE) {
            tiles += mass.take(Tile::load(self.masses[span], TILE));
            if tiles < span.end() {
                break;
            }
        }
        len.min(tiles * TILE + mass.take(self.weights(tiles, len, top)) + 1)
    }
}
