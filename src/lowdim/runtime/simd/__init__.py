"""A portable SIMD vector type for Numba kernels, and the LLVM intrinsics behind it."""
