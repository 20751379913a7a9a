import numba
import numpy as np

from tuner.kernels.compiling import kernel


def item_size(array):
    return array.itemsize


def test_code_saved_under_another_signatures_name_is_not_run(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    arrays = np.zeros(1, np.uint8), np.zeros(1, np.float64)
    assert [*map(kernel(item_size), arrays)] == [1, 8]
    first, second = sorted(tmp_path.rglob("*.nbc"))
    first.write_bytes(second.read_bytes())  # as two processes that save at once can leave it
    again = kernel(item_size)
    assert [*map(again, arrays)] == [1, 8]
    assert [signature[0].dtype for signature in again.stats.cache_misses] == [numba.uint8]
    assert [signature[0].dtype for signature in again.stats.cache_hits] == [numba.float64]
