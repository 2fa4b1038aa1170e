//! The one table of hardware instructions, and of the element types that they accept.
//!
//! Both tables are macros that hand their rows to another macro. This crate turns the rows into [`super::Spec`]s for
//! the verifier, passes, printer and emitter; `asc-kernel` turns the same rows into typed functions and trait bounds.

/// Hands `$consumer` each class of element types: what rustc says of any other, its members, and the classes that
/// contain it.
#[macro_export]
#[doc(hidden)]
macro_rules! dtype_classes {
    ($consumer:ident) => {
        $consumer! {
            /// The types that the sort unit orders.
            Score: "the sort unit orders `f16` and `f32`, not `{Self}`"
                [f16 F16, f32 F32] VectorFloat;
            /// The floats that the vector unit computes with.
            VectorFloat: "this takes `f16` or `f32`, not `{Self}`"
                [f16 F16, f32 F32] VectorNumber Comparable Rectifiable;
            /// The types that the vector unit adds, subtracts and multiplies.
            VectorNumber: "the vector unit computes with `i16`, `i32`, `f16` and `f32`, not `{Self}`"
                [i16 I16, i32 I32, f16 F16, f32 F32] Lane;
            /// The types that `relu` takes.
            Rectifiable: "this takes `i32`, `f16` or `f32`, not `{Self}`"
                [i32 I32, f16 F16, f32 F32] Lane;
            /// The types that the vector unit compares; `i32` only for equality.
            Comparable: "the vector unit compares `i32`, `f16` and `f32`, not `{Self}`"
                [i32 I32, f16 F16, f32 F32] Lane;
            /// The types that the vector unit's `and`, `or` and `not` take.
            Bitwise: "this takes `i16` or `u16`, not `{Self}`; the operators of `Tile` take 32-bit lanes too"
                [i16 I16, u16 U16] VectorInteger;
            /// The types that the vector unit shifts.
            VectorInteger: "this takes `i16`, `u16`, `i32` or `u32`, not `{Self}`"
                [i16 I16, u16 U16, i32 I32, u32 U32] Lane;
            /// The types that `transpose` takes.
            Transposable: "this takes `i16`, `u16` or `f16`, not `{Self}`"
                [i16 I16, u16 U16, f16 F16] Lane;
            /// The types that a copy can combine with what global memory holds.
            Atomic: "an atomic copy takes `i8`, `i16`, `i32`, `f16`, `bf16` or `f32`, not `{Self}`"
                [i8 I8, i16 I16, i32 I32, f16 F16, bf16 BF16, f32 F32] Element;
            /// The 16- and 32-bit types, which the vector unit can fill, move and gather.
            Lane: "this takes a 16- or 32-bit type, not `{Self}`"
                [i16 I16, u16 U16, i32 I32, u32 U32, f16 F16, bf16 BF16, f32 F32] Element;
        }
    };
}

