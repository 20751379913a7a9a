"""Serialises the tasks, results and shared data that travel to and from a cluster's workers.

They are pickled here and sent as bytes. That lets a class choose what it sends, and stops Dask from
searching the arguments for its own kinds of object.
"""

import io
import pickle
from typing import Any
from uuid import uuid4

import cloudpickle
from distributed import Client, Future, get_worker

from tuner.errors import TunerError


class WorkLost(Exception):
    """A task failed because of the cluster, not because of its own code. It can be sent again."""


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A class with `reduce_for_cluster` says what another machine needs of its instances."""
        if reduce := getattr(type(value), "reduce_for_cluster", None):
            return reduce(value)
        return super().reducer_override(value)


def pack(value: object) -> bytes:
    with io.BytesIO() as file:
        try:
            _Pickler(file).dump(value)
        except (TypeError, pickle.PicklingError) as error:
            raise TunerError(
                f"The work cannot be sent to a cluster: {error}. Have the descriptor make such "
                "objects inside its function, or leave out --scheduler."
            ) from error
        return file.getvalue()


def run_packed(call: bytes) -> bytes:
    """Runs on a worker: calls a packed (function, *arguments), and packs the result."""
    function, *arguments = pickle.loads(call)
    return pack(function(*arguments))


class _Prepickled:
    """Holds `content` as packed bytes, and unpickles as the content itself on the worker."""

    def __init__(self, content: object) -> None:
        self._packed = pack(content)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self._packed,)


class Shared:
    """Data that is sent to each worker once, and freed with this handle or with the connection.

    In a task's arguments, the handle unpickles as that worker's copy of the data.

    Each copy has a Dask key of its own. Dask's broadcast would not do: its memory manager keeps
    only one replica, which has to travel again for later tasks and is lost with its worker.
    """

    def __init__(self, data: object) -> None:
        self._data = data
        self._copies: dict[str, Future] = {}

    def send(self, client: Client, workers: list[str]) -> None:
        """Sends the data to those of these workers that do not have it."""
        self._copies = {at: copy for at, copy in self._copies.items() if copy.status == "finished"}
        if missing := [address for address in workers if address not in self._copies]:
            content = _Prepickled(self._data)
            for address in missing:
                named = {f"shared-{uuid4().hex}": content}
                [self._copies[address]] = client.scatter(named, workers=[address]).values()

    def reduce_for_cluster(self) -> tuple[Any, ...]:
        return _local_copy, ({address: copy.key for address, copy in self._copies.items()},)


def _local_copy(keys: dict[str, str]) -> object:
    worker = get_worker()
    try:
        return worker.data[keys[worker.address]]
    except KeyError:  # it was restarted at the same address
        raise WorkLost from None
