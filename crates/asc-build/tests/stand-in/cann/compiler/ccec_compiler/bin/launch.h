// What `kernel<<<blocks, nullptr, stream>>>(arguments)` becomes.
#include <stddef.h>
#include <stdint.h>

#define GM_ADDR uint8_t*

enum class StandInTask : uint32_t { Vector, Mixed, MixedBatch };

extern "C" void standInLaunch(const char* name, const char* text, StandInTask task, uint32_t blocks, void* stream,
                              const uint64_t* words, size_t count);

extern "C" int standInRegister();

// As in CANN 8.5, a library registers its kernel at the first launch, and never tries again. If that failed, a
// launch does not reach the runtime.
static bool IsRegistered()
{
    static const int code = standInRegister();
    return code == 0;
}

namespace {

template <typename Kernel> struct Launch;

template <typename... Params> struct Launch<void(Params...)> {
    const char* name;
    const char* text;
    StandInTask task;
    uint32_t blocks;
    decltype(nullptr) unused;
    void* stream;

    void operator()(Params... arguments) const
    {
        const uint64_t words[] = {uint64_t(arguments)..., 0};
        if (IsRegistered()) standInLaunch(name, text, task, blocks, stream, words, sizeof...(arguments));
    }
};

}  // namespace