/// Hands `$consumer` each instruction.
///
/// A row gives the opcode, the vendor's name, the Rust signature with each parameter's description after `=`, the pipe
/// and the C++. In the C++, `$name` is a parameter or type, `@name` a fresh local and `%0` a result.
#[macro_export]
#[doc(hidden)]
macro_rules! instruction_table {
    ($consumer:ident) => {
        $consumer! {
            /// Sorts each run of 32 scores, largest first, into 8-byte (score, payload) records. Ties keep their order.
            Sort32 "Sort32" pub fn sort32<T: Score>(
                dst: Tile<T> = writes(T).bytes(256, &["repeats"]),
                scores: Tile<T> = reads(T).elements(32, &["repeats"]),
                payloads: Tile<u32> = reads(U32).elements(32, &["repeats"]),
                repeats: Count = count(0..=255).or("one call sorts 8160 scores; `sort_descending` takes any length"),
            ) on(Vector) => "Sort32($dst, $scores, $payloads, $repeats);";

            /// Merges two to four descending queues of records. Ties go to the earlier queue.
            ///
            /// More than one repeat needs four equal queues back to back, and no suspension; each repeat moves on by
            /// the four lengths. With `is_exhausted_suspension` the merge stops when a queue runs out, and
            /// [`get_mrg_sort_result`] says how far it got.
            MrgSort "MrgSort" pub fn mrg_sort<T: Score>(
                dst: Tile<T> = writes(T).bytes(8, &["len1", "len2", "len3", "len4"]).times("repeat_times"),
                src: MrgSortSrcList<T> = merge_queues(),
                info: MrgSort4Info = merge_info(),
            ) on(Vector).setting_merge_counts() =>
                "const uint16_t @lengths[4] = {$len1, $len2, $len3, $len4};\n\
                 MrgSort($dst, MrgSortSrcList<$T>($src1, $src2, $src3, $src4), \
                 MrgSort4Info(@lengths, $is_exhausted_suspension, $valid_bit, $repeat_times));";

            /// How many records each queue gave to the last merge, which must have had exhausted suspension.
            GetMrgSortResult "GetMrgSortResult" pub fn get_mrg_sort_result<>() -> [Val<u16>; 4] = [U16, U16, U16, U16],
                on(Scalar).reading_merge_counts() => "GetMrgSortResult(%0, %1, %2, %3);";

            /// Copies `count` elements, a whole number of 32-byte blocks, from global memory.
            DataCopyIn "DataCopy" pub fn data_copy_in<T: Element>(
                dst: Tile<T> = writes(T).elements(1, &["count"]),
                src: impl Source<T> = reads(T).global().elements(1, &["count"]),
                count: Count = in_tile(U32_MAX).in_whole(32),
            ) on(CopyIn) => "DataCopy($dst, $src, $count);";

            /// Copies `count` elements, a whole number of 32-byte blocks, to global memory.
            DataCopyOut "DataCopy" pub fn data_copy_out<T: Element>(
                dst: Output<T> = writes(T).global().elements(1, &["count"]),
                src: Tile<T> = reads(T).elements(1, &["count"]),
                count: Count = in_tile(U32_MAX).in_whole(32),
            ) on(CopyOut) => "DataCopy($dst, $src, $count);";

            /// Copies `count` elements, a whole number of 32-byte blocks, within the Unified Buffer.
            DataCopyLocal "DataCopy" pub fn data_copy_local<T: Element>(
                dst: Tile<T> = writes(T).elements(1, &["count"]),
                src: Tile<T> = reads(T).elements(1, &["count"]),
                count: Count = in_tile(U32_MAX).in_whole(32),
            ) on(Vector) => "DataCopy($dst, $src, $count);";

            /// Copies rows of whole blocks, with gaps between them, from global memory.
            DataCopyRowsIn "DataCopy" pub fn data_copy_rows_in<T: Element>(
                dst: Tile<T> = writes(T),
                src: impl Source<T> = reads(T).global(),
                params: DataCopyParams = block_rows(),
            ) on(CopyIn) => "DataCopy($dst, $src, DataCopyParams{$block_count, $block_len, $src_gap, $dst_gap});";

            /// Copies rows of whole blocks, with gaps between them, to global memory.
            DataCopyRowsOut "DataCopy" pub fn data_copy_rows_out<T: Element>(
                dst: Output<T> = writes(T).global(),
                src: Tile<T> = reads(T),
                params: DataCopyParams = block_rows(),
            ) on(CopyOut) => "DataCopy($dst, $src, DataCopyParams{$block_count, $block_len, $src_gap, $dst_gap});";

            /// Copies rows of whole blocks, with gaps between them, within the Unified Buffer.
            DataCopyRowsLocal "DataCopy" pub fn data_copy_rows_local<T: Element>(
                dst: Tile<T> = writes(T),
                src: Tile<T> = reads(T),
                params: DataCopyParams = block_rows(),
            ) on(Vector) => "DataCopy($dst, $src, DataCopyParams{$block_count, $block_len, $src_gap, $dst_gap});";

            /// Copies rows of any length from global memory. Each row starts a block, and its last block is
            /// overwritten to the end.
            DataCopyPadIn "DataCopyPad" pub fn data_copy_pad_in<T: Element>(
                dst: Tile<T> = writes(T),
                src: impl Source<T> = reads(T).global().unaligned().bytes(1, &["block_len"]).once("block_count"),
                params: DataCopyExtParams = byte_rows(),
                pad: DataCopyPadExtParams<T> = padding(),
            ) on(CopyIn) =>
                "DataCopyPad($dst, $src, DataCopyExtParams{$block_count, $block_len, $src_stride, $dst_stride, 0}, \
                 DataCopyPadExtParams<$T>{$is_pad, $left_padding, $right_padding, $padding_value});";

            /// Copies rows of any length to global memory, writing exactly `block_len` bytes of each.
            DataCopyPadOut "DataCopyPad" pub fn data_copy_pad_out<T: Element>(
                dst: Output<T> = writes(T).global().unaligned().bytes(1, &["block_len"]).once("block_count"),
                src: Tile<T> = reads(T).bytes(1, &["block_len"]).once("block_count"),
                params: DataCopyExtParams = byte_rows(),
            ) on(CopyOut) =>
                "DataCopyPad($dst, $src, DataCopyExtParams{$block_count, $block_len, $src_stride, $dst_stride, 0});";

            /// [`data_copy_pad_out`] with a promise that no other call of this one writes the same bytes, so that they
            /// need not wait for each other. The simulator reports a broken promise as a race.
            DataCopyApart "DataCopyPad" pub fn data_copy_apart<T: Element>(
                dst: Output<T> = writes(T).global().unaligned().bytes(1, &["block_len"]).once("block_count"),
                src: Tile<T> = reads(T).bytes(1, &["block_len"]).once("block_count"),
                params: DataCopyExtParams = byte_rows(),
            ) on(CopyOut) =>
                "DataCopyPad($dst, $src, DataCopyExtParams{$block_count, $block_len, $src_stride, $dst_stride, 0});";

            /// Like [`data_copy_pad_out`], but combines each element with what global memory holds. Cores may do so
            /// to the same elements at once.
            DataCopyAtomic "SetAtomicAdd" pub fn data_copy_atomic<T: Atomic>(
                dst: Output<T> = updates(T).global().bytes(1, &["block_len"]).once("block_count"),
                src: Tile<T> = reads(T).bytes(1, &["block_len"]).once("block_count"),
                params: DataCopyExtParams = byte_rows(),
                mode: AtomicMode = choice(AtomicMode::SPELLINGS),
            ) on(CopyOut) =>
                "SetAtomic$mode<$T>();\n\
                 DataCopyPad($dst, $src, DataCopyExtParams{$block_count, $block_len, $src_stride, $dst_stride, 0});\n\
                 SetAtomicNone();";

            /// Copies the lanes that a mask selects, bit for bit.
            Copy "Copy" pub fn copy<T: Lane>(
                dst: Tile<T> = writes(T), src: Tile<T> = reads(T),
                lanes: impl MaskedLanes<UnaryRepeatParams> = lanes(Strides::Copy),
            ) on(Vector).in_place() => "Copy($dst, $src, $lanes);";

            /// Sets each lane to `value`.
            Duplicate "Duplicate" pub fn duplicate<T: Lane>(
                dst: Tile<T> = writes(T), value: Val<T> = value(T),
                lanes: impl Lanes<FillRepeatParams> = lanes(Strides::Fill),
            ) on(Vector) => "Duplicate($dst, $value, $lanes);";

            /// Fills `dst` with `first`, `first + 1` and so on. It is a slow software loop, and passes `first`
            /// through `f32`; [`iota`](crate::iota) has neither fault.
            CreateVecIndex "CreateVecIndex" pub fn create_vec_index<T: VectorNumber>(
                dst: Tile<T> = writes(T).elements(1, &["count"]), first: Val<T> = value(T),
                count: Count = in_tile(U32_MAX),
            ) on(Vector).starting_on(Scalar) => "CreateVecIndex($dst, $first, $count);";

            /// `dst = a + b`.
            Add "Add" pub fn add<T: VectorNumber>(
                dst: Tile<T> = writes(T), a: Tile<T> = reads(T), b: Tile<T> = reads(T),
                lanes: impl Lanes<BinaryRepeatParams> = lanes(Strides::Binary),
            ) on(Vector).accumulating() => "Add($dst, $a, $b, $lanes);";

            /// `dst = a - b`.
            Sub "Sub" pub fn sub<T: VectorNumber>(
                dst: Tile<T> = writes(T), a: Tile<T> = reads(T), b: Tile<T> = reads(T),
                lanes: impl Lanes<BinaryRepeatParams> = lanes(Strides::Binary),
            ) on(Vector).accumulating() => "Sub($dst, $a, $b, $lanes);";

            /// `dst = a * b`.
            Mul "Mul" pub fn mul<T: VectorNumber>(
                dst: Tile<T> = writes(T), a: Tile<T> = reads(T), b: Tile<T> = reads(T),
                lanes: impl Lanes<BinaryRepeatParams> = lanes(Strides::Binary),
            ) on(Vector).accumulating() => "Mul($dst, $a, $b, $lanes);";

            /// `dst = a / b`.
            Div "Div" pub fn div<T: VectorFloat>(
                dst: Tile<T> = writes(T), a: Tile<T> = reads(T), b: Tile<T> = reads(T),
                lanes: impl Lanes<BinaryRepeatParams> = lanes(Strides::Binary),
            ) on(Vector).in_place() => "Div($dst, $a, $b, $lanes);";

            /// The lesser of each pair. NaN wins, and -0 is less than +0.
            Min "Min" pub fn min<T: VectorNumber>(
                dst: Tile<T> = writes(T), a: Tile<T> = reads(T), b: Tile<T> = reads(T),
                lanes: impl Lanes<BinaryRepeatParams> = lanes(Strides::Binary),
            ) on(Vector).accumulating() => "Min($dst, $a, $b, $lanes);";

            /// The greater of each pair. NaN wins, and +0 is greater than -0.
            Max "Max" pub fn max<T: VectorNumber>(
                dst: Tile<T> = writes(T), a: Tile<T> = reads(T), b: Tile<T> = reads(T),
                lanes: impl Lanes<BinaryRepeatParams> = lanes(Strides::Binary),
            ) on(Vector).accumulating() => "Max($dst, $a, $b, $lanes);";

            /// `dst = a & b`, on 16-bit lanes.
            And "And" pub fn bitwise_and<T: Bitwise>(
                dst: Tile<T> = writes(T), a: Tile<T> = reads(T), b: Tile<T> = reads(T),
                lanes: impl Lanes<BinaryRepeatParams> = lanes(Strides::Binary),
            ) on(Vector).in_place() => "And($dst, $a, $b, $lanes);";

            /// `dst = a | b`, on 16-bit lanes.
            Or "Or" pub fn bitwise_or<T: Bitwise>(
                dst: Tile<T> = writes(T), a: Tile<T> = reads(T), b: Tile<T> = reads(T),
                lanes: impl Lanes<BinaryRepeatParams> = lanes(Strides::Binary),
            ) on(Vector).in_place() => "Or($dst, $a, $b, $lanes);";

            /// `dst = src + value`.
            Adds "Adds" pub fn adds<T: VectorNumber>(
                dst: Tile<T> = writes(T), src: Tile<T> = reads(T), value: Val<T> = value(T),
                lanes: impl Lanes<UnaryRepeatParams> = lanes(Strides::Unary),
            ) on(Vector).in_place() => "Adds($dst, $src, $value, $lanes);";

            /// `dst = src * value`.
            Muls "Muls" pub fn muls<T: VectorNumber>(
                dst: Tile<T> = writes(T), src: Tile<T> = reads(T), value: Val<T> = value(T),
                lanes: impl Lanes<UnaryRepeatParams> = lanes(Strides::Unary),
            ) on(Vector).in_place() => "Muls($dst, $src, $value, $lanes);";

            /// [`min`] against one value.
            Mins "Mins" pub fn mins<T: VectorNumber>(
                dst: Tile<T> = writes(T), src: Tile<T> = reads(T), value: Val<T> = value(T),
                lanes: impl Lanes<UnaryRepeatParams> = lanes(Strides::Unary),
            ) on(Vector).in_place() => "Mins($dst, $src, $value, $lanes);";

            /// [`max`] against one value.
            Maxs "Maxs" pub fn maxs<T: VectorNumber>(
                dst: Tile<T> = writes(T), src: Tile<T> = reads(T), value: Val<T> = value(T),
                lanes: impl Lanes<UnaryRepeatParams> = lanes(Strides::Unary),
            ) on(Vector).in_place() => "Maxs($dst, $src, $value, $lanes);";

            /// Shifts left by up to the lane's width. Unlike Rust's `<<`, a signed lane keeps its sign bit.
            ShiftLeft "ShiftLeft" pub fn shift_left<T: VectorInteger>(
                dst: Tile<T> = writes(T), src: Tile<T> = reads(T), amount: Val<T> = shift_amount(),
                lanes: impl Lanes<UnaryRepeatParams> = lanes(Strides::Unary),
            ) on(Vector).in_place() => "ShiftLeft($dst, $src, $amount, $lanes);";

            /// Shifts right by up to the lane's width; arithmetically if the lanes are signed.
            ShiftRight "ShiftRight" pub fn shift_right<T: VectorInteger>(
                dst: Tile<T> = writes(T), src: Tile<T> = reads(T), amount: Val<T> = shift_amount(),
                lanes: impl Lanes<UnaryRepeatParams> = lanes(Strides::Unary),
            ) on(Vector).in_place() => "ShiftRight($dst, $src, $amount, $lanes);";

            /// The absolute value.
            Abs "Abs" pub fn abs<T: VectorFloat>(
                dst: Tile<T> = writes(T), src: Tile<T> = reads(T),
                lanes: impl Lanes<UnaryRepeatParams> = lanes(Strides::Unary),
            ) on(Vector).in_place() => "Abs($dst, $src, $lanes);";

            /// The exponential.
            Exp "Exp" pub fn exp<T: VectorFloat>(
                dst: Tile<T> = writes(T), src: Tile<T> = reads(T),
                lanes: impl Lanes<UnaryRepeatParams> = lanes(Strides::Unary),
            ) on(Vector).in_place() => "Exp($dst, $src, $lanes);";

            /// The natural logarithm.
            Ln "Ln" pub fn ln<T: VectorFloat>(
                dst: Tile<T> = writes(T), src: Tile<T> = reads(T),
                lanes: impl Lanes<UnaryRepeatParams> = lanes(Strides::Unary),
            ) on(Vector).in_place() => "Ln($dst, $src, $lanes);";

            /// The square root.
            Sqrt "Sqrt" pub fn sqrt<T: VectorFloat>(
                dst: Tile<T> = writes(T), src: Tile<T> = reads(T),
                lanes: impl Lanes<UnaryRepeatParams> = lanes(Strides::Unary),
            ) on(Vector).in_place() => "Sqrt($dst, $src, $lanes);";

            /// [`max`] against zero.
            Relu "Relu" pub fn relu<T: Rectifiable>(
                dst: Tile<T> = writes(T), src: Tile<T> = reads(T),
                lanes: impl Lanes<UnaryRepeatParams> = lanes(Strides::Unary),
            ) on(Vector).in_place() => "Relu($dst, $src, $lanes);";

            /// `dst = !src`, on 16-bit lanes.
            Not "Not" pub fn bitwise_not<T: Bitwise>(
                dst: Tile<T> = writes(T), src: Tile<T> = reads(T),
                lanes: impl Lanes<UnaryRepeatParams> = lanes(Strides::Unary),
            ) on(Vector).in_place() => "Not($dst, $src, $lanes);";

            /// Converts each lane. Integers saturate, and NaN becomes 0. Lanes are counted in the wider type.
            Cast "Cast" pub fn cast<T: Element, U: Element + CastsTo<T>>(
                dst: Tile<T> = writes(T), src: Tile<U> = reads(U), mode: RoundMode = choice(RoundMode::SPELLINGS),
                lanes: impl Lanes<UnaryRepeatParams> = lanes(Strides::Unary),
            ) on(Vector).in_place() => "Cast($dst, $src, RoundMode::CAST_$mode, $lanes);";

            /// Sets bit `i` of `bits` if lane `i` of `a` and `b` pass the test; no test passes with NaN, not even
            /// `NE`. `count` must fill whole 256-byte repeats. The sources may end within the last repeat, which
            /// leaves the remaining bits undefined.
            Compare "Compare" pub fn compare<T: Comparable>(
                bits: Tile<u8> = writes(U8), a: Tile<T> = reads(T), b: Tile<T> = reads(T),
                mode: CmpMode = choice(CmpMode::SPELLINGS), count: Count = in_tile(U32_MAX).in_whole(256),
            ) on(Vector) => "Compare($bits, $a, $b, CMPMODE::$mode, $count);";

            /// [`compare`] against one value.
            CompareScalar "CompareScalar" pub fn compare_scalar<T: Comparable>(
                bits: Tile<u8> = writes(U8), a: Tile<T> = reads(T), b: Val<T> = value(T),
                mode: CmpMode = choice(CmpMode::SPELLINGS), count: Count = in_tile(U32_MAX).in_whole(256),
            ) on(Vector) => "CompareScalar($bits, $a, $b, CMPMODE::$mode, $count);";

            /// Takes lane `i` from `a` if bit `i` is set, and otherwise from `b`. With `SelMode::CMPMASK_SPR` every
            /// repeat uses the first repeat's bits.
            Select "Select" pub fn select<T: VectorFloat>(
                dst: Tile<T> = writes(T).elements(1, &["count"]), bits: Tile<u8> = reads(U8),
                a: Tile<T> = reads(T).elements(1, &["count"]), b: Tile<T> = reads(T).elements(1, &["count"]),
                mode: SelMode = choice(SelMode::SPELLINGS), count: Count = in_tile(U32_MAX),
            ) on(Vector).in_place().using_scratch() => "Select($dst, $bits, $a, $b, SELMODE::VSEL_$mode, $count);";

            /// Takes lane `i` from `a` if bit `i` is set, and otherwise `b`.
            SelectScalar "Select" pub fn select_scalar<T: VectorFloat>(
                dst: Tile<T> = writes(T).elements(1, &["count"]), bits: Tile<u8> = reads(U8),
                a: Tile<T> = reads(T).elements(1, &["count"]), b: Val<T> = value(T), count: Count = in_tile(U32_MAX),
            ) on(Vector).in_place().using_scratch() =>
                "Select($dst, $bits, $a, $b, SELMODE::VSEL_TENSOR_SCALAR_MODE, $count);";

            /// Packs the lanes that a built-in pattern selects at the start of `dst`, and returns their number.
            ///
            /// Patterns 1 and 2 are the even and odd lanes, 3 to 6 one lane of each four, and 7 all. With
            /// `reduce_mode`, each repeat covers `mask` lanes rather than 256 bytes.
            GatherMask "GatherMask" pub fn gather_mask<T: Lane>(
                dst: Tile<T> = writes(T), src: Tile<T> = reads(T), pattern: Val<u8> = typed(U8, 1..=7),
                reduce_mode: Val<bool> = value(Bool), mask: Count = count(0..=U32_MAX),
                params: GatherMaskParams = gather_mask_params(),
            ) -> Val<usize> = [U64], on(Vector).in_place() =>
                "GatherMask($dst, $src, $pattern, $reduce_mode, $mask, \
                 {$src0_block_stride, $repeat_times, $src0_repeat_stride, $src1_repeat_stride}, %0);";

            /// [`gather_mask`] with the lanes chosen by `bits`, laid out as [`compare`] writes them.
            GatherMaskBits "GatherMask" pub fn gather_mask_bits<T: Lane>(
                dst: Tile<T> = writes(T), src: Tile<T> = reads(T), bits: Tile<T::Bits> = reads(BitsOfT),
                reduce_mode: Val<bool> = value(Bool), mask: Count = count(0..=U32_MAX),
                params: GatherMaskParams = gather_mask_params(),
            ) -> Val<usize> = [U64], on(Vector).in_place() =>
                "GatherMask($dst, $src, $bits, $reduce_mode, $mask, \
                 {$src0_block_stride, $repeat_times, $src0_repeat_stride, $src1_repeat_stride}, %0);";

            /// `dst[i]` is the element of `src` at byte `base + offsets[i]`.
            Gather "Gather" pub fn gather<T: Lane>(
                dst: Tile<T> = writes(T).elements(1, &["count"]), src: Tile<T> = reads(T),
                offsets: Tile<u32> = reads(U32).elements(1, &["count"]), base: Count = count(0..=U32_MAX),
                count: Count = in_tile(U32_MAX).up_to_255_repeats().or("`Tile::gather` takes any length"),
            ) on(Vector) => "Gather($dst, $src, $offsets, $base, $count);";

            /// Fills one block with each element of `src`, eight in a repeat.
            Brcb "Brcb" pub fn brcb<T: Lane>(
                dst: Tile<T> = writes(T), src: Tile<T> = reads(T).elements(8, &["repeats"]),
                repeats: Count = count(0..=255), params: FillRepeatParams = broadcast_strides(),
            ) on(Vector) => "Brcb($dst, $src, $repeats, {$dst_block_stride, $dst_repeat_stride});";

            /// Transposes one 16 by 16 matrix.
            Transpose "Transpose" pub fn transpose<T: Transposable>(
                dst: Tile<T> = writes(T).elements(256, &[]), src: Tile<T> = reads(T).elements(256, &[]),
            ) on(Vector).in_place() => "Transpose($dst, $src);";

            /// The sum of the first `mask` lanes of each repeat, added in pairs. `dst_repeat_stride` counts results.
            WholeReduceSum "WholeReduceSum" pub fn whole_reduce_sum<T: VectorFloat>(
                dst: Tile<T> = writes(T).element_aligned(), src: Tile<T> = reads(T), params: ReduceParams = reduction(),
            ) on(Vector).in_place() =>
                "WholeReduceSum($dst, $src, $mask, $repeats, $dst_repeat_stride, $src_block_stride, $src_repeat_stride);";

            /// The greatest of the first `mask` lanes of each repeat, with the lowest lane that holds it as raw bits.
            WholeReduceMax "WholeReduceMax" pub fn whole_reduce_max<T: VectorFloat>(
                dst: Tile<T> = writes(T).element_aligned(), src: Tile<T> = reads(T), params: ReduceParams = reduction(),
                order: ReduceOrder = choice(ReduceOrder::SPELLINGS),
            ) on(Vector).in_place() =>
                "WholeReduceMax($dst, $src, $mask, $repeats, $dst_repeat_stride, $src_block_stride, $src_repeat_stride, \
                 ReduceOrder::ORDER_$order);";

            /// [`whole_reduce_max`] for the least.
            WholeReduceMin "WholeReduceMin" pub fn whole_reduce_min<T: VectorFloat>(
                dst: Tile<T> = writes(T).element_aligned(), src: Tile<T> = reads(T), params: ReduceParams = reduction(),
                order: ReduceOrder = choice(ReduceOrder::SPELLINGS),
            ) on(Vector).in_place() =>
                "WholeReduceMin($dst, $src, $mask, $repeats, $dst_repeat_stride, $src_block_stride, $src_repeat_stride, \
                 ReduceOrder::ORDER_$order);";

            /// The sum of each block. `dst_repeat_stride` counts groups of eight results.
            BlockReduceSum "BlockReduceSum" pub fn block_reduce_sum<T: VectorFloat>(
                dst: Tile<T> = writes(T).aligned_to_elements(8), src: Tile<T> = reads(T), params: ReduceParams = reduction(),
            ) on(Vector).in_place() =>
                "BlockReduceSum($dst, $src, $repeats, $mask, $dst_repeat_stride, $src_block_stride, $src_repeat_stride);";

            /// The greatest of each block.
            BlockReduceMax "BlockReduceMax" pub fn block_reduce_max<T: VectorFloat>(
                dst: Tile<T> = writes(T).aligned_to_elements(8), src: Tile<T> = reads(T), params: ReduceParams = reduction(),
            ) on(Vector).in_place() =>
                "BlockReduceMax($dst, $src, $repeats, $mask, $dst_repeat_stride, $src_block_stride, $src_repeat_stride);";

            /// The least of each block.
            BlockReduceMin "BlockReduceMin" pub fn block_reduce_min<T: VectorFloat>(
                dst: Tile<T> = writes(T).aligned_to_elements(8), src: Tile<T> = reads(T), params: ReduceParams = reduction(),
            ) on(Vector).in_place() =>
                "BlockReduceMin($dst, $src, $repeats, $mask, $dst_repeat_stride, $src_block_stride, $src_repeat_stride);";

            /// The sum of each pair of neighbours. `dst_repeat_stride` counts half repeats.
            PairReduceSum "PairReduceSum" pub fn pair_reduce_sum<T: VectorFloat>(
                dst: Tile<T> = writes(T), src: Tile<T> = reads(T), params: ReduceParams = reduction(),
            ) on(Vector).in_place() =>
                "PairReduceSum($dst, $src, $repeats, $mask, $dst_repeat_stride, $src_block_stride, $src_repeat_stride);";

            /// `tile[index]`.
            GetLocal "GetValue" pub(crate) fn get_local<T: Element>(
                src: Tile<T> = reads(T).element_aligned().at("index"), index: Count = in_tile(u64::MAX),
            ) -> Val<T> = [T], on(Scalar) => "%0 = $src.GetValue($index);";

            /// `tile[index] = value`.
            SetLocal "SetValue" pub(crate) fn set_local<T: Element>(
                dst: Tile<T> = writes(T).element_aligned().at("index"), index: Count = in_tile(u64::MAX),
                value: Val<T> = value(T),
            ) on(Scalar) => "$dst.SetValue($index, $value);";

            /// `tensor[index]`, through the scalar unit's cache.
            GetGlobal "GetValue" pub(crate) fn get_global<T: Element>(
                src: impl Source<T> = reads(T).global().at("index"), index: Count = count(0..=u64::MAX),
            ) -> Val<T> = [T], on(Scalar) => "%0 = $src.GetValue($index);";

            /// `tensor[index] = value`, through the scalar unit's cache.
            SetGlobal "SetValue" pub(crate) fn set_global<T: Element>(
                dst: Output<T> = writes(T).global().at("index"), index: Count = count(0..=u64::MAX),
                value: Val<T> = value(T),
            ) on(Scalar) => "$dst.SetValue($index, $value);";

            /// Writes back and drops the scalar unit's whole cache, and waits until that is done. The compiler inserts
            /// these where they are needed.
            FlushDataCache "DataCacheCleanAndInvalid" pub fn data_cache_clean_and_invalid<T: Element>(
                tensor: Output<T> = updates(T).global(),
            ) on(Scalar) =>
                "DataCacheCleanAndInvalid<$T, CacheLine::ENTIRE_DATA_CACHE, DcciDst::CACHELINE_OUT>($tensor);\n\
                 DataSyncBarrier<MemDsbT::DDR>();";

            /// Waits until every block has got here. What any wrote before is then visible to all. Every block must
            /// make the same number of calls, and a launch may then have no more blocks than the chip has cores.
            SyncAll "SyncAll" pub fn sync_all<>() on(Scalar) => "SyncAll();";
        }
    };
}

