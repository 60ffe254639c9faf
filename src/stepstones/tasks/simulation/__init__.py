"""Turns a user's `reset` and `step` functions into a task whose whole episodes run compiled.

These modules do not import numba:

- `definition` has the public class `Simulation`.
- `description` has its arguments and their checks.
- `settings` presents a simulation to the search.
- `freezing` copies the user's functions together with the constants that they read.

These do:

- `program` compiles those copies.
- `episodes` has the episode loop that all simulations share.
- `stream` has the random numbers that `step` draws.
- `forms` has the single and the vector Gymnasium environment.
"""
