"""Keeps Ctrl-C out of SQLAlchemy and the drivers, which may lose it or raise something else."""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

LONGEST_DELAY = 1.0  # seconds; a transaction that takes longer is waiting for someone else


@contextmanager
def ctrl_c_delayed() -> Iterator[None]:
    """A Ctrl-C inside the block takes effect at its end. A second one takes effect at once."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield  # no exception can come of the signal here
        return
    overdue: threading.Timer | None = None

    def delay(*_: object) -> None:
        nonlocal overdue
        signal.signal(signal.SIGINT, handler)
        overdue = threading.Timer(LONGEST_DELAY, _thread.interrupt_main)
        overdue.start()

    signal.signal(signal.SIGINT, delay)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if overdue and overdue.is_alive():
            overdue.cancel()
            signal.raise_signal(signal.SIGINT)