/// Hands `$consumer` each conversion that `Cast` has: from, to, and the rounding modes that it takes.
#[macro_export]
#[doc(hidden)]
macro_rules! cast_table {
    ($consumer:ident) => {
        $consumer! {
            i8 I8 => f16 F16: EXACT;
            u8 U8 => f16 F16: EXACT;
            i16 I16 => f16 F16: ROUNDED_OR_NONE;
            i16 I16 => f32 F32: EXACT;
            i32 I32 => f32 F32: ROUNDED_OR_NONE;
            i32 I32 => i16 I16: EXACT;
            i32 I32 => i64 I64: EXACT;
            i64 I64 => i32 I32: EXACT;
            i64 I64 => f32 F32: ROUNDED;
            f16 F16 => f32 F32: EXACT;
            f16 F16 => i32 I32: ROUNDED;
            f16 F16 => i16 I16: ROUNDED;
            f16 F16 => i8 I8: ROUNDED_OR_NONE;
            f16 F16 => u8 U8: ROUNDED_OR_NONE;
            bf16 BF16 => f32 F32: EXACT;
            bf16 BF16 => i32 I32: ROUNDED;
            f32 F32 => f16 F16: ANY;
            f32 F32 => bf16 BF16: ROUNDED;
            f32 F32 => i64 I64: ROUNDED;
            f32 F32 => i32 I32: ROUNDED;
            f32 F32 => i16 I16: ROUNDED;
            f32 F32 => f32 F32: ROUNDED;
        }
    };
}

