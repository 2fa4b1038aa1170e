// Tensors, flags, and the pipe with its buffers and queues.
#pragma once

#include "asc_host.h"

enum pipe_t { PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_ALL };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

namespace AscendC {

using TEventID = int8_t;
enum class TPosition { GM, VECIN, VECOUT, VECCALC };
using QuePosition = TPosition;
enum class Hardware { GM, UB };

// The pipe that sets, times four, plus the pipe that waits.
enum class HardEvent : uint8_t {
    S_V = 1, S_MTE2, S_MTE3, V_S, V_V, V_MTE2, V_MTE3, MTE2_S, MTE2_V, MTE2_MTE3 = 11, MTE3_S, MTE3_V, MTE3_MTE2
};

}  // namespace AscendC

namespace asc_host {

inline void barrier(pipe_t pipe, Site site) { ask(Request::Barrier, pipe, 0, 0, 0, nullptr, 0, site); }

inline void flag(Request request, AscendC::HardEvent event, int32_t id, Site site)
{
    Arg arg{uint64_t(id), 0};
    if (event != AscendC::HardEvent::V_V) ask(request, uint32_t(event) / 4, uint32_t(event) % 4, 0, 0, &arg, 1, site);
    else if (request == Request::WaitFlag) barrier(PIPE_V, site);
}

// Every operand becomes an `Arg`: a tensor by its `view`, a number by `n`, and an element by `element`.
inline Arg n(int64_t number) { return {uint64_t(number), 0}; }
template <typename T> Arg element(T value) { return {bits_of(value), 0}; }

struct Results {
    Arg args[16];
};

template <typename T, typename U = uint8_t, typename... Operands>
Results issue(Opcode opcode, Form form, Site site, Operands... operands)
{
    Results results{{operands...}};
    ask(Request::Instruction, uint32_t(opcode), uint32_t(dtype_of<T>()), uint32_t(dtype_of<U>()), uint32_t(form),
        results.args, 16, site);
    return results;
}

template <typename T, typename... Operands> Results issue(Opcode opcode, Site site, Operands... operands)
{
    return issue<T>(opcode, Form::Count, site, operands...);
}

}  // namespace asc_host

namespace AscendC {

template <pipe_t pipe> void PipeBarrier(asc_host::Site site = {})
{
    static_assert(pipe != PIPE_S, "the scalar pipe is always in order, and takes no barrier");
    asc_host::barrier(pipe, site);
}

template <HardEvent event> void SetFlag(int32_t id, asc_host::Site site = {})
{
    asc_host::flag(asc_host::Request::SetFlag, event, id, site);
}

template <HardEvent event> void WaitFlag(int32_t id, asc_host::Site site = {})
{
    asc_host::flag(asc_host::Request::WaitFlag, event, id, site);
}

template <typename T> struct LocalTensor {
    asc_host::Arg view{0, 0};

    LocalTensor() = default;
    explicit LocalTensor(asc_host::Arg view) : view(view) {}
    LocalTensor(TPosition, uint32_t address, uint32_t count) : view{address, address + uint64_t(count) * sizeof(T)} {}

    LocalTensor operator[](uint32_t offset) const { return LocalTensor({view.value + uint64_t(offset) * sizeof(T), view.end}); }
    template <typename U> LocalTensor<U> ReinterpretCast() const { return LocalTensor<U>(view); }
    uint32_t GetSize() const { return uint32_t((view.end - view.value) / sizeof(T)); }
    // On the device the size is only a note, which limits nothing.
    void SetSize(uint32_t) {}

    T GetValue(uint32_t index, asc_host::Site site = {}) const
    {
        using namespace asc_host;
        return from_bits<T>(issue<T>(Opcode::GetLocal, site, view, n(index)).args[0].value);
    }

    template <typename V> void SetValue(uint32_t index, V value, asc_host::Site site = {}) const
    {
        using namespace asc_host;
        issue<T>(Opcode::SetLocal, site, view, n(index), element(static_cast<T>(value)));
    }
};

template <typename T> struct GlobalTensor {
    asc_host::Arg view{0, 0};
    T* pointer = nullptr;
    uint64_t size = 0;

    void SetGlobalBuffer(T* buffer, uint64_t count = 0, asc_host::Site site = {})
    {
        pointer = buffer;
        size = count;
        view = {reinterpret_cast<uint64_t>(buffer), 0};
        asc_host::ask(asc_host::Request::Locate, 0, 0, 0, 0, &view, 1, site);
    }

    GlobalTensor operator[](uint64_t offset) const
    {
        return {{view.value + offset * sizeof(T), view.end}, GetPhyAddr(offset), size - offset};
    }

    const T* GetPhyAddr() const { return pointer; }
    T* GetPhyAddr(uint64_t offset) const { return reinterpret_cast<T*>(reinterpret_cast<uint64_t>(pointer) + offset * sizeof(T)); }
    uint64_t GetSize() const { return size; }

    T GetValue(uint64_t index, asc_host::Site site = {}) const
    {
        using namespace asc_host;
        return from_bits<T>(issue<T>(Opcode::GetGlobal, site, view, n(int64_t(index))).args[0].value);
    }

    void SetValue(uint64_t index, T value, asc_host::Site site = {})
    {
        using namespace asc_host;
        issue<T>(Opcode::SetGlobal, site, view, n(int64_t(index)), element(value));
    }
};

template <Hardware = Hardware::UB> class LocalMemAllocator {
    uint32_t next = 0;

public:
    template <typename T> LocalTensor<T> Alloc(uint32_t count)
    {
        const LocalTensor<T> tensor(TPosition::VECCALC, next, count);
        next += (count * uint32_t(sizeof(T)) + 31) / 32 * 32;
        return tensor;
    }

    template <typename T, uint32_t count> LocalTensor<T> Alloc() { return Alloc<T>(count); }
    template <TPosition, typename T> LocalTensor<T> Alloc(uint32_t count) { return Alloc<T>(count); }
    template <TPosition, typename T, uint32_t count> LocalTensor<T> Alloc() { return Alloc<T>(count); }
};

template <TPosition = TPosition::VECCALC> struct TBuf {
    asc_host::Arg view{0, 0};

    template <typename T> LocalTensor<T> Get() { return LocalTensor<T>(view); }
    template <typename T> LocalTensor<T> Get(uint32_t count, asc_host::Site site = {}) { return GetWithOffset<T>(count, 0, site); }

    template <typename T> LocalTensor<T> GetWithOffset(uint32_t count, uint32_t offset, asc_host::Site site = {})
    {
        const uint64_t start = view.value + offset, end = start + uint64_t(count) * sizeof(T);
        if (end > view.end) asc_host::fail("out of bounds: this tensor reaches beyond its `TBuf`", site);
        if (offset % 32 != 0) asc_host::fail("misaligned: the offset into a `TBuf` must be a multiple of 32 bytes", site);
        // Instructions that write whole blocks may fill the last one.
        return LocalTensor<T>({start, (end + 31) / 32 * 32});
    }
};

}  // namespace AscendC

