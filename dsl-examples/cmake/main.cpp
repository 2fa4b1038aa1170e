// Prints the positions of the numbers on the command line, from the largest to the smallest.
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "acl/acl.h"
#include "argsort_rows.h"

static void check(const char* failure)
{
    if (failure == nullptr) return;
    std::fprintf(stderr, "%s\n", failure);
    std::exit(1);
}

static void check(aclError status)
{
    if (status == ACL_SUCCESS) return;
    const char* message = aclGetRecentErrMsg();
    check(message != nullptr ? message : "the runtime failed");
}

int main(int argc, char** argv)
{
    std::vector<float> scores;
    for (int i = 1; i < argc; ++i) scores.push_back(std::strtof(argv[i], nullptr));
    std::vector<int64_t> order(scores.size());
    const uint64_t rows = 1, cols = scores.size();

    aclrtStream stream = nullptr;
    check(aclInit(nullptr));
    check(aclrtSetDevice(0));
    check(aclrtCreateStream(&stream));

    argsort_rows_sizes sizes;
    void *input = nullptr, *output = nullptr;
    check(argsort_rows_plan(rows, cols, 0, &sizes));
    check(aclrtMalloc(&input, sizes.scores_bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclrtMalloc(&output, sizes.order_bytes, ACL_MEM_MALLOC_HUGE_FIRST));

    check(aclrtMemcpy(input, sizes.scores_bytes, scores.data(), sizes.scores_bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    check(argsort_rows_launch(stream, static_cast<float*>(input), static_cast<int64_t*>(output), rows, cols));
    check(aclrtSynchronizeStream(stream));
    check(aclrtMemcpy(order.data(), sizes.order_bytes, output, sizes.order_bytes, ACL_MEMCPY_DEVICE_TO_HOST));
    for (const int64_t position : order) std::printf("%" PRId64 "\n", position);

    check(aclrtFree(input));
    check(aclrtFree(output));
    check(aclrtDestroyStream(stream));
    check(aclrtResetDevice(0));
    check(aclFinalize());
}
