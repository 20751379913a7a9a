"""Downloads a named dataset. Its folder appears only once it is unpacked and checked."""

import shutil
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import filelock
import pooch

from tuner.datasets.archives import check_archive_size, unpack
from tuner.datasets.catalog import MissingDatasetError, load_dataset
from tuner.datasets.checking import check_images
from tuner.datasets.named.registry import NAMED, data_folder, how_to_obtain
from tuner.errors import DataError, unknown
from tuner.parallel import Workers
from tuner.passwords import HIDDEN, holds_password
from tuner.progress import Progress, silent

_CHUNK_BYTES = 1 << 18


def fetch_dataset(
    name: str,
    data: str | PathLike[str] | None = None,
    *,
    url: str | None = None,
    checksum: str | None = None,
    progress: Progress = silent,
) -> tuple[Path, bool]:
    """The dataset's folder under `data`, and whether it had to be downloaded.

    `url` and `checksum` take the place of the known ones.
    """
    if name not in NAMED:
        raise unknown("dataset", name, NAMED)
    if name == "demo":
        raise DataError("The demo is rendered when it is used; there is nothing to fetch.")
    target = data_folder(data) / name
    if _is_there(name, target):
        return target, False
    url = url or NAMED[name].url
    if url is None:
        raise DataError(f"{NAMED[name].title} cannot be fetched for you. {how_to_obtain(name)}")
    # Loaders ignore hidden folders, so whatever a killed download leaves is never taken for data.
    staging = target.with_name(f".{name}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(target.with_name(f".{name}.lock"), timeout=0):
            shutil.rmtree(staging, ignore_errors=True)
            try:
                archive = _download(url, checksum or NAMED[name].checksum, staging, progress)
                unpack(archive, staging / name, progress)
                _check(name, staging / name, progress)
                (staging / name).replace(target)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    except filelock.Timeout as error:
        raise DataError(f"Another process is already fetching {name}.") from error
    except OSError as error:  # which the errors of HTTP requests also are
        raise DataError(f"Cannot fetch {name}: {_cause(error, url)}. Nothing was kept.") from None
    return target, True


def _cause(error: Exception, url: str) -> str:
    """The library's words, unless they could repeat a password in the address."""
    return f"{type(error).__name__} (the address {HIDDEN})" if holds_password(url) else str(error)


def _is_there(name: str, target: Path) -> bool:
    try:
        load_dataset(name, target)
    except MissingDatasetError:
        if target.is_file() or any(target.glob("*")):
            raise DataError(f"{target} holds something else; move it away first.") from None
        return False
    return True


def _download(url: str, checksum: str | None, folder: Path, progress: Progress) -> Path:
    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=_Meter(progress), chunk_size=_CHUNK_BYTES)
    try:
        return Path(pooch.retrieve(url, checksum, "archive", folder, downloader=downloader))
    except DataError:
        raise
    except ValueError as error:  # a wrong checksum, an unknown kind of checksum or a bad address
        raise DataError(f"The download was refused. {_cause(error, url)}") from None


def _check(name: str, folder: Path, progress: Progress) -> None:
    workers = Workers(progress=progress)
    try:
        dataset = load_dataset(name, folder, workers=workers)
    except MissingDatasetError as error:
        raise DataError(f"The archive does not hold {NAMED[name].layout}.") from error
    check_images(dataset, 1, workers)


@dataclass
class _Meter:
    """What Pooch asks of a progress bar. It also holds the download to the size limit."""

    progress: Progress
    total: int = 0
    done: int = 0

    def update(self, size: int) -> None:
        self.done = min(self.done + size, self.total) if self.total else self.done + size
        check_archive_size(max(self.done, self.total))
        self.progress("Downloading (kB)", self.done // 1000, self.total // 1000 or None)

    def reset(self) -> None:
        """Pooch resets the bar only to fill it."""

    def close(self) -> None:
        """The display belongs to the caller."""
