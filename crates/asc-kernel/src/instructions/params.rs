//! The parameter structs of AscendC. Their fields are in the order of the vendor's constructors.

use super::{Argument, Arguments};
use crate::stage::leaves;
use crate::{Element, Score, Tile, device};

/// The four queues of a merge. Those that `valid_bit` disables are ignored.
#[device]
pub struct MrgSortSrcList<T: Score>(pub Tile<T>, pub Tile<T>, pub Tile<T>, pub Tile<T>);

/// What a merge does with its queues.
#[device]
pub struct MrgSort4Info {
    /// Records in each queue: at most 4095, and at least 1 if it is enabled.
    pub element_lengths: [usize; 4],
    /// Whether to stop when a queue runs out.
    pub is_exhausted_suspension: bool,
    /// 3, 7 or 15, for two, three or four queues.
    pub valid_bit: u16,
    /// 1 to 255.
    pub repeat_times: usize,
}

/// Rows of whole 32-byte blocks.
#[device]
pub struct DataCopyParams {
    /// Rows; at most 4095.
    pub block_count: usize,
    /// Blocks in a row.
    pub block_len: usize,
    /// Blocks between the end of one source row and the start of the next.
    pub src_gap: usize,
    /// The same for the destination.
    pub dst_gap: usize,
}

/// Rows of any length. A gap counts bytes in global memory, and 32-byte blocks in the Unified Buffer.
#[device]
pub struct DataCopyExtParams {
    /// Rows; at most 4095.
    pub block_count: usize,
    /// Bytes in a row.
    pub block_len: usize,
    /// The gap between the end of one source row and the start of the next.
    pub src_stride: usize,
    /// The same for the destination.
    pub dst_stride: usize,
}

/// What a copy into the Unified Buffer puts around each row.
#[device]
pub struct DataCopyPadExtParams<T: Element> {
    /// Whether the padding is `padding_value`, rather than arbitrary. Without any padding it has no effect.
    pub is_pad: bool,
    /// Elements before the row; at most 32 bytes.
    pub left_padding: usize,
    /// Elements after it. The rest of the last block is padded too.
    pub right_padding: usize,
    /// Must be 0 for a 64-bit type.
    pub padding_value: T,
}

/// The strides of an instruction with no source. All strides count 32-byte blocks, start to start.
#[device]
pub struct FillRepeatParams {
    /// Between the blocks of a repeat; at least 1.
    pub dst_block_stride: usize,
    /// Between repeats.
    pub dst_repeat_stride: usize,
}

/// The strides of an instruction with one source.
#[device]
#[doc(alias = "CopyRepeatParams")]
pub struct UnaryRepeatParams {
    /// Between the destination's blocks; at least 1.
    pub dst_block_stride: usize,
    /// Between the source's blocks; 0 reads one block throughout.
    pub src_block_stride: usize,
    /// Between the destination's repeats.
    pub dst_repeat_stride: usize,
    /// Between the source's repeats; 0 reads one repeat throughout.
    pub src_repeat_stride: usize,
}

/// The strides of an instruction with two sources.
#[device]
pub struct BinaryRepeatParams {
    /// Between the destination's blocks; at least 1.
    pub dst_block_stride: usize,
    /// Between the first source's blocks.
    pub src0_block_stride: usize,
    /// Between the second source's blocks.
    pub src1_block_stride: usize,
    /// Between the destination's repeats.
    pub dst_repeat_stride: usize,
    /// Between the first source's repeats.
    pub src0_repeat_stride: usize,
    /// Between the second source's repeats.
    pub src1_repeat_stride: usize,
}

/// The repeats and strides of `gather_mask`.
#[device]
pub struct GatherMaskParams {
    /// Between the source's blocks.
    pub src0_block_stride: usize,
    /// How many repeats.
    pub repeat_times: usize,
    /// Between the source's repeats.
    pub src0_repeat_stride: usize,
    /// Between the repeats of the bits.
    pub src1_repeat_stride: usize,
}

/// The lanes and strides of a reduction.
#[device]
pub struct ReduceParams {
    /// How many lanes of each repeat take part.
    pub mask: usize,
    /// At most 255.
    pub repeats: usize,
    /// Between the results of successive repeats, in units of one repeat's results.
    pub dst_repeat_stride: usize,
    /// Between the source's blocks.
    pub src_block_stride: usize,
    /// Between the source's repeats.
    pub src_repeat_stride: usize,
}

#[device]
impl DataCopyExtParams {
    /// One row of `bytes`.
    pub fn contiguous(bytes: usize) -> Self {
        Self { block_count: 1, block_len: bytes, src_stride: 0, dst_stride: 0 }
    }
}

#[device]
impl<T: Element> DataCopyPadExtParams<T> {
    /// No padding; the rest of each row's last block is then arbitrary.
    pub fn none() -> Self {
        Self { is_pad: false, left_padding: 0, right_padding: 0, padding_value: T::default() }
    }
}

#[device]
impl FillRepeatParams {
    /// No gaps.
    pub fn contiguous() -> Self {
        Self { dst_block_stride: 1, dst_repeat_stride: 8 }
    }
}

#[device]
impl UnaryRepeatParams {
    /// No gaps, where both sides have lanes of one width.
    pub fn contiguous() -> Self {
        Self { dst_block_stride: 1, src_block_stride: 1, dst_repeat_stride: 8, src_repeat_stride: 8 }
    }
}

#[device]
impl BinaryRepeatParams {
    /// No gaps.
    pub fn contiguous() -> Self {
        Self {
            dst_block_stride: 1,
            src0_block_stride: 1,
            src1_block_stride: 1,
            dst_repeat_stride: 8,
            src0_repeat_stride: 8,
            src1_repeat_stride: 8,
        }
    }
}

#[device]
impl GatherMaskParams {
    /// One repeat, which in reduce mode may be of any length.
    pub fn once() -> Self {
        Self { src0_block_stride: 1, repeat_times: 1, src0_repeat_stride: 8, src1_repeat_stride: 0 }
    }
}

#[device]
impl ReduceParams {
    /// No gaps.
    pub fn contiguous(mask: usize, repeats: usize) -> Self {
        Self { mask, repeats, dst_repeat_stride: 1, src_block_stride: 1, src_repeat_stride: 8 }
    }
}

impl<T: Score> Argument for MrgSortSrcList<T> {
    fn pass(self, arguments: &mut Arguments) {
        [self.0, self.1, self.2, self.3].into_iter().for_each(|queue| queue.pass(arguments));
    }
}

macro_rules! passed_field_by_field {
    ($($params:ident $(<$generic:ident>)?),*) => {$(
        impl $(<$generic: Element>)? Argument for $params $(<$generic>)? {
            fn pass(self, arguments: &mut Arguments) {
                arguments.operands.extend(leaves(self));
            }
        }
    )*};
}

passed_field_by_field!(
    MrgSort4Info,
    DataCopyParams,
    DataCopyExtParams,
    DataCopyPadExtParams<T>,
    FillRepeatParams,
    GatherMaskParams,
    ReduceParams
);
