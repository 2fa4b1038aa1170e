//! The kernels behind the operators, and the tile functions that other kernels can use too.
//!
//! Every dtype is first turned into [`Keys`]: integers that order as the values do. Everything after that is written
//! once. Elements that only travel are handled as a [`Word`] of their width.

mod keys;
mod merge;
mod order;
mod runs;
mod sort;
mod tails;
mod transpose;
mod unique;
mod words;

pub use self::keys::{Key, Keys};
pub use self::merge::*;
pub(crate) use self::runs::tile_len;
pub use self::sort::*;
pub use self::tails::*;
pub use self::transpose::*;
pub use self::unique::*;
pub use self::words::Word;
