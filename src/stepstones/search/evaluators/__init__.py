"""The kinds of `Evaluator`: stepped and compiled ones, and wrappers for pools and for racing."""
