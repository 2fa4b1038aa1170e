// AscendC's vector API, for the host. Each function only turns its arguments into the operands of the simulator's
// instruction table; what an instruction does is not written here. Parameters have the vendor's widths, so a value
// that would be cut short on the device is cut short here too.
#pragma once

#include "asc_tensors.h"

#define __global__
#define __aicore__
#define __vector__
#define __mix__(cube, vector)
#define __schedmode__(mode)
#define __gm__
#define __ubuf__
#define GM_ADDR uint8_t*
#define KERNEL_TASK_TYPE_DEFAULT(type)
#define ASCEND_IS_AIV (true)
#define ASCEND_IS_AIC (false)

inline void set_ffts_base_addr(uint64_t) {}
inline void pipe_barrier(pipe_t pipe, asc_host::Site site = {}) { asc_host::barrier(pipe, site); }

namespace AscendC {

#define ASC_SITE asc_host::Site site = {}
#define ASC_LOCAL(T) const LocalTensor<T>&
#define ASC_GLOBAL(T) const GlobalTensor<T>&
#define ASC_ISSUE(T, opcode, ...) \
    using namespace asc_host;     \
    [[maybe_unused]] const Results results = issue<T>(Opcode::opcode, site, __VA_ARGS__)

constexpr uint32_t ONE_BLK_SIZE = 32;
constexpr uint32_t ONE_REPEAT_BYTE_SIZE = 256;

inline int64_t GetBlockIdx() { return asc_host::core->block; }
inline int64_t GetBlockNum() { return asc_host::core->blocks; }
inline void InitSocState() { asc_host::core->atomic_mode = -1; }
inline void Trap(ASC_SITE) { asc_host::fail("the kernel stopped itself with `Trap`; for a Rust kernel, `--via ir` says why", site); }
template <bool = true> void SyncAll(ASC_SITE) { asc_host::issue<uint8_t>(asc_host::Opcode::SyncAll, site); }
template <int bit> int64_t ScalarGetCountOfValue(uint64_t value) { return __builtin_popcountll(bit ? value : ~value); }
inline int64_t ScalarCountLeadingZero(uint64_t value) { return value == 0 ? 64 : __builtin_clzll(value); }

template <typename... Values> void printf(const char* format, Values... values)
{
    char text[4096];
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-security"
    __builtin_snprintf(text, sizeof text, format, values...);
#pragma GCC diagnostic pop
    asc_host::send_text(asc_host::Request::Print, text, {});
}

enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT };

template <typename T, CacheLine lines, DcciDst = DcciDst::CACHELINE_OUT> void DataCacheCleanAndInvalid(ASC_GLOBAL(T) tensor, ASC_SITE)
{
    ASC_ISSUE(T, FlushDataCache, tensor.view, n(lines == CacheLine::SINGLE_CACHE_LINE));
}

// The simulated core finishes each scalar access and each flush at once, so there is nothing to wait for.
enum class MemDsbT { ALL, DDR, UB, SEQ };
template <MemDsbT> void DataSyncBarrier() {}

// Copies.

struct DataCopyParams {
    uint16_t blockCount, blockLen, srcStride, dstStride;
    DataCopyParams(uint16_t count = 1, uint16_t len = 0, uint16_t src = 0, uint16_t dst = 0)
        : blockCount(count), blockLen(len), srcStride(src), dstStride(dst) {}
};

struct DataCopyExtParams {
    uint16_t blockCount = 1;
    uint32_t blockLen = 0, srcStride = 0, dstStride = 0, rsv = 0;
    DataCopyExtParams() = default;
    DataCopyExtParams(uint16_t count, uint32_t len, uint32_t src, uint32_t dst, uint32_t reserved)
        : blockCount(count), blockLen(len), srcStride(src), dstStride(dst), rsv(reserved) {}
};

template <typename T> struct DataCopyPadExtParams {
    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    T paddingValue{};
    DataCopyPadExtParams() = default;
    DataCopyPadExtParams(bool pads, uint8_t left, uint8_t right, T value)
        : isPad(pads), leftPadding(left), rightPadding(right), paddingValue(value) {}
};

using DataCopyPadParams = DataCopyPadExtParams<uint64_t>;

