// How AscendC that is compiled for the host reaches the simulated core. It mirrors `src/host/abi.rs`.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "asc_tables.h"

namespace asc_host {

struct Arg {
    uint64_t value;
    uint64_t end;
};

// A default argument of this type gives the caller's line.
struct Site {
    const char* file;
    uint32_t line;
    Site(const char* file = __builtin_FILE(), uint32_t line = __builtin_LINE()) : file(file), line(line) {}
};

enum class Request : uint32_t { Instruction, Alloc, SetFlag, WaitFlag, Barrier, Print, Fault, Locate, Poll };
enum class Form : uint32_t { Count, Prefix, Bits };

// Says whether the kernel may go on.
using Perform = uint32_t (*)(void* core, Request request, const uint32_t* detail, Arg* args, size_t count,
                             const char* file, uint32_t line);

// Thrown to leave a kernel that the simulator has stopped.
struct Stop {};

struct Core {
    void* handle;
    Perform perform;
    int64_t block;
    int64_t blocks;
    bool stopped = false;
    void* pipe = nullptr;
    int atomic_mode = -1;
    uint32_t iterations = 0;
    uint32_t reported_iterations = 0;
};

// Several cores share a thread, so whatever lets another one run must set this again afterwards.
inline thread_local Core* core = nullptr;

inline void ask(Request request, uint32_t a, uint32_t b, uint32_t c, uint32_t d, Arg* args, size_t count, Site site)
{
    Core* const self = core;
    if (self->stopped) return;
    const uint32_t detail[] = {a, b, c, d, self->iterations - self->reported_iterations};
    self->reported_iterations = self->iterations;
    self->stopped = !self->perform(self->handle, request, detail, args, count, site.file, site.line);
    core = self;
    if (self->stopped) throw Stop{};
}

inline void send_text(Request request, const char* text, Site site)
{
    Arg bytes{reinterpret_cast<uint64_t>(text), __builtin_strlen(text)};
    ask(request, 0, 0, 0, 0, &bytes, 1, site);
}

inline void fail(const char* message, Site site) { send_text(Request::Fault, message, site); }

// Counts one iteration of a loop against the core's fuel. There is no core while globals are initialised.
constexpr void iterate(const char* file = __builtin_FILE(), uint32_t line = __builtin_LINE())
{
    constexpr uint32_t BATCH = 4096;
    if (__builtin_is_constant_evaluated() || core == nullptr || ++core->iterations % BATCH != 0) return;
    Arg iterations{BATCH, 0};
    ask(Request::Poll, 0, 0, 0, 0, &iterations, 1, Site(file, line));
}

template <typename T> uint64_t bits_of(T value)
{
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    return bits;
}

template <typename T> T from_bits(uint64_t bits)
{
    T value;
    __builtin_memcpy(static_cast<void*>(&value), &bits, sizeof value);
    return value;
}

// These two do not ask the simulator, because a global `half` is initialised before there is a core.
inline uint16_t to_half(float value)
{
    const uint32_t sign = uint32_t(bits_of(value) >> 16) & 0x8000, size = uint32_t(bits_of(value)) & 0x7fffffff;
    if (size > 0x7f800000) return uint16_t(sign | 0x7e00 | (size >> 13 & 0x3ff));
    if (size >= 0x47800000) return uint16_t(sign | 0x7c00);
    // The last bit of 0.5 is worth one subnormal half, so the addition does the rounding.
    if (size < 0x38800000) return uint16_t(sign | (bits_of(from_bits<float>(size) + 0.5f) - bits_of(0.5f)));
    return uint16_t(sign | (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13);
}

inline float from_half(uint16_t bits)
{
    const uint32_t sign = uint32_t(bits & 0x8000) << 16, size = uint32_t(bits & 0x7fff) << 13;
    if (size >= 0x7c00 << 13) return from_bits<float>(sign | size | (size > 0x7c00 << 13 ? 0x7fc00000 : 0x7f800000));
    return from_bits<float>(sign | bits_of(from_bits<float>(size) * 0x1p112f));
}

}  // namespace asc_host

// As on the scalar unit, these have no arithmetic, and `bfloat16_t` has no conversions either.
struct half {
    uint16_t bits;
    half() = default;
    template <typename T, typename = decltype(T() * 1.0f)>
    half(T value) : bits(asc_host::to_half(float(value))) {}
    explicit operator float() const { return asc_host::from_half(bits); }
};

struct bfloat16_t {
    uint16_t bits;
};

namespace asc_host {

template <typename A, typename B> constexpr bool same = false;
template <typename A> constexpr bool same<A, A> = true;

template <typename T> constexpr Dtype dtype_of()
{
    if constexpr (same<T, bool>) return Dtype::Bool;
    else if constexpr (same<T, half>) return Dtype::F16;
    else if constexpr (same<T, bfloat16_t>) return Dtype::BF16;
    else if constexpr (same<T, float>) return Dtype::F32;
    else if constexpr (same<T, double>) return Dtype::F64;
    else {
        static_assert(!__is_class(T), "the simulator takes numbers and pointers to them; pass a struct by GM_ADDR");
        return Dtype(uint32_t(Dtype::U8) + 2 * __builtin_ctz(sizeof(T)) + (T(-1) < T(1)));
    }
}

// A kernel's parameter: its type's number, plus `POINTER` if it points to that type.
constexpr uint32_t POINTER = 256;

template <typename T> struct Parameter {
    static constexpr uint32_t kind = uint32_t(dtype_of<T>());
};

template <typename T> struct Parameter<T*> {
    static constexpr uint32_t kind = POINTER + uint32_t(dtype_of<T>());
};

template <typename T> struct Parameter<const T*> : Parameter<T*> {};

template <typename... P> size_t describe(void (*)(P...), uint32_t* kinds, size_t room)
{
    size_t count = 0;
    ((count < room ? kinds[count++] = Parameter<P>::kind : count++), ...);
    return count;
}

template <typename... P> void run(void (*kernel)(P...), Core self, const uint64_t* words)
{
    // Braces evaluate the arguments from left to right.
    struct InOrder {
        InOrder(void (*function)(P...), P... arguments) { function(arguments...); }
    };
    core = &self;
    try {
        InOrder{kernel, from_bits<P>(*words++)...};
    } catch (const Stop&) {
    }
    (void)words;
}

}  // namespace asc_host

#define ASC_HOST_EXPORT(kernel)                                                                                  \
    extern "C" __attribute__((visibility("default"))) size_t asc_host_describe(uint32_t* kinds, size_t room)     \
    {                                                                                                            \
        return asc_host::describe(&::kernel, kinds, room);                                                       \
    }                                                                                                            \
    extern "C" __attribute__((visibility("default"))) void asc_host_run(                                         \
        void* handle, asc_host::Perform perform, const uint64_t* words, int64_t block, int64_t blocks)           \
    {                                                                                                            \
        asc_host::run(&::kernel, asc_host::Core{handle, perform, block, blocks}, words);                         \
    }
