"""The model file: a plain zip archive of one JSON header and raw little-endian arrays.

Nothing in it is code, and nothing in it is trusted: the distance kernel checks no index, so every
array is checked here. docs/applying.md describes the format.
"""

import json
import os
import zipfile
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct

from tuner.descriptors.vectors import Vectors
from tuner.errors import TunerError
from tuner.files import FilePath, note_inputs, replacing
from tuner.model.lineage import without_inherited_sketches
from tuner.model.training import Training, TrainingRecord
from tuner.records import StudyRecord
from tuner.scoring.classifiers import NearestNeighbour
from tuner.scoring.features import Features
from tuner.scoring.linear import FittedLinear, Hyperplanes

FORMAT = 1
MAX_BYTES = 16 * 10**9
MAX_HEADER_BYTES = 200 * 10**6
_HEADER = "tuner-model.json"
_REMEDY = "Write one with: tuner export NAME --output FILE.tuner"


class _Block(Struct, frozen=True):
    """One block of the training images' features. Its arrays are members of the archive."""

    width: Annotated[int, Meta(ge=1, le=2**32)]
    weight: Annotated[float, Meta(gt=0)]
    bins: Literal["<u2", "<u4"]
    values: Literal["<u2", "<f4"]
    weighted_bins: Annotated[int, Meta(ge=0)] = 0  # how many a linear classifier has weights for


class _Version(Struct):
    format: int


class _Header(_Version, kw_only=True):
    study: StudyRecord
    training: TrainingRecord
    classifier: Literal["1nn", "linear"]
    blocks: tuple[_Block, ...]


def _for_handing_over(study: StudyRecord) -> StudyRecord:
    """Without what only resuming it needs, and with no path but that of a network's folder."""
    study = without_inherited_sketches(study)
    data = msgspec.structs.replace(study.data, dataset=None, data=None, tuning_sketches=b"")
    plugin = study.plugin and Path(study.plugin).name
    return msgspec.structs.replace(study, data=data, plugin=plugin, history=())


def write_model(path: FilePath, study: StudyRecord, training: Training) -> None:
    classifier = training.classifier
    features = classifier.gallery.training
    blocks: list[dict[str, object]] = []
    members = {"classes": classifier.gallery.classes.astype("<i8")}
    for number, (vectors, weight) in enumerate(zip(features.blocks, features.weights, strict=True)):
        bins, values = (f"<{a.dtype.kind}{a.itemsize}" for a in (vectors.bins, vectors.values))
        blocks.append({"width": vectors.width, "weight": weight, "bins": bins, "values": values})
        members |= {
            f"{number}/ends": vectors.stops.astype("<i8"),
            f"{number}/totals": vectors.totals.astype("<f8"),
            f"{number}/bins": vectors.bins.astype(bins, copy=False),
            f"{number}/values": vectors.values.astype(values, copy=False),
        }
    if isinstance(classifier, FittedLinear):
        members["weights"], members["offsets"] = (
            a.astype("<f8").ravel() for a in classifier.planes
        )
        for number, own in enumerate(classifier.bins):
            blocks[number]["weighted_bins"] = len(own)
            members[f"{number}/weighted_bins"] = own.astype("<i8")
    header = _Header(
        FORMAT,
        study=_for_handing_over(study),
        training=training.record,
        classifier="linear" if isinstance(classifier, FittedLinear) else "1nn",
        blocks=msgspec.convert(blocks, tuple[_Block, ...]),
    )
    if sum(array.nbytes for array in members.values()) > MAX_BYTES - MAX_HEADER_BYTES:
        raise TunerError(
            f"The model is over the limit of {MAX_BYTES // 10**9} GB. Tune at a lower --q."
        )
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(msgspec.to_builtins(header)))
        for name, array in members.items():
            archive.writestr(zipfile.ZipInfo(name), array.view(np.uint8).data)


class _Unusable(Exception):
    """What is wrong with a file, as the end of a sentence that starts with its name."""


def _require(holds: object, what: str) -> None:
    if not holds:
        raise _Unusable(f"is damaged: {what}. Copy or export it again.")


def _read_header(archive: zipfile.ZipFile, size: int) -> _Header:
    if _HEADER not in archive.namelist():
        raise _Unusable(f"is not a model file. {_REMEDY}")
    # Members are stored uncompressed, so reading them takes no more memory than the file's size.
    members = archive.infolist()
    too_large = sum(member.file_size for member in members) > size or any(
        member.compress_type != zipfile.ZIP_STORED for member in members
    )
    if archive.getinfo(_HEADER).file_size > MAX_HEADER_BYTES:
        raise _Unusable(f"has a header over the limit of {MAX_HEADER_BYTES // 10**6} MB.")
    with archive.open(_HEADER) as member:
        content = json.loads(member.read(MAX_HEADER_BYTES))
    if (version := msgspec.convert(content, _Version).format) > FORMAT:
        raise _Unusable(
            f"was written by a newer version of tuner, in format {version}; this version reads "
            f"format {FORMAT}. Upgrade tuner."
        )
    _require(not too_large, "its content is compressed, or larger than the file")
    return msgspec.convert(content, _Header)


