"""Makes Ctrl-C and SIGTERM end the process promptly, after unwinding where that is possible."""

import _thread
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

SIGNALS = (signal.SIGINT, signal.SIGTERM)
# How long unwinding may take. The store loses nothing to an exit that cuts it short.
GRACE_SECONDS = 1.5
RETRY_SECONDS = 0.002
# No exception is raised under these: it would be logged, or leave a connection or lock half made.
SHELTERED = ("sqlalchemy.", "filelock.", __name__)
CLEAR_LINE_AND_SHOW_CURSOR = "\r\x1b[K\x1b[?25h"


def _sheltered(frame: FrameType | None) -> bool:
    while frame and not str(frame.f_globals.get("__name__")).startswith(SHELTERED):
        frame = frame.f_back
    return frame is not None


@contextmanager
def interruptible(farewell: str) -> Iterator[None]:
    """A signal raises KeyboardInterrupt in the block, and exits with 128 plus its number."""
    received: list[int] = []
    unwinding = False
    leaving = threading.Lock()

    def leave(number: int) -> None:
        if leaving.acquire(blocking=False):  # a handler may run inside this very call
            with suppress(OSError):
                reset = CLEAR_LINE_AND_SHOW_CURSOR if os.isatty(2) else ""
                os.write(2, f"{reset}{farewell}\n".encode())
            os._exit(128 + number)  # an ordinary exit may wait for threads in compiled code

    def unwind(number: int, frame: FrameType | None) -> None:
        nonlocal unwinding
        received.append(number)
        sys.unraisablehook = swallowed
        # A second Ctrl-C must not break the clean-up of the first.
        if not (unwinding or _sheltered(frame)):
            unwinding = True
            raise KeyboardInterrupt

    def swallowed(unraisable: Any) -> None:
        """A finaliser or a weak reference's callback cannot pass an exception on."""
        nonlocal unwinding
        if unraisable.exc_type is KeyboardInterrupt:
            unwinding = False

    # Python's handler waits while the main thread is in compiled code. This thread hears the
    # signal itself, and repeats it until it takes effect.
    def watch() -> None:
        while (number := listener.recv(1)[0]) not in SIGNALS:
            pass
        deadline = time.monotonic() + GRACE_SECONDS
        while time.monotonic() < deadline:
            time.sleep(RETRY_SECONDS)
            if not unwinding:
                _thread.interrupt_main(signal.Signals(number))
        leave(number)

    listener, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach(), warn_on_full_buffer=False)
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        try:
            for number in SIGNALS:
                signal.signal(number, unwind)
            yield
        finally:
            if not received:  # the work is over, so there is nothing left to unwind
                for number in SIGNALS:
                    signal.signal(number, lambda number, frame: leave(number))
    finally:
        if received:  # whatever was raised: an interrupted import may end in any error
            leave(received[0])
            watcher.join()  # it is already leaving