template <typename T> void SetAtomicAdd() { asc_host::core->atomic_mode = int(asc_host::AtomicMode::Add); }
template <typename T> void SetAtomicMax() { asc_host::core->atomic_mode = int(asc_host::AtomicMode::Max); }
template <typename T> void SetAtomicMin() { asc_host::core->atomic_mode = int(asc_host::AtomicMode::Min); }
inline void SetAtomicNone() { asc_host::core->atomic_mode = -1; }
inline void DisableDmaAtomic() { SetAtomicNone(); }

template <typename T>
void DataCopyPad(ASC_LOCAL(T) dst, ASC_GLOBAL(T) src, const DataCopyExtParams& rows, const DataCopyPadExtParams<T>& pad, ASC_SITE)
{
    ASC_ISSUE(T, DataCopyPadIn, dst.view, src.view, n(rows.blockCount), n(rows.blockLen), n(rows.srcStride), n(rows.dstStride),
              n(pad.isPad), n(pad.leftPadding), n(pad.rightPadding), element(pad.paddingValue));
}

template <typename T> void DataCopyPad(ASC_GLOBAL(T) dst, ASC_LOCAL(T) src, const DataCopyExtParams& rows, ASC_SITE)
{
    using namespace asc_host;
    issue<T>(core->atomic_mode < 0 ? Opcode::DataCopyPadOut : Opcode::DataCopyAtomic, site, dst.view, src.view,
             n(rows.blockCount), n(rows.blockLen), n(rows.srcStride), n(rows.dstStride), n(core->atomic_mode));
}

template <typename T> void DataCopyPad(ASC_LOCAL(T) dst, ASC_GLOBAL(T) src, const DataCopyParams& rows, const DataCopyPadParams& pad, ASC_SITE)
{
    DataCopyPad(dst, src, DataCopyExtParams(rows.blockCount, rows.blockLen, rows.srcStride, rows.dstStride, 0),
                {pad.isPad, pad.leftPadding, pad.rightPadding, asc_host::from_bits<T>(pad.paddingValue)}, site);
}

template <typename T> void DataCopyPad(ASC_GLOBAL(T) dst, ASC_LOCAL(T) src, const DataCopyParams& rows, ASC_SITE)
{
    DataCopyPad(dst, src, DataCopyExtParams(rows.blockCount, rows.blockLen, rows.srcStride, rows.dstStride, 0), site);
}

#define ASC_ROWS n(rows.blockCount), n(rows.blockLen), n(rows.srcStride), n(rows.dstStride)
// The count form rounds down to whole blocks.
#define ASC_COUNT n(count / (32 / sizeof(T)) * (32 / sizeof(T)))
template <typename T> void DataCopy(ASC_LOCAL(T) dst, ASC_GLOBAL(T) src, const DataCopyParams& rows, ASC_SITE) { ASC_ISSUE(T, DataCopyRowsIn, dst.view, src.view, ASC_ROWS); }
template <typename T> void DataCopy(ASC_LOCAL(T) dst, ASC_LOCAL(T) src, const DataCopyParams& rows, ASC_SITE) { ASC_ISSUE(T, DataCopyRowsLocal, dst.view, src.view, ASC_ROWS); }
template <typename T> void DataCopy(ASC_LOCAL(T) dst, ASC_GLOBAL(T) src, uint32_t count, ASC_SITE) { ASC_ISSUE(T, DataCopyIn, dst.view, src.view, ASC_COUNT); }
template <typename T> void DataCopy(ASC_LOCAL(T) dst, ASC_LOCAL(T) src, uint32_t count, ASC_SITE) { ASC_ISSUE(T, DataCopyLocal, dst.view, src.view, ASC_COUNT); }

template <typename T> void DataCopy(ASC_GLOBAL(T) dst, ASC_LOCAL(T) src, const DataCopyParams& rows, ASC_SITE)
{
    if (asc_host::core->atomic_mode >= 0) {
        return DataCopyPad(dst, src, DataCopyExtParams(rows.blockCount, 32U * rows.blockLen, rows.srcStride, 32U * rows.dstStride, 0), site);
    }
    ASC_ISSUE(T, DataCopyRowsOut, dst.view, src.view, ASC_ROWS);
}

template <typename T> void DataCopy(ASC_GLOBAL(T) dst, ASC_LOCAL(T) src, uint32_t count, ASC_SITE)
{
    if (asc_host::core->atomic_mode >= 0) return DataCopy(dst, src, DataCopyParams(1, uint16_t(count * sizeof(T) / 32), 0, 0), site);
    ASC_ISSUE(T, DataCopyOut, dst.view, src.view, ASC_COUNT);
}

