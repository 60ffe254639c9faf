"""A user's own task, from two plain functions to whole compiled episodes.

`definition` has the public class, `description` its arguments, and `settings` presents it to the
search. None of those loads numba.
`freezing` finds all that the functions read, `program` compiles them, `episodes` has the loop that
all tasks share, `stream` the random numbers of a step, and `forms` the Gymnasium environments.
"""
