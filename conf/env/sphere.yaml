# The sphere of 100 numbers, a standard quality-diversity benchmark.
kind: sphere
