"""The CUDA back end: CuPy for memory, sorts, cuBLAS and cuFFT, and kernels in `kernels/`."""
