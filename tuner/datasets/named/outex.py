"""An Outex test suite: a task for each of its problems."""

from pathlib import Path

from tuner.datasets.dataset import Dataset, Sample, Split, Task
from tuner.datasets.filesystem import entries, is_file, is_folder, is_image_name
from tuner.datasets.images import FileImage
from tuner.datasets.notes import same_specimens
from tuner.errors import DataError, some
from tuner.files import note_inputs
from tuner.records import Resampling

_SEARCH_DEPTH = 3


def load_outex(folder: Path) -> Dataset | None:
    """`folder` is a suite, holds just one, or is one problem of a suite."""
    problems = _find_problems(folder, _SEARCH_DEPTH)
    suites = sorted({problem.parent for problem in problems})
    if not suites:
        return None
    if len(suites) > 1:
        raise DataError(f"Give --data the folder of one Outex suite: {some(map(str, suites))}.")
    suite = suites[0]
    notes: list[str] = []
    labels: dict[str, str] = {}
    lists = {problem.name: _read_problem(problem, labels, notes) for problem in problems}
    lights = {}
    if (suite / "defs.txt").is_file():
        lights = dict(_read_list(suite / "defs.txt", notes))
        if unlit := sorted(labels.keys() - lights.keys()):
            raise DataError(f"{suite / 'defs.txt'} does not describe {some(unlit)}.")
        if len({lights[name] for name in labels}) == 1:
            lights = {}
    samples = tuple(
        Sample(FileImage(f"{suite}/images/{name}", name), label, name, lights.get(name))
        for name, label in sorted(labels.items())
    )
    indices = {sample.name: index for index, sample in enumerate(samples)}
    shared: dict[tuple[int, ...], tuple[int, ...]] = {}

    def side(names: set[str]) -> tuple[int, ...]:
        found = tuple(sorted(indices[name] for name in names))
        return shared.setdefault(found, found)

    tasks = tuple(
        Task(f"problem {name}", (Split("train -> test", side(train), side(test)),))
        for name, (train, test) in lists.items()
    )
    files = entries(suite / "images") if is_folder(suite / "images") else []
    if (held := sum(is_image_name(file.name) for file in files)) > len(samples):
        notes.append(f"These problems use {len(samples):,} of the suite's {held:,} images.")
    notes.append(same_specimens("a class is one surface"))
    resampling = Resampling() if _rotate(list(lists.values())) else None
    return Dataset("outex", samples, tasks, notes=tuple(notes), resampling=resampling)


def _rotate(problems: list[tuple[set[str], set[str]]]) -> bool:
    """Whether one problem tests another's training images, which makes them folds."""
    trained = set[str]().union(*(train for train, _ in problems))
    return any(not trained.isdisjoint(test - train) for train, test in problems)


def _find_problems(folder: Path, depth: int) -> list[Path]:
    if all(is_file(folder / f"{name}.txt") for name in ("train", "test", "classes")):
        return [folder]
    if depth == 0:
        return []
    below = [Path(entry) for entry in entries(folder) if entry.name != "images" and entry.is_dir()]
    return [problem for child in below for problem in _find_problems(child, depth - 1)]


def _read_problem(
    problem: Path, labels: dict[str, str], notes: list[str]
) -> tuple[set[str], set[str]]:
    """The names that train and those that test. Adds their classes to `labels`."""
    classes = {number: name for name, number in _read_list(problem / "classes.txt", notes)}
    found = []
    for path in (problem / "train.txt", problem / "test.txt"):
        rows = _read_list(path, notes)
        for name, number in rows:
            if number not in classes:
                raise DataError(f"{path} gives {name} class {number}, which classes.txt lacks.")
            if labels.setdefault(name, classes[number]) != classes[number]:
                raise DataError(f"{path} puts {name} in a second class, besides {labels[name]}.")
        found.append({name for name, _ in rows})
    train, test = found
    if both := sorted(train & test):
        notes.append(f"Problem {problem.name} both trains on and tests {some(both)}.")
    return train, test


def _read_list(path: Path, notes: list[str]) -> list[tuple[str, str]]:
    """The first two words of each line after the count."""
    note_inputs([path])
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise DataError(f"Cannot read {path}: {error}.") from error
    rows = [words for line in lines if (words := line.split())]
    count = rows.pop(0)[0] if rows and len(rows[0]) == 1 else None
    if not rows or min(map(len, rows)) < 2:
        raise DataError(f"{path} must hold a count, then lines such as '000000.ras 0'.")
    if count not in (None, str(len(rows))):
        notes.append(f"{path.name} announces {count} lines but has {len(rows)}, which were used.")
    return [(words[0], words[1]) for words in rows]
