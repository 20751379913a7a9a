"""What folds and repeated splits cost on USPtex, against the same command with one split."""

from benchmarks.timing import real_data, tuner_command


def measure() -> dict[str, object]:
    data = ("--dataset", "usptex", "--data", real_data())
    figures: dict[str, object] = {}
    for name, runs, command, folding in (
        ("evaluate", 3, ("evaluate", *data, "--published"), ("--splits", 10)),
        ("auto", 1, ("auto", *data), ("--folds", 5)),
    ):
        one, many = (
            min(tuner_command(*command, *extra) for _ in range(runs)) for extra in ((), folding)
        )
        figures[name] = {
            "one_s": one.seconds,
            "many_s": many.seconds,
            "ratio": many.seconds / one.seconds,
            "many_peak_mb": many.peak_mb,
        }
    return figures
