"""The `tuner` command: finds the subcommand, and turns errors and signals into exit statuses."""

try:
    import atexit
    import gc
    import os
    import sys
    from collections.abc import Iterator
    from contextlib import contextmanager
    from importlib import import_module
    from typing import Any

    import click

    from tuner import __version__
    from tuner.cli.interrupts import interruptible
    from tuner.cli.passwords import refuse_misplaced_passwords
    from tuner.errors import TunerError
except KeyboardInterrupt:  # too early for `main` to catch
    raise SystemExit(130) from None

# The help page, in order. A module is imported only when one of its commands is wanted.
SECTIONS = {
    "1. Tune": {
        "ga": "tuner.cli.tuning:ga",
        "auto": "tuner.cli.tuning:auto",
        "tpe": "tuner.cli.tuning:tpe",
        "random": "tuner.cli.tuning:random",
    },
    "2. Inspect": {
        "list": "tuner.cli.studies:list_",
        "show": "tuner.cli.studies:show",
        "report": "tuner.cli.reporting:report",
        "dashboard": "tuner.cli.studies:dashboard",
    },
    "3. Export": {"export": "tuner.cli.studies:export"},
    "4. Apply": {
        "predict": "tuner.cli.applying:predict",
        "features": "tuner.cli.applying:features",
    },
    "Measure and compare": {
        "evaluate": "tuner.cli.evaluation:evaluate",
        "compare": "tuner.cli.comparison:compare",
        "run": "tuner.cli.experiments:run",
    },
    "Datasets and the store": {"data": "tuner.cli.data:data", "delete": "tuner.cli.studies:delete"},
    "The monochrome study": {"analyze": "tuner.cli.analysis:analyze"},
}
COMMANDS = {name: place for section in SECTIONS.values() for name, place in section.items()}
RESUMABLE = {"ga", "tpe", "random", "auto", "analyze", "run"}


class InputError(click.ClickException):
    """An error that Click prints as one message, with control characters escaped."""

    exit_code = 2

    def __init__(self, error: Exception) -> None:
        from tuner.report.table import printable

        super().__init__("\n".join(map(printable, str(error).split("\n"))))


@contextmanager
def _as_click_errors() -> Iterator[None]:
    try:
        yield
    except TunerError as error:
        raise InputError(error) from error
    except KeyboardInterrupt:  # Click would print "Aborted!" and exit with 1
        raise click.exceptions.Exit(130) from None


class LazyGroup(click.Group):
    """The group of subcommands. It imports a command's module only when that is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, attribute = COMMANDS[cmd_name].split(":")
        return getattr(import_module(module), attribute)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for heading, names in SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(heading):
                formatter.write_dl(
                    [(n.ljust(width), c.get_short_help_str(200)) for n, c in commands.items() if c]
                )
        click.Command.format_options(self, ctx, formatter)

    def make_context(self, *args: Any, **options: Any) -> click.Context:
        with _as_click_errors():
            return super().make_context(*args, **options)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        refuse_misplaced_passwords(self, args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _as_click_errors():
            return super().invoke(ctx)


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="tuner", message="%(prog)s %(version)s")
def cli() -> None:
    """Tune colour-texture descriptors, and measure them on held-out images.

    Try the four steps on synthetic textures, with no download.

    \b
      tuner ga --dataset demo --study first
      tuner report first
      tuner export first --output first.tuner
      tuner predict IMAGE_OR_FOLDER --model first.tuner

    `tuner COMMAND --help` lists a command's options.
    """


def main() -> None:
    # Importing numba and SQLAlchemy makes many long-lived objects. Garbage collection over them, at
    # the default rate and again at exit, would take a tenth of a short study's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    stop_message = "Stopped."
    if RESUMABLE.intersection(sys.argv[1:2]):
        stop_message += " Finished trials are stored; run the same command to go on from there."
    with interruptible(stop_message):
        try:
            cli(prog_name="tuner")
        except OSError as error:  # such as a full disk behind stdout; Click handles a closed pipe
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or the flush at exit fails again
            InputError(error).show()
            sys.exit(InputError.exit_code)
