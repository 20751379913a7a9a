import pytest

from tests.postgres import postgres_server, postgres_url  # noqa: F401
from tests.textures import write_folder


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("service") / "private-images")
