"""What folds and repeated splits cost on USPtex, against the same command with one split."""

from benchmarks.timing import real_data, tuner_command


def measure() -> dict[str, object]:
    data = ("--dataset", "usptex", "--data", real_data())
    figures = {}
    for name, runs, command, folding in (
        ("evaluate", 3, ("evaluate", *data, "--published"), ("--splits", 10)),
        ("auto", 1, ("auto", *data), ("--folds", 5)),
    ):
        one, many = (
            min(tuner_command(*command, *extra) for _ in range(runs)) for extra in ((), folding)
        )
        figures[name] = {"one": one._asdict(), "many": many._asdict()}
        figures[f"{name}_ratio"] = many.seconds / one.seconds
    return figures
