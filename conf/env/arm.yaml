# The arm of 100 joints, a standard quality-diversity benchmark.
kind: arm
