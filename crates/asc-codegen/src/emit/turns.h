using StartFunction = int (*)(void* stream, uint32_t blocks, const uint64_t* words);

#if RS_CANN_RELEASE >= 90100000
// The scheduler starts the kernel only when all its cores are free.
static int StartInTurn(StartFunction start, void* stream, uint32_t blocks, const uint64_t* words)
{
    return start(stream, blocks, words);
}
#else
// Two kernels with barriers could each hold some cores and wait for the rest. So each waits, on its stream, for the one
// that was queued on the device before it.
#include <dlfcn.h>
#include <link.h>

#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace {
struct LastTurn {
    aclrtStream stream = nullptr;
    aclrtEvent end = nullptr;
};

struct Turns {
    std::recursive_mutex mutex;
    std::map<int32_t, LastTurn> of_device;
    bool watches_streams = false;
};

// A device outlives its streams, so an event that goes with its stream is never left over from a device that was reset.
void ForgetStream(aclrtStream stream, aclrtStreamState state, void* context)
{
    if (state != ACL_RT_STREAM_STATE_DESTROY_PRE) return;
    Turns& turns = *static_cast<Turns*>(context);
    const std::lock_guard<std::recursive_mutex> lock(turns.mutex);
    for (auto& entry : turns.of_device) {
        if (entry.second.stream != stream) continue;
        aclrtDestroyEvent(entry.second.end);
        entry.second = LastTurn();
    }
}
}  // namespace

// Every launcher of a barrier kernel has a copy, and all call the same one. Another signature needs another number.
extern "C" __attribute__((weak, visibility("default")))
int RsStartInTurn1(StartFunction start, void* stream, uint32_t blocks, const uint64_t* words)
{
    int32_t device = 0;
    aclmdlRICaptureStatus capture = ACL_MODEL_RI_CAPTURE_STATUS_NONE;
    if (const int error = aclrtGetDevice(&device)) return error;
    if (const int error = stream == nullptr ? aclrtCtxGetCurrentDefaultStream(&stream) : ACL_SUCCESS) return error;
    if (const int error = aclmdlRICaptureGetInfo(stream, &capture, nullptr)) return error;
    // A graph may not wait for an event from outside it.
    if (capture != ACL_MODEL_RI_CAPTURE_STATUS_NONE) return start(stream, blocks, words);

    // It is never destroyed, since streams may be destroyed while the process exits.
    static Turns& turns = *new Turns();
    const std::lock_guard<std::recursive_mutex> lock(turns.mutex);
    if (!turns.watches_streams) {
        if (const int error = aclrtRegStreamStateCallback("RsStartInTurn1", ForgetStream, &turns)) return error;
        turns.watches_streams = true;
    }
    LastTurn& last = turns.of_device[device];
    if (last.stream == nullptr) {
        if (const int error = aclrtCreateEventExWithFlag(&last.end, ACL_EVENT_SYNC)) return error;
    } else if (last.stream != stream) {
        if (const int error = aclrtStreamWaitEvent(stream, last.end)) return error;
    }
    const int started = start(stream, blocks, words);
    // Even without a launch, this stream now stands for the earlier turn, which it has waited for.
    last.stream = stream;
    const int ended = aclrtRecordEvent(last.end, stream) == ACL_SUCCESS ? ACL_SUCCESS : aclrtSynchronizeStream(stream);
    return started != ACL_SUCCESS ? started : ended;
}

// The copy in the library that was loaded first, which then stays loaded. The linker would not find it among libraries
// that were opened apart.
static decltype(&RsStartInTurn1) FindSharedCopy()
{
    using Names = std::vector<std::string>;
    Names libraries;
    const auto list = [](dl_phdr_info* library, size_t, void* names) {
        if (library->dlpi_name[0] != '\0') static_cast<Names*>(names)->push_back(library->dlpi_name);
        return 0;
    };
    dl_iterate_phdr(list, &libraries);
    for (const std::string& name : libraries) {
        void* const library = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
        if (library == nullptr) continue;
        void* const copy = dlsym(library, "RsStartInTurn1");
        if (copy != nullptr) return reinterpret_cast<decltype(&RsStartInTurn1)>(copy);
        dlclose(library);
    }
    return RsStartInTurn1;
}

static int StartInTurn(StartFunction start, void* stream, uint32_t blocks, const uint64_t* words)
{
    static const auto shared = FindSharedCopy();
    return shared(start, stream, blocks, words);
}
#endif