// Elementwise instructions, each by count, by prefix mask and by bit mask.

struct UnaryRepeatParams {
    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8;
    UnaryRepeatParams() = default;
    UnaryRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint8_t dstRep, uint8_t srcRep)
        : dstBlkStride(dstBlk), srcBlkStride(srcBlk), dstRepStride(dstRep), srcRepStride(srcRep) {}
};

struct BinaryRepeatParams {
    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1, dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
    BinaryRepeatParams() = default;
    BinaryRepeatParams(uint8_t dstBlk, uint8_t src0Blk, uint8_t src1Blk, uint8_t dstRep, uint8_t src0Rep, uint8_t src1Rep)
        : dstBlkStride(dstBlk), src0BlkStride(src0Blk), src1BlkStride(src1Blk), dstRepStride(dstRep),
          src0RepStride(src0Rep), src1RepStride(src1Rep) {}
};

struct CopyRepeatParams {
    uint16_t dstStride = 1, srcStride = 1, dstRepeatSize = 8, srcRepeatSize = 8;
    CopyRepeatParams() = default;
    CopyRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint16_t dstRep, uint16_t srcRep)
        : dstStride(dstBlk), srcStride(srcBlk), dstRepeatSize(dstRep), srcRepeatSize(srcRep) {}
};

#define ASC_LIST(...) __VA_ARGS__
#define ASC_MASKED(Name, Generics, Types, Parameters, Operands, StrideParameters, Strides)                                 \
    template <ASC_LIST Generics, bool = true>                                                                              \
    void Name(ASC_LIST Parameters, uint64_t mask, uint8_t repeats, ASC_LIST StrideParameters, ASC_SITE)                    \
    {                                                                                                                      \
        using namespace asc_host;                                                                                          \
        issue<ASC_LIST Types>(Opcode::Name, Form::Prefix, site, ASC_LIST Operands, n(mask), n(repeats), ASC_LIST Strides); \
    }                                                                                                                      \
    template <ASC_LIST Generics, bool = true>                                                                              \
    void Name(ASC_LIST Parameters, const uint64_t mask[], uint8_t repeats, ASC_LIST StrideParameters, ASC_SITE)            \
    {                                                                                                                      \
        using namespace asc_host;                                                                                          \
        issue<ASC_LIST Types>(Opcode::Name, Form::Bits, site, ASC_LIST Operands, n(mask[0]), n(mask[1]), n(repeats),       \
                              ASC_LIST Strides);                                                                           \
    }
#define ASC_ELEMENTWISE(Name, Generics, Types, Parameters, Operands, StrideParameters, Strides)        \
    ASC_MASKED(Name, Generics, Types, Parameters, Operands, StrideParameters, Strides)                 \
    template <ASC_LIST Generics, bool = true> void Name(ASC_LIST Parameters, int32_t count, ASC_SITE)  \
    {                                                                                                  \
        using namespace asc_host;                                                                      \
        issue<ASC_LIST Types>(Opcode::Name, Form::Count, site, ASC_LIST Operands, n(count));           \
    }
#define ASC_WITH_ONE_SOURCE(Name, Generics, Types, Parameters, Operands)                                         \
    ASC_ELEMENTWISE(Name, Generics, Types, Parameters, Operands, (const UnaryRepeatParams& strides),             \
                    (n(strides.dstBlkStride), n(strides.srcBlkStride), n(strides.dstRepStride), n(strides.srcRepStride)))
#define ASC_UNARY(Name) ASC_WITH_ONE_SOURCE(Name, (typename T), (T), (ASC_LOCAL(T) dst, ASC_LOCAL(T) src), (dst.view, src.view))
#define ASC_WITH_SCALAR(Name) \
    ASC_WITH_ONE_SOURCE(Name, (typename T), (T), (ASC_LOCAL(T) dst, ASC_LOCAL(T) src, const T& value), (dst.view, src.view, element(value)))
#define ASC_BINARY(Name)                                                                                                           \
    ASC_ELEMENTWISE(Name, (typename T), (T), (ASC_LOCAL(T) dst, ASC_LOCAL(T) a, ASC_LOCAL(T) b), (dst.view, a.view, b.view),       \
                    (const BinaryRepeatParams& strides),                                                                           \
                    (n(strides.dstBlkStride), n(strides.src0BlkStride), n(strides.src1BlkStride), n(strides.dstRepStride),         \
                     n(strides.src0RepStride), n(strides.src1RepStride)))

