"""The inner loops, compiled with numba. Only arrays and scalars go in and come out.

Equation numbers refer to the ECLMP paper. The entry points are in `histograms` (local patterns),
`colours`, `covariances`, `distances` and `neighbours`. All are written with the vector operations
of `simd`.
"""
