import os
from pathlib import Path

from tuner.disk_cache import DiskCache


def test_small_blobs_stay_within_the_cap_on_disk_and_the_oldest_go_first():
    cache = DiskCache("small", 300_000)
    keys = [number.to_bytes(32) for number in range(10_000)]
    for start in range(0, len(keys), 100):
        cache.put({key: key * 3 for key in keys[start : start + 100]})
    [file] = Path(os.environ["TUNER_CACHE"]).iterdir()
    assert 200_000 < file.stat().st_size < 360_000
    kept = dict(cache.get(keys))
    assert kept == {key: key * 3 for key in keys[-len(kept) :]}
    assert len(kept) > 1000


def test_discarding_takes_only_that_prefix():
    cache = DiskCache("some", 10**6)
    cache.put({b"a1": b"x", b"a\xff\xff": b"y", b"b1": b"z"})
    cache.discard(b"a")
    assert dict(cache.get([b"a1", b"a\xff\xff", b"b1"])) == {b"b1": b"z"}


def test_a_folder_that_cannot_be_made_is_no_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TUNER_CACHE", str(tmp_path / "file" / "cache"))
    cache = DiskCache("some", 10**6)
    cache.put({b"a": b"x"})
    cache.discard(b"b")
    assert list(cache.get([b"a"])) == []