/// Hands `$consumer` each enumeration that an instruction takes, under the vendor's spellings.
#[macro_export]
#[doc(hidden)]
macro_rules! mode_table {
    ($consumer:ident) => {
        $consumer! {
            /// How `cast` rounds.
            RoundMode {
                /// For exact conversions; otherwise as `RINT`.
                NONE,
                /// To the nearest, ties to even.
                RINT,
                /// Downwards.
                FLOOR,
                /// Upwards.
                CEIL,
                /// To the nearest, ties away from zero.
                ROUND,
                /// Towards zero.
                TRUNC,
                /// To the neighbour whose last bit is set.
                ODD,
            }
            /// The test that `compare` makes.
            CmpMode {
                /// `<`
                LT,
                /// `>`
                GT,
                /// `==`
                EQ,
                /// `<=`
                LE,
                /// `>=`
                GE,
                /// `<` or `>`
                NE,
            }
            /// Which bits `select` reads.
            SelMode {
                /// The first repeat's, for every repeat.
                CMPMASK_SPR,
                /// One for each lane.
                TENSOR_TENSOR_MODE,
            }
            /// What `whole_reduce_max` and `whole_reduce_min` write for each repeat.
            ReduceOrder {
                /// The value, then its lane.
                VALUE_INDEX,
                /// The lane, then the value.
                INDEX_VALUE,
                /// The value.
                ONLY_VALUE,
                /// The lane, in 32 bits.
                ONLY_INDEX,
            }
            /// How `data_copy_atomic` combines.
            AtomicMode {
                /// The sum.
                ADD = "Add",
                /// The greater.
                MAX = "Max",
                /// The lesser.
                MIN = "Min",
            }
        }
    };
}
