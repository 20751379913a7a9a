"""Studies and their trials, in Optuna's SQL schema. This is the only package with SQL."""

from tuner.study.store.database import MissingStore
from tuner.study.store.store import Store, Writer, open_store

__all__ = ["MissingStore", "Store", "Writer", "open_store"]
