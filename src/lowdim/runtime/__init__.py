"""How work is run: JIT compilation, SIMD, threads, progress, memory limits and back ends."""
