"""Makes Ctrl-C and SIGTERM end the command promptly, after cleaning up if there is time.

`DeferringHandler` decides when a signal may raise KeyboardInterrupt. This module adds what only the
owner of the process may do: repeat the signal until it takes effect, and exit by a deadline.
"""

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

from tuner.interrupts import DeferringHandler

SIGNALS = (signal.SIGINT, signal.SIGTERM)
# How long cleaning up may take. The store loses nothing to an exit that cuts it short.
GRACE_SECONDS = 1.5
RETRY_SECONDS = 0.002
# An exception raised inside these would be logged, or would leave a connection or lock half made.
UNSAFE_MODULES = ("sqlalchemy.", "filelock.", __name__)
CLEAR_LINE_AND_SHOW_CURSOR = "\r\x1b[K\x1b[?25h"


@contextmanager
def interruptible(message: str) -> Iterator[None]:
    """Makes a signal raise KeyboardInterrupt in the block.

    The process then prints `message`, and exits with 128 plus the signal's number.
    """
    unwinding = False  # whether a KeyboardInterrupt is on its way up the stack
    exiting = threading.Lock()

    def exit_now(number: int) -> None:
        if exiting.acquire(blocking=False):  # a handler may run inside this very call
            with suppress(OSError):
                reset = CLEAR_LINE_AND_SHOW_CURSOR if os.isatty(2) else ""
                os.write(2, f"{reset}{message}\n".encode())
            os._exit(128 + number)  # an ordinary exit may wait for threads in compiled code

    def raise_once(number: int, frame: FrameType | None) -> None:
        nonlocal unwinding
        sys.unraisablehook = on_unraisable
        if not unwinding:  # a second Ctrl-C must not break the clean-up of the first
            unwinding = True
            raise KeyboardInterrupt

    def on_unraisable(unraisable: Any) -> None:
        """Python drops an exception in a finaliser or a weak reference's callback: try again."""
        nonlocal unwinding
        if unraisable.exc_type is KeyboardInterrupt:
            unwinding = False

    # Python runs no handler while the main thread is in compiled code. This thread learns of the
    # signal through a socket, repeats it until it takes effect, and exits at the deadline.
    def watch() -> None:
        while (number := listener.recv(1)[0]) not in SIGNALS:
            pass
        deadline = time.monotonic() + GRACE_SECONDS
        while time.monotonic() < deadline:
            time.sleep(RETRY_SECONDS)
            if not unwinding:
                _thread.interrupt_main(signal.Signals(number))
        exit_now(number)

    handler = DeferringHandler(raise_once, UNSAFE_MODULES)
    listener, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach(), warn_on_full_buffer=False)
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        try:
            for number in SIGNALS:
                signal.signal(number, handler)
            yield
        finally:
            if not handler.received:  # the work is over, so there is nothing left to clean up
                for number in SIGNALS:
                    signal.signal(number, lambda number, frame: exit_now(number))
    finally:
        if handler.received:  # whatever was raised: an interrupted import may end in any error
            exit_now(handler.received)
            watcher.join()  # reached only if the watcher is already exiting
