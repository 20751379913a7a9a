"""Finds and identifies a pretrained network's files, in a folder or on the Hugging Face Hub."""

import hashlib
import os
import sys
from contextlib import ExitStack
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from tuner.errors import TunerError
from tuner.files import FilePath, note_inputs
from tuner.records import Network

# Never code, and never pickled weights, which can hold code.
_FILES = ("config.json", "preprocessor_config.json", "model*.safetensors*")


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def _require_extra() -> None:
    if missing := [name for name in ("torch", "transformers") if not find_spec(name)]:
        raise TunerError(
            f"A network needs {' and '.join(missing)}. Install tuner's networks extra, or run: "
            "pip install torch transformers"
        )


def _download(name: str, revision: str | None) -> Path:
    """The Hub's library keeps what it has downloaded, and falls back on that when offline."""
    from huggingface_hub import snapshot_download, utils

    try:
        with ExitStack() as restore:
            if not (sys.stderr.isatty() or utils.are_progress_bars_disabled()):
                utils.disable_progress_bars()
                restore.callback(utils.enable_progress_bars)
            return Path(snapshot_download(name, revision=revision, allow_patterns=list(_FILES)))
    except Exception as error:  # the library's own, or those of its HTTP client
        raise TunerError(
            f"The network '{name}' is no folder, and could not be had from the Hugging Face Hub: "
            f"{first_line(error)}."
        ) from error


def _digest(folder: Path, source: str) -> str:
    by_pattern = {pattern: sorted(folder.glob(pattern)) for pattern in _FILES}
    if missing := [pattern for pattern, files in by_pattern.items() if not files]:
        raise TunerError(
            f"The network '{source}' has no {' and no '.join(missing).replace('*', '')}. It must "
            "be an image model that transformers saved, with its image processor and with its "
            "weights as safetensors."
        )
    files = [file for own in by_pattern.values() for file in own]
    note_inputs(files)
    digest = hashlib.sha256()
    try:
        for file in files:
            with file.open("rb") as opened:
                digest.update(hashlib.file_digest(opened, "sha256").digest())
    except OSError as error:
        raise TunerError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return digest.hexdigest()[:16]


def find_network(name: FilePath) -> Network:
    """The network in that folder; or else the one of that name on the Hub, as it is today."""
    _require_extra()
    text = os.fspath(name)
    folder = Path(text).expanduser()
    if text and os.path.isdir(folder):  # noqa: PTH112 (a name may be too long for a path)
        source = os.path.abspath(folder)  # noqa: PTH100 (a link keeps its own name)
        return Network(Path(source).name, source, None, _digest(folder, source))
    if not isinstance(name, str) or folder.is_absolute() or text[:1] in ".":
        raise TunerError(f"The network's folder '{text}' does not exist.")
    folder = _download(text, None)
    return Network(text.rpartition("/")[2], text, folder.name, _digest(folder, text))


@cache
def network_folder(network: Network) -> Path:
    """Where the very files are that a study recorded."""
    _require_extra()
    if network.revision:
        folder = _download(network.source, network.revision)
    elif not (folder := Path(network.source)).is_dir():
        raise TunerError(f"The network's folder {folder} is gone. Say where it is with --network.")
    if _digest(folder, network.source) != network.digest:
        raise TunerError(f"The files of the network {network.source} have changed since its study.")
    return folder
