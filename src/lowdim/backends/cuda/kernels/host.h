// The few names of CUDA that the kernels use, for the host's compiler.

#include <math.h>
#include <string.h>

#define KERNEL static inline void
#define HELPER static inline __attribute__((always_inline))
#define UNROLL

static thread_local i64 running_thread;
HELPER i64 thread_number() { return running_thread; }

template <class T> HELPER void load_four(const T* from, T* to) {
    for (int at = 0; at < 4; at++) to[at] = from[at];
}

template <class To, class From> HELPER To same_bits(From value) {
    To result;
    memcpy(&result, &value, sizeof result);
    return result;
}
HELPER double __longlong_as_double(i64 bits) { return same_bits<double>(bits); }
HELPER i64 __double_as_longlong(double value) { return same_bits<i64>(value); }
HELPER float __int_as_float(int bits) { return same_bits<float>(bits); }
HELPER int __float_as_int(float value) { return same_bits<int>(value); }
HELPER float __fdividef(float a, float b) { return a / b; }
HELPER int __popc(u32 bits) { return __builtin_popcount(bits); }
HELPER int __ffs(int bits) { return __builtin_ffs(bits); }

// For integers only, so that a floating-point atomic does not build.
template <class T> HELPER T atomicAdd(T* entry, T value) {
    return __atomic_fetch_add(entry, value, __ATOMIC_RELAXED);
}
template <class T> HELPER T atomicMin(T* entry, T value) {
    T old = __atomic_load_n(entry, __ATOMIC_RELAXED);
    while (value < old && !__atomic_compare_exchange_n(entry, &old, value, true, __ATOMIC_RELAXED,
                                                       __ATOMIC_RELAXED)) {
    }
    return old;
}
