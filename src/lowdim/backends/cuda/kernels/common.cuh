// What every kernel starts from, under NVRTC and under the host's compiler.
//
// A kernel's first parameter is its number of threads. No thread waits for another, and threads
// meet only in atomics on integers, whose outcome does not depend on their order. Names in capitals
// that are not defined here come from the Python that loads the kernel.

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned int u32;
struct Complex {
    float re, im;
};

#ifdef __CUDACC__
#define KERNEL extern "C" __global__ void
#define HELPER __device__ __forceinline__
#define UNROLL _Pragma("unroll")
HELPER i64 thread_number() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
// Copy four values from an address that is a multiple of 16, in as few loads as there can be.
template <class T> HELPER void load_four(const T* from, T* to) {
    struct alignas(16) Four {
        T at[4];
    };
    const Four four = *(const Four*)from;
    UNROLL for (int at = 0; at < 4; at++) to[at] = four.at[at];
}
#else
#include "host.h"
#endif

// An array that is only read, one whose entries each have one writer, and one that threads share
#define IN(type) const type* __restrict__
#define OUT(type) type* __restrict__
#define SHARED(type) type*

#define THREAD(name)                  \
    const i64 name = thread_number(); \
    if (name >= n_threads) return
#define EACH(name, count) UNROLL for (int name = 0; name < (count); name++)

template <class T> HELPER T lesser(T a, T b) { return a < b ? a : b; }
template <class T> HELPER T greater(T a, T b) { return a > b ? a : b; }
template <class T> HELPER T clipped(T x, T low, T high) { return lesser(greater(x, low), high); }
template <class T> HELPER T square(T x) { return x * x; }

// Some value that a shared entry has held. It may be out of date.
template <class T> HELPER T peek(const T* entry) { return *(const volatile T*)entry; }

HELPER double infinity() { return __longlong_as_double(0x7FF0000000000000LL); }

// The SplitMix64 finaliser, as in runtime/simd/bits.py
HELPER u64 mix(u64 counter) {
    u64 z = (counter + 1) * 0x9E3779B97F4A7C15ULL;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL;
    return z ^ (z >> 31);
}
