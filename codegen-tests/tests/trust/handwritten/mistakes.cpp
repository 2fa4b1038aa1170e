// One mistake in each case. `x` and `y` have 64 elements, and `x` rises.
#include "kernel_operator.h"

using namespace AscendC;

template <HardEvent event> __aicore__ inline void Order()
{
    SetFlag<event>(0);
    WaitFlag<event>(0);
}

extern "C" __global__ __aicore__ void mistakes(GM_ADDR input, GM_ADDR output, int32_t mistake)
{
    GlobalTensor<float> x, y;
    x.SetGlobalBuffer((__gm__ float*)input);
    y.SetGlobalBuffer((__gm__ float*)output);
    TPipe pipe;
    TBuf<> loaded, fresh, huge;
    TQue<TPosition::VECIN, 1> queue;
    pipe.InitBuffer(loaded, 256);
    pipe.InitBuffer(fresh, 1024);
    pipe.InitBuffer(queue, 1, 256);
    LocalTensor<float> a = loaded.Get<float>(), b = fresh.Get<float>();
    DataCopy(a, x, 64);
    PipeBarrier<PIPE_ALL>();
    const MrgSortSrcList<float> list(a, a[16], a[32], a[48]);
    const uint16_t ones[4] = {1, 1, 1, 1}, eights[4] = {8, 8, 8, 8}, tooLong[4] = {4096, 1, 1, 1};
    const bool isFirst = GetBlockIdx() == 0;
    uint16_t taken[4];
    switch (mistake) {
    case 0:
        DataCopy(b, x, 64); // other side
        Abs(a, b, 64); // error: race: `abs` reads bytes 0..256 of `fresh` on pipe V, which pipe MTE2 may still be writing
        break;
    case 1:
        Abs(b, a, 64); // other side
        Abs(b[64], b, 64); // error: on pipe V, which pipe V may still be writing
        break;
    case 2:
        DataCopy(y, a, 64); // other side
        DataCopy(a, x, 64); // error: on pipe MTE2, which pipe MTE3 may still be reading
        break;
    case 3:
        DataCopy(y, a, 64); // other side
        DataCopy(b, y, 64); // error: reads `y[0..64]` on pipe MTE2, which pipe MTE3 may still be writing
        break;
    case 4:
        MrgSort(b, list, MrgSort4Info(ones, true, 15, 1)); // other side
        GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]); // error: a merge's counts on pipe S
        break;
    case 5:
        pipe.InitBuffer(huge, 192 * 1024); // error: the buffers come to 198144 bytes
        break;
    case 6:
        MrgSort(b, list, MrgSort4Info(tooLong, false, 15, 1)); // error: is given 4096
        break;
    case 7:
        MrgSort(b, list, MrgSort4Info(ones, false, 5, 1)); // error: `valid_bit` of 5
        break;
    case 8:
        Abs(a[8], a, 56); // error: overlap
        break;
    case 9:
        DataCopy(b[1], x, 8); // error: misaligned
        break;
    case 10:
        Abs(b.ReinterpretCast<int32_t>(), a.ReinterpretCast<int32_t>(), 64); // error: does not take i32
        break;
    case 11:
        DataCopy(b, x[8], 64); // error: out of bounds: the `src` of `data_copy_in` reaches `x[8..72]`
        break;
    case 12:
        Duplicate(a, 0.0f, 72); // error: out of bounds
        break;
    case 13:
        Add(a, a, b, 64);
        Order<HardEvent::V_MTE3>();
        DataCopy(y, a, 64); // error: uninitialised
        break;
    case 14:
        if (b.GetValue(0) > 0.0f) return; // error: uninitialised
        break;
    case 15:
        MrgSort(b, list, MrgSort4Info(eights, false, 15, 1)); // error: unsorted
        break;
    case 16:
        queue.AllocTensor<float>(); // error: never given back with `FreeTensor`
        break;
    case 17:
        queue.AllocTensor<float>();
        queue.AllocTensor<float>(); // error: `AllocTensor` would hang
        break;
    case 18:
        queue.DeQue<float>(); // error: finds this queue empty
        break;
    case 19:
        queue.FreeTensor(a); // error: not one that this queue has handed out
        break;
    case 20:
        if (isFirst) DataCopy(y, a, 64); // other side
        else DataCopy(y[56], a, 8); // error: race: core 1 writes `y[56..64]`, which core 0 writes
        break;
    case 21:
        y.SetValue(GetBlockIdx(), 1.0f); // error: both write to the 64-byte cache line
        DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(y);
        break;
    case 22:
        y.SetValue(16 * GetBlockIdx(), 1.0f); // error: not written back before the end
        break;
    case 23:
        if (isFirst) DataCopy(y, a, 64); // other side
        SyncAll();
        if (!isFirst) y.GetValue(0);
        SyncAll();
        if (isFirst) DataCopy(y, a, 64); // other side
        SyncAll();
        if (!isFirst) y.GetValue(0); // error: may hold an old copy of `y[0
        break;
    case 24:
        SetFlag<HardEvent::V_S>(1); // other side
        SetFlag<HardEvent::V_S>(1); // error: flag V_S 1 is set again
        break;
    case 25:
        WaitFlag<HardEvent::MTE2_V>(2); // error: nothing has set it
        break;
    case 26:
        SetFlag<HardEvent::V_MTE3>(3); // error: still set when the kernel ends
        break;
    case 27:
        if (isFirst) SyncAll(); // error: deadlock: core 1 has ended
        break;
    case 28:
        for (uint32_t odd = 1; odd != 0; odd += 2) {} // error: a loop may never end
        break;
    case 29:
        while (mistake > 0) {} // error: a loop may never end
        break;
    case 30:
        DataCopy(x, a, 64); // error: an input, which may only be read
        break;
    case 31:
        Abs(LocalTensor<float>(TPosition::VECCALC, 196608 - 32, 64), a, 64); // error: out of bounds
        break;
    }
}
