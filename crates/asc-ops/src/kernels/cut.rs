//! Where top-k and top-p cut a row of logits, from its largest in order.

use asc_kernel::prelude::*;

use super::cores::load_one;
use super::keys::Key;

/// How many logits are weighed at a time.
pub const TILE: usize = 4096;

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

/// The largest logits of a row of `cols`, from the top, with ties in their input order.
#[device]
pub struct Ranking<T: Element> {
    pub values: Input<T>,
    pub indices: Input<i64>,
    /// The sum of the weights of each whole tile of them.
    pub masses: Input<f32>,
    pub cols: usize,
}

/// The softmax's numerators, if `top` is the largest logit.
#[device]
pub fn weights(logits: Tile<f32>, top: f32) -> Tile<f32> {
    let weights = logits - top;
    exp(weights, weights, weights.len());
    weights
}

/// How many leading weights sum to less than `mass`, from which it takes them.
#[device]
fn take_below(weights: Tile<f32>, mass: &mut f32) -> usize {
    let sums = weights.prefix_sum();
    let count = (sums < *mass).count();
    if count > 0 {
        *mass -= sums[count - 1];
    }
    count
}

#[device]
impl<T: Element + Logit> Ranking<T> {
    fn key(self, rank: usize) -> i32 {
        T::keys(Tile::load(self.values.slice(rank, 1), 1)).low[0]
    }

    /// How many have a key of at least `key`.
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

    pub fn top(self) -> f32 {
        load_one(self.values, 0) as f32
    }

    /// The weights of the `tile`th tile, as far as the first `len` go.
    pub fn weights(self, tile: usize, len: usize, top: f32) -> Tile<f32> {
        weights(Tile::load(self.values.slice(tile * TILE, TILE.min(len - tile * TILE)), TILE).cast(), top)
    }

    fn mass(self, len: usize, top: f32) -> f32 {
        let mut mass = self.weights(len / TILE, len, top).sum();
        for span in (0..len / TILE).chunks(TILE) {
            mass += Tile::load(self.masses[span], TILE).sum();
        }
        mass
    }

    /// How many of the first `len` have less than `mass` before them; at least one.
    fn count_within(self, len: usize, top: f32, mass: f32) -> usize {
        let (mut left, mut tiles) = (mass, 0);
        for span in (0..(len - 1) / TILE).chunks(TILE) {
            tiles += take_below(Tile::load(self.masses[span], TILE), &mut left);
            if tiles < span.end() {
                break;
            }
        }
        len.min(tiles * TILE + take_below(self.weights(tiles, len, top), &mut left) + 1)
    }

    /// `row_mass` is the sum of the whole row's weights, or 0 if that has not been worked out.
    pub fn cut(self, limits: Limits, row_mass: f32) -> Cut {
        let len = self.values.len();
        let (mut kept, mut cut) = (len, Cut { key: i32::MIN, from: 0, is_known: true });
        if limits.k < self.cols {
            cut.key = self.key(limits.k - 1);
            kept = self.count_from(cut.key);
            // More may tie with the last that is at hand.
            cut.is_known = kept < len || len == self.cols;
        }
        let top = self.top();
        if limits.p < 1.0 && top.is_finite() && cut.is_known {
            let mass = if row_mass > 0.0 { row_mass } else { self.mass(kept, top) };
            kept = self.count_within(kept, top, limits.p * mass);
            let key = self.key(kept - 1);
            let mut ends = [0; 2];
            for beyond in 0..2 {
                ends[beyond] = self.count_from(key + beyond as i32);
            }
            // Ties are dropped from the lowest column up.
            let from = load_one(self.indices, ends[0] - (kept - ends[1])) as usize;
            cut = Cut { key, from, is_known: ends[0] < len || len == self.cols };
        }
        cut
    }
}