namespace asc_host {

struct QueueBuffer {
    enum State { Free, Held, Queued } state = Free;
    Arg view{0, 0};
    // The flag that its next user must wait for, if the id is not negative.
    AscendC::HardEvent event{};
    int32_t id = -1;
    Site allocated;
};

struct Queue {
    QueueBuffer* buffers = nullptr;
    uint32_t count = 0;
    uint32_t cursor = 0;
    QueueBuffer* waiting[64] = {};
    uint32_t first = 0;
    uint32_t length = 0;
};

}  // namespace asc_host

namespace AscendC {

class TPipe {
    asc_host::QueueBuffer buffers[64];
    uint32_t buffer_count = 0;
    uint64_t next_address = 0;
    uint8_t ids_taken[16] = {};
    asc_host::Site created;

    asc_host::Arg reserve(uint32_t bytes, asc_host::Site site)
    {
        asc_host::Arg view{next_address, next_address + (uint64_t(bytes) + 31) / 32 * 32};
        next_address = view.end;
        if (next_address > asc_host::UB_BYTES) {
            char message[128];
            __builtin_snprintf(message, sizeof message, "the buffers come to %llu bytes here, but the Unified Buffer holds %llu",
                               static_cast<unsigned long long>(next_address), static_cast<unsigned long long>(asc_host::UB_BYTES));
            asc_host::fail(message, site);
        }
        asc_host::ask(asc_host::Request::Alloc, 0, 0, 0, 0, &view, 1, site);
        return view;
    }

public:
    TPipe(asc_host::Site site = {}) : created(site) { asc_host::core->pipe = this; }
    TPipe(const TPipe&) = delete;
    ~TPipe() noexcept(false) { Destroy(created); }

    template <TPosition position> bool InitBuffer(TBuf<position>& buffer, uint32_t bytes, asc_host::Site site = {})
    {
        buffer.view = reserve(bytes, site);
        return true;
    }

    bool InitBuffer(asc_host::Queue& queue, uint8_t count, uint32_t bytes, asc_host::Site site = {})
    {
        if (buffer_count + count > 64) asc_host::fail("a `TPipe` has at most 64 buffers", site);
        queue = {buffers + buffer_count, count};
        for (uint8_t index = 0; index < count; ++index) {
            buffers[buffer_count] = {};
            buffers[buffer_count++].view = reserve(bytes, site);
        }
        return true;
    }

    TEventID FetchEventID(HardEvent event) { return TEventID(__builtin_ctz(~uint32_t(ids_taken[uint8_t(event)]))); }
    template <HardEvent event> TEventID FetchEventID() { return FetchEventID(event); }
    template <HardEvent event> TEventID AllocEventID() { return take_id(event); }
    template <HardEvent event> void ReleaseEventID(TEventID id) { ids_taken[uint8_t(event)] &= uint8_t(~(1 << id)); }

