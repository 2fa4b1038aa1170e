#include "kernel_operator.h"

extern "C" __global__ __aicore__ void uncovered()
{
    AscendC::LocalTensor<float> a;
    AscendC::Mmad(a, a, a);
}
