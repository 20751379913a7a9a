"""Distances, fitnesses and held-out evaluation."""
