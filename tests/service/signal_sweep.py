"""Runs a command many times, each in a fork that signals itself at another function call.

    python signal_sweep.py FOLDER SIGNAL MOMENTS COMMAND...

Run i has its store, its stderr and its exit status in FOLDER/i.
"""

import os
import signal
import sys
from pathlib import Path

from tuner.cli import interrupts
from tuner.cli.main import cli, main


def run(folder, command, number=None, moment=None):
    """Leaves in `calls` how many calls the command made, if it ran to its end."""
    folder.mkdir()
    if child := os.fork():
        (folder / "status").write_text(str(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])))
        return
    os.dup2(os.open(folder / "stderr", os.O_WRONLY | os.O_CREAT), 2)
    os.environ["TUNER_CACHE"] = str(folder)  # in a shared one, each run would make more calls
    sys.argv = ["tuner", *command, "--storage", str(folder / "store.db")]
    calls = 0

    def count(frame, event, arg):
        nonlocal calls
        calls += 1
        if calls == moment:
            sys.settrace(None)
            signal.raise_signal(number)

    def counted(**options):
        sys.settrace(count)
        try:
            cli(**options)
        finally:
            sys.settrace(None)
            (folder / "calls").write_text(str(calls))

    sys.modules[main.__module__].cli = counted
    try:
        main()
    except SystemExit as end:
        os._exit(end.code)


if __name__ == "__main__":
    root, command = Path(sys.argv[1]), sys.argv[4:]
    number, moments = map(int, sys.argv[2:4])
    cli([*command, "--storage", str(root / "unbroken.db")], standalone_mode=False)
    interrupts.GRACE_SECONDS = 600  # a slow disk must not cut short the unwinding under test
    run(root / "counted", command)
    calls = int((root / "counted" / "calls").read_text())
    for index in range(moments):
        run(root / str(index), command, number, int(calls * 0.98 * (index + 0.5) / moments))