ASC_BINARY(Add) ASC_BINARY(Sub) ASC_BINARY(Mul) ASC_BINARY(Div) ASC_BINARY(Min) ASC_BINARY(Max) ASC_BINARY(And) ASC_BINARY(Or)
ASC_WITH_SCALAR(Adds) ASC_WITH_SCALAR(Muls) ASC_WITH_SCALAR(Mins) ASC_WITH_SCALAR(Maxs)
ASC_WITH_SCALAR(ShiftLeft) ASC_WITH_SCALAR(ShiftRight)
ASC_UNARY(Abs) ASC_UNARY(Exp) ASC_UNARY(Ln) ASC_UNARY(Sqrt) ASC_UNARY(Relu) ASC_UNARY(Not)
ASC_WITH_ONE_SOURCE(Cast, (typename T, typename U), (T, U), (ASC_LOCAL(T) dst, ASC_LOCAL(U) src, RoundMode mode),
                    (dst.view, src.view, n(int(mode))))
ASC_ELEMENTWISE(Duplicate, (typename T), (T), (ASC_LOCAL(T) dst, const T& value), (dst.view, element(value)),
                (uint16_t blockStride, uint8_t repeatStride), (n(blockStride), n(repeatStride)))
ASC_MASKED(Copy, (typename T), (T), (ASC_LOCAL(T) dst, ASC_LOCAL(T) src), (dst.view, src.view), (const CopyRepeatParams& strides),
           (n(strides.dstStride), n(strides.srcStride), n(strides.dstRepeatSize), n(strides.srcRepeatSize)))

template <typename T> void CreateVecIndex(LocalTensor<T> dst, const T& first, uint32_t count, ASC_SITE)
{
    GetTPipePtr(site);
    ASC_ISSUE(T, CreateVecIndex, dst.view, element(first), n(count));
}

// Comparing, choosing and moving lanes.

// These count forms skip a last, partial repeat.
#define ASC_REPEATS n(count / (256 / sizeof(T)) * (256 / sizeof(T)))
template <typename T, typename U> void Compare(ASC_LOCAL(U) bits, ASC_LOCAL(T) a, ASC_LOCAL(T) b, CMPMODE mode, uint32_t count, ASC_SITE)
{
    ASC_ISSUE(T, Compare, bits.view, a.view, b.view, n(int(mode)), ASC_REPEATS);
}

template <typename T, typename U> void CompareScalar(ASC_LOCAL(U) bits, ASC_LOCAL(T) a, T b, CMPMODE mode, uint32_t count, ASC_SITE)
{
    ASC_ISSUE(T, CompareScalar, bits.view, a.view, element(b), n(int(mode)), ASC_REPEATS);
}

template <typename T, typename U> void Compares(ASC_LOCAL(U) bits, ASC_LOCAL(T) a, T b, CMPMODE mode, uint32_t count, ASC_SITE)
{
    CompareScalar(bits, a, b, mode, count, site);
}

template <typename T, typename U>
void Select(ASC_LOCAL(T) dst, ASC_LOCAL(U) bits, ASC_LOCAL(T) a, ASC_LOCAL(T) b, SELMODE mode, uint32_t count, ASC_SITE)
{
    ASC_ISSUE(T, Select, dst.view, bits.view, a.view, b.view, n(int(mode)), n(count));
}

template <typename T, typename U> void Select(ASC_LOCAL(T) dst, ASC_LOCAL(U) bits, ASC_LOCAL(T) a, T b, SELMODE mode, uint32_t count, ASC_SITE)
{
    if (mode != SELMODE::VSEL_TENSOR_SCALAR_MODE) asc_host::fail("`Select` with a scalar takes `VSEL_TENSOR_SCALAR_MODE`", site);
    ASC_ISSUE(T, SelectScalar, dst.view, bits.view, a.view, element(b), n(count));
}

struct GatherMaskParams {
    uint8_t src0BlockStride = 1;
    uint16_t repeatTimes = 0, src0RepeatStride = 8;
    uint8_t src1RepeatStride = 8;
    GatherMaskParams() = default;
    GatherMaskParams(uint8_t src0Blk, uint16_t repeats, uint16_t src0Rep, uint8_t src1Rep)
        : src0BlockStride(src0Blk), repeatTimes(repeats), src0RepeatStride(src0Rep), src1RepeatStride(src1Rep) {}
};

