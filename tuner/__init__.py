"""Tunes colour-texture descriptors."""

__version__ = "0.1.0"
