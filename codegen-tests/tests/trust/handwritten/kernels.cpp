// Kernels in the styles of the vendor's samples.
#include "kernel_operator.h"

using namespace AscendC;

constexpr int32_t TILE = 64;

constexpr int32_t Buffers()
{
    int32_t buffers = 0;
    for (int32_t slot = 0; slot < 2; ++slot) ++buffers;
    return buffers;
}

class Doubler {
public:
    __aicore__ inline void Process(GM_ADDR input, GM_ADDR output, uint32_t tiles)
    {
        x.SetGlobalBuffer((__gm__ float*)input + GetBlockIdx() * tiles * TILE, tiles * TILE);
        y.SetGlobalBuffer((__gm__ float*)output + GetBlockIdx() * tiles * TILE, tiles * TILE);
        pipe.InitBuffer(inQueue, Buffers(), TILE * sizeof(float));
        pipe.InitBuffer(outQueue, Buffers(), TILE * sizeof(float));
        for (uint32_t tile = 0; tile < tiles; ++tile) {
            LocalTensor<float> in = inQueue.AllocTensor<float>();
            DataCopy(in, x[tile * TILE], TILE);
            inQueue.EnQue(in);
            in = inQueue.DeQue<float>();
            LocalTensor<float> out = outQueue.AllocTensor<float>();
            Add(out, in, in, TILE);
            outQueue.EnQue<float>(out);
            inQueue.FreeTensor(in);
            out = outQueue.DeQue<float>();
            DataCopy(y[tile * TILE], out, TILE);
            outQueue.FreeTensor(out);
        }
    }

private:
    TPipe pipe;
    TQue<QuePosition::VECIN, Buffers()> inQueue;
    TQue<QuePosition::VECOUT, Buffers()> outQueue;
    GlobalTensor<float> x, y;
};

extern "C" __global__ __aicore__ void queued(GM_ADDR x, GM_ADDR y, uint32_t tiles)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    Doubler().Process(x, y, tiles);
}

// `y = 2 * x + 2 * x[0]`, with static tensors and only the flags that auto-sync does not add.
__global__ __vector__ void needs_auto_sync(__gm__ float* input, __gm__ float* output, uint32_t loadsInTime)
{
    InitSocState();
    GlobalTensor<float> x, y;
    x.SetGlobalBuffer(input);
    y.SetGlobalBuffer(output);
    LocalMemAllocator<Hardware::UB> allocator;
    LocalTensor<float> a = allocator.Alloc<float, TILE>(), b(TPosition::VECCALC, 1024, TILE);
    DataCopy(a, x, TILE);
    if (loadsInTime) {
        SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
        WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
    }
    Muls(b, a, 2.0f, TILE); // error: which pipe MTE2 may still be writing
    Adds(a, b, b.GetValue(0), TILE); // error: on pipe S, which pipe V may still be writing
    Abs(b, a, TILE);
    SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
    WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
    DataCopy(y, b, TILE);
    PipeBarrier<PIPE_ALL>();
}

// `y = [0, 1, …, 7]`. Under auto-sync the copy follows the scalar stores, and so the fill that they waited for.
extern "C" __global__ __aicore__ void overwritten(__gm__ int32_t* output)
{
    GlobalTensor<int32_t> y;
    y.SetGlobalBuffer(output);
    LocalTensor<int32_t> a(TPosition::VECCALC, 0, 8);
    Duplicate(a, 0, 8);
    for (int32_t lane = 0; lane < 8; lane++) {
        a.SetValue(lane, lane);
    }
    DataCopy(y, a, 8);
}

// The positions of `32 * groups` scores, from the largest score to the smallest.
extern "C" __global__ __aicore__ void sorted(__gm__ float* input, __gm__ uint32_t* output, uint32_t groups)
{
    GlobalTensor<float> x;
    GlobalTensor<uint32_t> y;
    x.SetGlobalBuffer(input);
    y.SetGlobalBuffer(output);
    const uint32_t count = 32 * groups;
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 24 * count);
    LocalTensor<float> scores = buffer.Get<float>(count), concat;
    LocalTensor<uint32_t> positions = buffer.GetWithOffset<uint32_t>(count, 4 * count);
    LocalTensor<float> records = buffer.GetWithOffset<float>(GetSortLen<float>(count), 8 * count);
    LocalTensor<float> spare = buffer.GetWithOffset<float>(GetSortLen<float>(count), 16 * count);
    DataCopy(scores, x, count);
    CreateVecIndex(positions.ReinterpretCast<int32_t>(), 0, count);
    PipeBarrier<PIPE_ALL>();
    Concat(concat, scores, spare, 2 * groups);
    Sort<float, true>(records, concat, positions, spare, groups);
    PipeBarrier<PIPE_V>();
    Extract(scores, positions, records, groups);
    const TEventID id = GetTPipePtr()->FetchEventID(HardEvent::V_MTE3);
    SetFlag<HardEvent::V_MTE3>(id);
    WaitFlag<HardEvent::V_MTE3>(id);
    DataCopy(y, positions, count);
}

const half LARGEST = 65504.0f;

// Each value rounded to a `half`, and then a constant that is made before the kernel starts.
extern "C" __global__ __aicore__ void rounded(__gm__ float* input, __gm__ float* output, uint32_t count)
{
    GlobalTensor<float> x, y;
    x.SetGlobalBuffer(input);
    y.SetGlobalBuffer(output);
    for (uint32_t at = 0; at < count; ++at) y.SetValue(at, float(half(x.GetValue(at))));
    y.SetValue(count, float(LARGEST));
    DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(y);
}
