//! Kernels to read and copy. `snapshots/` holds the AscendC and IR of each.

mod argsort_rows;
mod merge_four_queues;
mod softmax_rows;
mod streaming_merge;
mod vector_add;

pub use crate::argsort_rows::argsort_rows;
pub use crate::merge_four_queues::merge_four_queues;
pub use crate::softmax_rows::softmax_rows;
pub use crate::streaming_merge::streaming_merge;
pub use crate::vector_add::{vector_add, vector_add_pipelined};
