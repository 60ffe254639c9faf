"""What compiled code is built from: the cached decorator, SIMD lanes and controllers."""