def _read_array(archive: zipfile.ZipFile, name: str, kind: str, length: int) -> np.ndarray:
    dtype = np.dtype(kind)
    _require(
        archive.getinfo(name).file_size == length * dtype.itemsize, f"{name} has the wrong size"
    )
    # The copy is aligned, native and writable, which is what the kernels are compiled for.
    return np.frombuffer(archive.read(name), dtype).astype(dtype.newbyteorder("="))


def _read_vectors(archive: zipfile.ZipFile, number: int, block: _Block, rows: int) -> Vectors:
    ends = np.append(0, _read_array(archive, f"{number}/ends", "<i8", rows))
    _require((ends[1:] >= ends[:-1]).all(), "its rows overlap")
    totals = _read_array(archive, f"{number}/totals", "<f8", rows)
    bins = _read_array(archive, f"{number}/bins", block.bins, int(ends[-1]))
    values = _read_array(archive, f"{number}/values", block.values, int(ends[-1]))
    descents = np.flatnonzero(bins[1:] <= bins[:-1]) + 1  # only a new row may start lower
    _require(
        bins.max(initial=0) < block.width and np.isin(descents, ends).all(), "a bin is misplaced"
    )
    _require(np.isfinite(totals).all() and totals.min() > 0, "a total is not positive")
    _require(np.isfinite(values).all(), "a value is not finite")
    return Vectors(block.width, ends[:-1], ends[1:], totals, bins, values)


def _read_linear(
    archive: zipfile.ZipFile, blocks: tuple[_Block, ...], gallery: NearestNeighbour
) -> FittedLinear:
    bins = []
    for number, block in enumerate(blocks):
        bins.append(_read_array(archive, f"{number}/weighted_bins", "<i8", block.weighted_bins))
        _require((np.diff(np.r_[-1, bins[-1], block.width]) > 0).all(), "a bin is misplaced")
    classes = len(np.unique(gallery.classes))
    weights = _read_array(archive, "weights", "<f8", classes * sum(map(len, bins)))
    offsets = _read_array(archive, "offsets", "<f8", classes)
    _require(np.isfinite(weights).all() and np.isfinite(offsets).all(), "a weight is not finite")
    return FittedLinear(gallery, tuple(bins), Hyperplanes(weights.reshape(-1, classes), offsets))


def _read_training(archive: zipfile.ZipFile, header: _Header) -> Training:
    record, rows = header.training, len(header.training.images)
    _require(rows and header.blocks and record.depths, "it has no training images")
    classes = _read_array(archive, "classes", "<i8", rows)
    _require(0 <= classes.min() <= classes.max() < len(record.classes), "a class has no name")
    spreads = record.novelty.spreads if record.novelty else record.classes
    _require(len(spreads) == len(record.classes), "a class has no spread")
    _require(record.patch is None or record.patch > 0, "its patches have no size")
    blocks = tuple(_read_vectors(archive, n, block, rows) for n, block in enumerate(header.blocks))
    features = Features(blocks, tuple(block.weight for block in header.blocks), rows)
    gallery = NearestNeighbour(features, classes)
    if header.classifier == "1nn":
        return Training(record, gallery)
    return Training(record, _read_linear(archive, header.blocks, gallery))


def read_model(path: FilePath) -> tuple[StudyRecord, Training]:
    file = Path(path).expanduser()
    note_inputs([file])
    try:
        size = file.stat().st_size
        if not os.path.isfile(file):  # noqa: PTH113 (opening a pipe would wait for ever)
            raise _Unusable(f"is not a model file. {_REMEDY}")
        if size > MAX_BYTES:
            raise _Unusable(f"is over the limit of {MAX_BYTES // 10**9} GB for a model file.")
        if not zipfile.is_zipfile(file):
            with file.open("rb") as start:
                _require(_HEADER.encode() not in start.read(100), "it is cut short")
            raise _Unusable(f"is not a model file. {_REMEDY}")
        with zipfile.ZipFile(file) as archive:
            header = _read_header(archive, size)
            return header.study, _read_training(archive, header)
    except _Unusable as error:
        raise TunerError(f"{path} {error}") from None
    except OSError as error:
        raise TunerError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (zipfile.BadZipFile, EOFError, KeyError, RuntimeError, ValueError) as error:
        raise TunerError(f"{path} is damaged: {error}. Copy or export it again.") from error