    TEventID take_id(HardEvent event)
    {
        const TEventID id = FetchEventID(event);
        ids_taken[uint8_t(event)] |= uint8_t(1 << id);
        return id;
    }

    void hand_over(asc_host::QueueBuffer& buffer, HardEvent event, asc_host::Site site)
    {
        buffer.event = event;
        buffer.id = take_id(event);
        asc_host::flag(asc_host::Request::SetFlag, event, buffer.id, site);
    }

    void take_over(asc_host::QueueBuffer& buffer, asc_host::Site site)
    {
        if (buffer.id < 0) return;
        asc_host::flag(asc_host::Request::WaitFlag, buffer.event, buffer.id, site);
        ids_taken[uint8_t(buffer.event)] &= uint8_t(~(1 << buffer.id));
        buffer.id = -1;
    }

    void Destroy(asc_host::Site site = {})
    {
        while (buffer_count > 0) {
            asc_host::QueueBuffer& buffer = buffers[--buffer_count];
            if (buffer.state != buffer.Free) {
                asc_host::fail("leaked: this queue tensor is never given back with `FreeTensor`", buffer.allocated);
            }
            take_over(buffer, site);
        }
        asc_host::barrier(PIPE_ALL, site);
    }

    void Reset(asc_host::Site site = {})
    {
        Destroy(site);
        next_address = 0;
    }
};

inline TPipe* GetTPipePtr(asc_host::Site site = {})
{
    if (asc_host::core->pipe == nullptr) asc_host::fail("this needs a `TPipe`, but the kernel has made none", site);
    return static_cast<TPipe*>(asc_host::core->pipe);
}

template <TPosition from, TPosition to, int32_t depth, auto = 0> class TQueBind : public asc_host::Queue {
    using Buffer = asc_host::QueueBuffer;
    static constexpr bool is_loaded = from == TPosition::GM || (from == TPosition::VECIN && to == TPosition::VECOUT);
    static constexpr bool is_stored = to == TPosition::GM || (from == TPosition::VECIN && to == TPosition::VECOUT);
    static constexpr uint8_t producer = is_loaded ? PIPE_MTE2 : PIPE_V, consumer = is_stored ? PIPE_MTE3 : PIPE_V;

    Buffer& held(asc_host::Arg view, asc_host::Site site)
    {
        for (uint32_t index = 0; index < count; ++index) {
            if (buffers[index].view.value == view.value && buffers[index].state == Buffer::Held) return buffers[index];
        }
        asc_host::fail("this tensor is not one that this queue has handed out", site);
        throw asc_host::Stop{};
    }

public:
    template <typename T> LocalTensor<T> AllocTensor(asc_host::Site site = {})
    {
        for (uint32_t tried = 0; tried < count; ++tried) {
            Buffer& buffer = buffers[cursor++ % count];
            if (buffer.state != Buffer::Free) continue;
            GetTPipePtr(site)->take_over(buffer, site);
            buffer.state = Buffer::Held;
            buffer.allocated = site;
            asc_host::ask(asc_host::Request::Alloc, 0, 0, 0, 0, &buffer.view, 1, site);
            return LocalTensor<T>(buffer.view);
        }
        asc_host::fail(count == 0 ? "this queue has no buffers, since `InitBuffer` was never called on it"
                                  : "leaked: every tensor of this queue is in use, so `AllocTensor` would hang; "
                                    "`FreeTensor` is missing", site);
        return {};
    }

    template <typename T> bool EnQue(const LocalTensor<T>& tensor, asc_host::Site site = {})
    {
        Buffer& buffer = held(tensor.view, site);
        if (length >= uint32_t(depth)) asc_host::fail("this queue already holds as many tensors as its depth", site);
        buffer.state = Buffer::Queued;
        waiting[(first + length++) % 64] = &buffer;
        GetTPipePtr(site)->hand_over(buffer, HardEvent(4 * producer + consumer), site);
        return true;
    }

    template <typename T> LocalTensor<T> DeQue(asc_host::Site site = {})
    {
        if (length == 0) asc_host::fail("`DeQue` finds this queue empty", site);
        Buffer& buffer = *waiting[first++ % 64];
        --length;
        buffer.state = Buffer::Held;
        GetTPipePtr(site)->take_over(buffer, site);
        return LocalTensor<T>(buffer.view);
    }

    template <typename T> void FreeTensor(const LocalTensor<T>& tensor, asc_host::Site site = {})
    {
        Buffer& buffer = held(tensor.view, site);
        buffer.state = Buffer::Free;
        GetTPipePtr(site)->hand_over(buffer, HardEvent(4 * consumer + producer), site);
    }

    bool HasTensorInQue() const { return length > 0; }
};

template <TPosition position, int32_t depth, auto mask = 0>
class TQue : public TQueBind<position == TPosition::VECIN ? TPosition::GM : position,
                             position == TPosition::VECOUT ? TPosition::GM : position, depth, mask> {};

}  // namespace AscendC