#define ASC_GATHER_MASK(Generics, Pattern, opcode, operand)                                                                       \
    template <ASC_LIST Generics> void GatherMask(ASC_LOCAL(T) dst, ASC_LOCAL(T) src, Pattern pattern, bool reduceMode,            \
                                                 uint32_t mask, const GatherMaskParams& params, uint64_t& kept, ASC_SITE)         \
    {                                                                                                                             \
        ASC_ISSUE(T, opcode, dst.view, src.view, operand, n(reduceMode), n(mask), n(params.src0BlockStride),                      \
                  n(params.repeatTimes), n(params.src0RepeatStride), n(params.src1RepeatStride));                                 \
        kept = results.args[0].value;                                                                                             \
    }
ASC_GATHER_MASK((typename T), uint8_t, GatherMask, n(pattern))
ASC_GATHER_MASK((typename T, typename U), ASC_LOCAL(U), GatherMaskBits, pattern.view)

template <typename T> void Gather(ASC_LOCAL(T) dst, ASC_LOCAL(T) src, ASC_LOCAL(uint32_t) offsets, uint32_t base, uint32_t count, ASC_SITE)
{
    ASC_ISSUE(T, Gather, dst.view, src.view, offsets.view, n(base), n(count));
}

struct BrcbRepeatParams {
    uint16_t dstBlkStride, dstRepStride;
    BrcbRepeatParams(uint16_t block = 1, uint16_t repeat = 8) : dstBlkStride(block), dstRepStride(repeat) {}
};

template <typename T> void Brcb(ASC_LOCAL(T) dst, ASC_LOCAL(T) src, uint8_t repeats, const BrcbRepeatParams& strides, ASC_SITE)
{
    ASC_ISSUE(T, Brcb, dst.view, src.view, n(repeats), n(strides.dstBlkStride), n(strides.dstRepStride));
}

template <typename T> void Transpose(ASC_LOCAL(T) dst, ASC_LOCAL(T) src, ASC_SITE) { ASC_ISSUE(T, Transpose, dst.view, src.view); }

// Reductions. Those of whole repeats take the mask first, and the others the repeats.

#define ASC_REDUCE(Name, first, second, order, ...)                                                                  \
    template <typename T, bool = true> void Name(ASC_LOCAL(T) dst, ASC_LOCAL(T) src, int32_t first, int32_t second,  \
                                                 int32_t dstRep, int32_t srcBlk, int32_t srcRep, __VA_ARGS__)        \
    {                                                                                                                \
        ASC_ISSUE(T, Name, dst.view, src.view, n(mask), n(repeats), n(dstRep), n(srcBlk), n(srcRep), n(int(order))); \
    }
ASC_REDUCE(WholeReduceSum, mask, repeats, 0, ASC_SITE)
ASC_REDUCE(WholeReduceMax, mask, repeats, order, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, ASC_SITE)
ASC_REDUCE(WholeReduceMin, mask, repeats, order, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, ASC_SITE)
ASC_REDUCE(BlockReduceSum, repeats, mask, 0, ASC_SITE)
ASC_REDUCE(BlockReduceMax, repeats, mask, 0, ASC_SITE)
ASC_REDUCE(BlockReduceMin, repeats, mask, 0, ASC_SITE)
ASC_REDUCE(PairReduceSum, repeats, mask, 0, ASC_SITE)

// The sort unit.

template <typename T> struct MrgSortSrcList {
    LocalTensor<T> src1, src2, src3, src4;
    MrgSortSrcList() = default;
    MrgSortSrcList(ASC_LOCAL(T) a, ASC_LOCAL(T) b, ASC_LOCAL(T) c, ASC_LOCAL(T) d) : src1(a), src2(b), src3(c), src4(d) {}
};

struct MrgSort4Info {
    uint16_t elementLengths[4] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0;
    uint8_t repeatTimes = 1;
    MrgSort4Info() = default;
    MrgSort4Info(const uint16_t lengths[4], bool suspends, uint16_t valid, uint16_t repeats)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]}, ifExhaustedSuspension(suspends), validBit(valid),
          repeatTimes(uint8_t(repeats)) {}
};

template <typename T> void Sort32(ASC_LOCAL(T) dst, ASC_LOCAL(T) scores, ASC_LOCAL(uint32_t) payloads, int32_t repeats, ASC_SITE)
{
    ASC_ISSUE(T, Sort32, dst.view, scores.view, payloads.view, n(repeats));
}

