"""The evaluators: stepped, compiled and vector ones, and wrappers for worker pools and racing."""
