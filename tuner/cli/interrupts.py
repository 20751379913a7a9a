"""Makes Ctrl-C and SIGTERM end the process promptly, after unwinding where that is possible."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

SIGNALS = (signal.SIGINT, signal.SIGTERM)
# How long unwinding may take. The store loses nothing to an exit that cuts it short.
GRACE_SECONDS = 1.5
CLEAR_LINE_AND_SHOW_CURSOR = "\r\x1b[K\x1b[?25h"


@contextmanager
def interruptible(farewell: str) -> Iterator[None]:
    """A signal raises KeyboardInterrupt in the block, and exits with 128 plus its number."""
    received: list[int] = []
    leaving = threading.Lock()

    def leave(number: int) -> None:
        with leaving:
            with suppress(OSError):
                reset = CLEAR_LINE_AND_SHOW_CURSOR if os.isatty(2) else ""
                os.write(2, f"{reset}{farewell}\n".encode())
            os._exit(128 + number)  # an ordinary exit may wait for threads in compiled code

    def unwind(number: int, frame: object) -> None:
        if not received:  # a second Ctrl-C must not break the clean-up of the first
            received.append(number)
            sys.unraisablehook = lambda unraisable: None
            raise KeyboardInterrupt

    # Python's handler waits while the main thread is in compiled code, and a callback or a
    # finaliser swallows what it raises. This thread hears the signal itself.
    def watch() -> None:
        while (number := listener.recv(1)[0]) not in SIGNALS:
            pass
        time.sleep(GRACE_SECONDS)
        leave(number)

    listener, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach(), warn_on_full_buffer=False)
    threading.Thread(target=watch, daemon=True).start()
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