template <typename T> void MrgSort(ASC_LOCAL(T) dst, const MrgSortSrcList<T>& src, const MrgSort4Info& info, ASC_SITE)
{
    const uint16_t* lengths = info.elementLengths;
    ASC_ISSUE(T, MrgSort, dst.view, src.src1.view, src.src2.view, src.src3.view, src.src4.view, n(lengths[0]), n(lengths[1]),
              n(lengths[2]), n(lengths[3]), n(info.ifExhaustedSuspension), n(info.validBit), n(info.repeatTimes));
}

inline void GetMrgSortResult(uint16_t& a, uint16_t& b, uint16_t& c, uint16_t& d, ASC_SITE)
{
    const asc_host::Results results = asc_host::issue<uint8_t>(asc_host::Opcode::GetMrgSortResult, site);
    uint16_t* const counts[] = {&a, &b, &c, &d};
    for (int queue = 0; queue < 4; ++queue) *counts[queue] = uint16_t(results.args[queue].value);
}

// The vendor's version reads the counts with no flag before, and so does this: it is safe only with auto-sync.
template <typename T, bool suspends = false>
void MrgSort(ASC_LOCAL(T) dst, const MrgSortSrcList<T>& src, const uint16_t lengths[4], uint32_t taken[4], uint16_t validBit,
             int32_t repeats, ASC_SITE)
{
    MrgSort(dst, src, MrgSort4Info(lengths, suspends, validBit, uint16_t(repeats)), site);
    if constexpr (suspends) {
        uint16_t counts[4];
        GetMrgSortResult(counts[0], counts[1], counts[2], counts[3], site);
        for (int queue = 0; queue < 4; ++queue) taken[queue] = counts[queue];
    }
}

// The vendor's software routines, in terms of the instructions above.

template <typename T> uint32_t GetSortLen(uint32_t records) { return records * uint32_t(8 / sizeof(T)); }
template <typename T> uint32_t GetSortOffset(uint32_t records) { return GetSortLen<T>(records); }
template <typename T> void Concat(LocalTensor<T>& out, ASC_LOCAL(T) src, ASC_LOCAL(T), int32_t) { out = src; }

template <typename T> void Extract(ASC_LOCAL(T) values, ASC_LOCAL(uint32_t) payloads, ASC_LOCAL(T) records, int32_t repeats, ASC_SITE)
{
    const GatherMaskParams params(1, uint16_t(repeats), 8, 0);
    uint64_t kept = 0;
    GatherMask(values, records, uint8_t(sizeof(T) == 2 ? 3 : 1), false, 0, params, kept, site);
    PipeBarrier<PIPE_V>(site);
    GatherMask(payloads, records.template ReinterpretCast<uint32_t>(), uint8_t(2), false, 0, params, kept, site);
}

template <typename T, bool isFullSort>
void Sort(ASC_LOCAL(T) dst, ASC_LOCAL(T) scores, ASC_LOCAL(uint32_t) payloads, LocalTensor<T>& spare, int32_t repeats, ASC_SITE)
{
    Sort32(dst, scores, payloads, repeats, site);
    const uint32_t total = 32 * uint32_t(repeats);
    for (uint32_t run = 32; isFullSort && run < total; run *= 4) {
        const auto at = [&](uint32_t record) { return dst[GetSortLen<T>(record)]; };
        const auto merge = [&](uint32_t start, uint32_t records, uint32_t times) {
            uint16_t lengths[4] = {};
            uint32_t queues = 0;
            for (; queues * run < records; ++queues) lengths[queues] = uint16_t(records - queues * run < run ? records - queues * run : run);
            MrgSort(spare[GetSortLen<T>(start)], {at(start), at(start + run), at(start + 2 * run), at(start + 3 * run)},
                    MrgSort4Info(lengths, false, uint16_t((1 << queues) - 1), uint16_t(times)), site);
        };
        const uint32_t groups = total / (4 * run), done = groups * 4 * run, merged = total - done > run ? total : done;
        PipeBarrier<PIPE_V>(site);
        if (groups > 0) merge(0, 4 * run, groups);
        if (merged > done) merge(done, total - done, 1);
        PipeBarrier<PIPE_V>(site);
        DataCopy(dst, spare, GetSortLen<T>(merged), site);
    }
}

}  // namespace AscendC

// A loop that issues no instruction would never return to the simulator, which could then not stop it.
#define for(...) for (__VA_ARGS__) if (asc_host::iterate(), false) {} else
#define while(...) while (asc_host::iterate(), (__VA_ARGS__))
