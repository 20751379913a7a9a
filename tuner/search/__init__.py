"""Searches over a space. None of them sees an image."""
