"""What every command shares: help, exit statuses, signals and the progress display."""

import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from tests.commands import run
from tests.service.processes import PATIENCE
from tuner.cli import meters
from tuner.cli.main import COMMANDS, cli
from tuner.cli.output import progress_display

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")

# Runs the body as `tuner ga`. Hashing stands for a kernel: compiled, long, and free of the GIL.
PROGRAM = """
import hashlib, sys, threading, time
import click
from tuner.cli import interrupts, main
from tuner.cli.main import COMMANDS, cli
from tuner.cli.output import print_tables, progress_display
from tuner.errors import TunerError
from tuner.report.table import Table

def kernel():
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)

def wait():
    print("ready", flush=True)
    while True:  # a signal that comes just before one long sleep would not end it
        time.sleep(0.01)

@click.command()
def command():
    exec(sys.stdin.read(), globals())

main.COMMANDS["ga"] = "__main__:command"
main.main()
"""


@pytest.fixture
def start():
    processes = []

    def start(body, stdout=subprocess.PIPE, stderr=subprocess.PIPE):
        process = subprocess.Popen(
            [sys.executable, "-c", PROGRAM, "ga"],
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            text=True,
            env=os.environ | {"TERM": "xterm", "COLUMNS": "80"},
        )
        processes.append(process)
        process.stdin.write(body)
        process.stdin.close()
        process.stdin = None
        return process

    yield start
    for process in processes:
        process.kill()
        process.wait()


def headings(*command):
    return re.findall(r"(?m)^(\S.*):$", run(*command, "--help").stdout)


def test_help_leads_with_the_main_path():
    assert headings()[:4] == ["1. Tune", "2. Inspect", "3. Export", "4. Apply"]
    assert headings()[-2:] == ["The monochrome study", "Options"]
    listed = re.findall(r"(?m)^  (\w+)  +\w.*\.$", run("--help").stdout)
    assert listed == list(COMMANDS)  # each on one line, and none cut short


@pytest.mark.parametrize("name", COMMANDS)
def test_help_lists_each_option_once_and_the_cluster_last(name):
    options = [p.opts[0] for p in cli.get_command(None, name).params if p.opts[0].startswith("-")]
    assert re.findall(r"(?m)^  (--(?!help)[\w-]+) ", run(name, "--help").stdout) == options
    if "--scheduler" in options:
        assert headings(name)[0] == "Images"
        assert headings(name)[-2:] == ["Cluster", "Help"]


def test_a_mistake_is_one_safe_message(start):
    process = start(r"raise TunerError('No \x1b[31m such\nthing')")
    assert process.communicate(timeout=PATIENCE) == ("", "Error: No \\x1b[31m such\nthing\n")
    assert process.returncode == 2


@posix
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_unwinds_and_waits_for_no_busy_thread(start, number, status):
    process = start(
        f"interrupts.GRACE_SECONDS = {PATIENCE}\n"
        "threading.Thread(target=kernel).start()\n"
        "try: wait()\n"
        "finally: print('unwound', flush=True)"
    )
    process.stdout.readline()
    process.send_signal(number)
    out, err = process.communicate(timeout=30)
    assert (process.returncode, out) == (status, "unwound\n")
    assert re.fullmatch(r"Stopped\..*the same command.*\n", err)


@posix
@pytest.mark.parametrize(
    "body",
    [
        "print('ready', flush=True); kernel()",
        "try: wait()\nexcept KeyboardInterrupt: raise ImportError('half imported')",
        "class Finaliser:\n def __del__(self): wait()\nFinaliser(); time.sleep(60)",
    ],
    ids=["in compiled code", "turned into another error", "swallowed"],
)
def test_an_interrupt_that_cannot_unwind_still_stops(start, body):
    process = start(body)
    process.stdout.readline()
    time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    _, err = process.communicate(timeout=30)
    assert process.returncode == 130
    assert re.fullmatch(r"Stopped\..*\n", err)


def test_an_interrupt_while_the_options_are_read_is_quiet(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("tuner.cli.main.import_module", interrupt)
    assert run("--help", status=130).output == ""


def test_a_closed_pipe_is_quiet(start):
    process = start("while True: print_tables([Table('t', (), [])])")
    process.stdout.close()
    assert process.stderr.read() == ""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_message(start):
    with Path("/dev/full").open("w") as full:
        process = start("print_tables([Table('t', (), [])])", stdout=full)
    _, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == 2
    assert re.fullmatch(r"Error: .*No space left on device\n", err)


def test_a_log_gets_sparse_lines_with_the_time_left(capsys, monkeypatch):
    with progress_display() as progress:
        for second in range(11):
            monkeypatch.setattr(meters, "monotonic", lambda now=second: now)
            progress("Generation", 100 + second, 200, "best \x1b[2J")
            progress("Describing images", 0, 4)
            progress("Describing images", 4, 4)
    progress("Too late", 0, 1)
    out, err = capsys.readouterr()
    assert out == ""
    assert err.splitlines() == [
        r"Generation: 100/200, best \x1b[2J",
        "Describing images: 0/4",
        r"Generation: 105/200, 1 min 35 s left, best \x1b[2J",
        r"Generation: 110/200, 1 min 30 s left, best \x1b[2J",
    ]


def test_threads_announce_each_stage_once(capsys, monkeypatch):
    monkeypatch.setattr(meters, "monotonic", lambda: 0)
    with progress_display() as progress, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: progress(f"Stage {n % 7}", n % 3, 2), range(2000)))
    assert len(capsys.readouterr().err.splitlines()) == 7


def test_a_log_needs_no_rich(start):
    process = start(
        "with progress_display() as progress: progress('Compiling', 0, None)\n"
        "print_tables([Table('t', (), [])]); print('rich' in sys.modules)"
    )
    assert process.communicate(timeout=PATIENCE) == ("t\n\nFalse\n", "Compiling\n")


@posix
def test_a_terminal_gets_bars_and_stdout_keeps_the_results(start):
    screen, terminal = os.openpty()
    process = start(
        "with progress_display() as progress:\n"
        " progress('[red]Outer', 1, 9); progress('[red]Outer', 2, 9); progress('Inner', 0, None)\n"
        " print_tables([Table('Result', (), [])]); progress('[red]Outer', 3, 9)",
        stderr=terminal,
    )
    os.close(terminal)
    drawn = b""
    with suppress(OSError):  # Linux ends a terminal with an error
        while chunk := os.read(screen, 4096):
            drawn += chunk
    os.close(screen)
    assert process.communicate(timeout=PATIENCE)[0] == "Result\n\n"
    for part in b"[red]Outer", b"Inner", b"2/9", b" s left", b"3/9":
        assert part in drawn
    assert drawn.rfind(b"\x1b[?25h") > drawn.rfind(b"\x1b[?25l")  # the cursor is back
