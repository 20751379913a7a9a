"""Descriptors, which turn an image into a feature vector.

A descriptor is a list of blocks, each of which computes one part of the vector. Start with
`descriptor` for those types, and `catalog` for the descriptors that have names.
"""
