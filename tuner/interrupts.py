"""Defers Ctrl-C while a KeyboardInterrupt would do harm.

Python raises it at whatever line is running. Inside SQLAlchemy or a database driver it may then be
lost or turned into another error, or leave a connection half made. `DeferringHandler` decides when
a signal may take effect. The command line installs one for its whole run. A library must not take
over its caller's signals, so from Python one is installed only inside `signals_deferred`.
"""

import _thread
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

LONGEST_DELAY = 1.0  # seconds; a transaction that takes longer is waiting for someone else


class DeferringHandler:
    """A signal handler that passes signals on to `interrupt`, with two exceptions.

    Inside `signals_deferred`, the first signal waits for the end of the block, or for LONGEST_DELAY
    if that is sooner. And no signal is passed on while a module whose name starts with one of
    `unsafe_modules` is on the call stack: whoever names such modules must repeat the signal.
    """

    def __init__(
        self,
        interrupt: Callable[[int, FrameType | None], object],
        unsafe_modules: tuple[str, ...] = (),
    ) -> None:
        self.received: int | None = None  # the number of the first signal
        self._interrupt, self._unsafe_modules = interrupt, unsafe_modules
        self._open_blocks = 0
        self._timer: threading.Timer | None = None

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self.received is None:
            self.received = number
            if self._open_blocks:
                self._timer = threading.Timer(LONGEST_DELAY, _thread.interrupt_main, [number])
                self._timer.start()
                return
        if not self._in_unsafe_module(frame):
            self._interrupt(number, frame)

    def _in_unsafe_module(self, frame: FrameType | None) -> bool:
        while frame and not str(frame.f_globals.get("__name__")).startswith(self._unsafe_modules):
            frame = frame.f_back
        return frame is not None

    def enter_block(self) -> None:
        self._open_blocks += 1

    def exit_block(self) -> None:
        """At the end of the outermost block, sends again the signal that is waiting, if one is."""
        self._open_blocks -= 1
        if not self._open_blocks and self.received and self._timer and self._timer.is_alive():
            self._timer.cancel()
            self._timer = None
            signal.raise_signal(self.received)


@contextmanager
def signals_deferred() -> Iterator[None]:
    """A Ctrl-C inside the block takes effect at its end. A second one does not wait for that."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield  # the signal cannot raise an exception here
        return
    handler = previous if isinstance(previous, DeferringHandler) else DeferringHandler(previous)
    handler.enter_block()
    try:
        signal.signal(signal.SIGINT, handler)
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        handler.exit_block()
