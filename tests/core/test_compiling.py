import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from tuner.kernels import caching
from tuner.kernels.compiling import kernel


def item_size(array):
    return array.itemsize


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))


def was_cached():
    """Runs the kernel as a new process would."""
    compiled = kernel(item_size)
    assert compiled(np.zeros(1)) == 8
    return bool(compiled.stats.cache_hits)


def test_code_saved_under_another_signatures_name_is_not_run(tmp_path):
    arrays = np.zeros(1, np.uint8), np.zeros(1, np.float64)
    assert kernel(item_size)(arrays[0]) == 1
    [first] = tmp_path.rglob("*.nbc")
    assert kernel(item_size)(arrays[1]) == 8
    [second] = set(tmp_path.rglob("*.nbc")) - {first}
    first.write_bytes(second.read_bytes())
    again = kernel(item_size)
    assert [*map(again, arrays)] == [1, 8]
    assert [signature[0].dtype for signature in again.stats.cache_misses] == [numba.uint8]
    assert [signature[0].dtype for signature in again.stats.cache_hits] == [numba.float64]


def flipped(content, fraction):
    changed = bytearray(content)
    changed[int(fraction * (len(content) - 1))] ^= 4
    return changed


DAMAGE = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[:20],
    "one byte short": lambda content: content[:-1],
    "zeros": lambda content: bytes(len(content)),
    **{f"bit at {n}/6": lambda content, n=n: flipped(content, n / 6) for n in range(7)},
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_compiled_again_and_repaired(tmp_path, damage):
    assert [was_cached(), was_cached()] == [False, True]
    for path in tmp_path.rglob("*.*"):
        if path.is_file():
            path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [was_cached(), was_cached()] == [False, True]


@pytest.mark.parametrize(("owner", "name"), [(caching, "_SOURCES"), (numba, "__version__")])
def test_an_outdated_file_is_replaced(tmp_path, monkeypatch, owner, name):
    was_cached()
    monkeypatch.setattr(owner, name, "another")
    assert [was_cached(), was_cached()] == [False, True]
    assert len([path for path in tmp_path.rglob("*") if path.is_file()]) == 1


@pytest.mark.parametrize("change", ["removed", "another signature"])
@pytest.mark.parametrize(
    "name",
    [
        "Cache._index_key",
        "Cache.cache_path",
        "CacheImpl.locator",
        "CacheImpl.filename_base",
        "CompileResultCacheImpl.rebuild",
        "CompileResultCacheImpl.reduce",
    ],
)
def test_kernels_run_when_numbas_methods_have_changed(monkeypatch, name, change):
    if change == "removed":
        monkeypatch.delattr(f"numba.core.caching.{name}")
    else:
        monkeypatch.setattr(f"numba.core.caching.{name}", lambda self: None)
    for _ in range(2):
        assert kernel(item_size)(np.zeros(1)) == 8


def test_numba_may_call_the_cache_with_other_arguments():
    cache = caching.KernelCache(item_size)
    assert cache.load_overload(1, 2, 3, new=4) is cache.save_overload(1) is None


@pytest.mark.parametrize("name", ["FunctionCache", "CacheImpl._locator_classes"])
def test_kernels_run_when_the_cache_cannot_be_imported(tmp_path, name):
    (tmp_path / "script.py").write_text(
        "import numba.core.ccallback\n"  # numba itself would have followed its own change
        f"import numba.core.caching; del numba.core.caching.{name}\n"
        f"import sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r})\n"
        "from tuner.kernels.compiling import kernel\n"
        "assert kernel(lambda x: x + 1)(1) == 2"
    )
    subprocess.run([sys.executable, tmp_path / "script.py"], check=True)
    assert not list(tmp_path.rglob("*.nbc"))
