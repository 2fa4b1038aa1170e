//! Sort, argsort, top-k and unique for Ascend NPUs: exact, for every dtype, axis and length, on the vector cores.
//!
//! ```
//! use asc_ops::Order;
//! use asc_runtime::{Device, Tensor};
//!
//! let x = Tensor::vector(&[3.0, f32::NAN, -1.0, f32::INFINITY, 0.0]);
//! let indices = asc_ops::argsort(&Device::simulator(), &x, -1, Order::Ascending)?;
//! assert_eq!(indices.as_slice::<i64>(), [2, 4, 0, 3, 1]);
//! # Ok::<(), asc_ops::Error>(())
//! ```
//!
//! The order is `-inf < finite < +inf < NaN`. All NaNs tie, as do `-0.0` and `0.0`, and ties keep their input order in
//! both directions. All work on the data is done by the [`kernels`]; a [`Plan`] sees only shapes and dtypes.

pub mod kernels;
mod plan;
mod sort;
mod unique;

use asc_runtime::{Dtype, dtype_name};

pub use crate::plan::Plan;
pub use crate::sort::{Order, Sorted, argsort, sort, topk, topk_by_row};
pub use crate::unique::{Unique, UniqueByKey, unique, unique_by_key, unique_by_key_in_place};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/operators.md")]
mod manual {}

/// The most elements along one axis, and in the axes after it together.
pub const MAX_AXIS: usize = 1 << 29;

/// Why an operator did not run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The keys are of a type that is not sorted.
    #[error("{} is not supported; use float16, bfloat16, float32, float64, int16, int32, int64 or uint8", dtype_name(*.0))]
    Dtype(Dtype),
    /// There is no such axis.
    #[error("axis {axis} is out of range for a tensor of rank {rank}")]
    Axis {
        /// What was asked for.
        axis: isize,
        /// How many axes there are.
        rank: usize,
    },
    /// Top-k is asked for no elements, or for more than there are.
    #[error("k must be from 1 to the axis's length of {len}, but is {k}")]
    K {
        /// What was asked for.
        k: usize,
        /// How many there are.
        len: usize,
    },
    /// The tensor is beyond [`MAX_AXIS`].
    #[error("{0} elements along or after an axis are more than the limit of {MAX_AXIS}")]
    TooLong(usize),
    /// Tensors that go together do not match.
    #[error("{0}")]
    Mismatch(String),
    /// A launch failed.
    #[error(transparent)]
    Launch(#[from] asc_runtime::Error),
}
