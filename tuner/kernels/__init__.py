"""The inner loops, compiled with numba. Only arrays and scalars go in and come out.

Equation numbers refer to the ECLMP paper. Most hot loops use the vector operations of `simd`.

The entry points are in `histograms` (local patterns), `colours`, `covariances` and `gradients` for
the main descriptors; `filters`, `gabor`, `morphology`, `pixels`, `wavelets` and `levels` for the
baselines and the monochrome study; and `dense`, `distances`, `neighbours` and `svm` for scoring.
"""
