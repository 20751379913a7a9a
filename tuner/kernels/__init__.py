"""Compiled loops. Arrays and scalars go in and come out."""
