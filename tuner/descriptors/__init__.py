"""Blocks, and the named descriptors built from them."""
