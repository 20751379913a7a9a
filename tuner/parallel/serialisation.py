"""What travels to the workers. It goes as bytes, which Dask and joblib do not look into."""

import io
import pickle
from typing import Any
from uuid import uuid4

import cloudpickle
from distributed import Client, Future, get_worker

from tuner.errors import TunerError
from tuner.parallel.backend import WorkLost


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
    function, *arguments = pickle.loads(call)
    return pack(function(*arguments))


class _Parcel:
    """Turns into its content when a worker receives it."""

    def __init__(self, content: object) -> None:
        self._packed = pack(content)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self._packed,)


class Shared:
    """Data that is sent to each worker once, and freed with this handle or with the connection.

    Each copy has a key of its own: of a broadcast, Dask's memory manager keeps a single replica,
    which has to travel again for later tasks and is lost with its worker.
    """

    def __init__(self, data: object) -> None:
        self._data = data
        self._copies: dict[str, Future] = {}

    def send(self, client: Client, crew: list[str]) -> None:
        self._copies = {at: copy for at, copy in self._copies.items() if copy.status == "finished"}
        if lacking := [address for address in crew if address not in self._copies]:
            parcel = _Parcel(self._data)
            for address in lacking:
                named = {f"shared-{uuid4().hex}": parcel}
                [self._copies[address]] = client.scatter(named, workers=[address]).values()

    def reduce_for_cluster(self) -> tuple[Any, ...]:
        return _own_copy, ({address: copy.key for address, copy in self._copies.items()},)


def _own_copy(keys: dict[str, str]) -> object:
    worker = get_worker()
    try:
        return worker.data[keys[worker.address]]
    except KeyError:  # it was restarted at the same address
        raise WorkLost from None
