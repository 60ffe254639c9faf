"""Tools for compiled code: numba decorators with a disk cache, SIMD lanes and controllers."""
