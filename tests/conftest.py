import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_folders(tmp_path, tmp_path_factory, monkeypatch):
    """Keeps every test away from the user's own store, cache and data."""
    monkeypatch.setenv("TUNER_STORAGE", str(tmp_path / "default.db"))
    monkeypatch.setenv("TUNER_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("TUNER_DATA", str(tmp_path / "tuner-data"))


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("TUNER_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("TUNER_TEST_DATA does not name a folder of real images")
    return Path(folder).resolve()
