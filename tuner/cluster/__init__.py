"""Runs tasks on a Dask scheduler's workers. Only this package needs the dask extra."""

from tuner.cluster.connection import Cluster

__all__ = ["Cluster"]
