"""`tuner data`. Every download here is from a server on loopback."""

import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import imagecodecs
import pytest
from click.testing import CliRunner

from tests.datasets.make import class_folders, noise
from tuner.cli.main import cli
from tuner.datasets import archives

IMAGES = {
    f"USPtex/images/c{label:03}_{number:03}.png": imagecodecs.png_encode(noise((label, number)))
    for label in (1, 2)
    for number in range(1, 5)
}


def run(*arguments):
    return CliRunner().invoke(cli, ["data", *map(str, arguments)], catch_exceptions=False)


def as_json(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def statuses():
    return {row["name"]: row["status"] for row in as_json("list")["datasets"]}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(data, str):
                member.type, member.linkname = tarfile.SYMTYPE, data
                archive.addfile(member)
            else:
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


@pytest.fixture
def serve(monkeypatch):
    """Returns the address of a body, of which the server may send only the first bytes."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    reply = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(reply["status"])
            self.send_header("Content-Length", str(len(reply["body"])))
            self.end_headers()
            self.wfile.write(reply["body"][: reply["sent"]])

        def log_message(self, *_):
            pass

    def address(body, sent=None, status=200):
        reply.update(body=body, sent=sent, status=status)
        return f"http://127.0.0.1:{server.server_port}/archive"

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield address
        server.shutdown()


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_fetch_makes_the_dataset_available_once(serve, pack, tmp_path):
    body = pack(IMAGES)
    leftover = tmp_path / "tuner-data/.usptex.partial/usptex/c009_001.png"
    leftover.parent.mkdir(parents=True)
    leftover.write_bytes(b"from a download that was killed")
    assert statuses()["usptex"] == "missing"
    checksum = f"md5:{hashlib.md5(body).hexdigest()}"
    assert as_json("fetch", "usptex", "--url", serve(body), "--checksum", checksum)["downloaded"]
    assert as_json("check", "usptex")["images"] == 8
    assert statuses()["usptex"] == "partial"
    assert not as_json("fetch", "usptex", "--url", serve(b"", status=500))["downloaded"]


FAILURES = {
    "cut off": ({"body": zipped(IMAGES), "sent": 900}, "Cannot fetch"),
    "not found": ({"body": b"", "status": 404}, "404"),
    "a web page": ({"body": b"<html>Moved</html>"}, "not a whole zip or tar"),
    "other files": ({"body": zipped({"a.txt": b"a"})}, "does not hold"),
    "bad image": ({"body": zipped(IMAGES | {min(IMAGES): b"?"})}, "c001_001.png"),
    "zip climbs out": ({"body": zipped(IMAGES | {"../../out.png": b"x"})}, "outside"),
    "tar climbs out": ({"body": tarred(IMAGES | {"../../out.png": b"x"})}, "outside"),
    "link": ({"body": tarred(IMAGES | {"link": ".."})}, "link or a device"),
    "too large": ({"body": zipped(IMAGES | {"big": bytes(200_000)})}, "over the limit"),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failed_fetch_leaves_nothing(serve, failure, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_ARCHIVE_BYTES", 100_000)
    reply, cause = FAILURES[failure]
    result = run("fetch", "usptex", "--url", serve(**reply))
    assert result.exit_code == 2 and cause in result.stderr
    assert {path.name for path in tmp_path.rglob("*")} <= {"tuner-data", ".usptex.lock"}


def test_the_known_checksum_also_holds_for_a_mirror(serve):
    result = run("fetch", "kth-tips2b", "--url", serve(tarred(IMAGES)))
    assert result.exit_code == 2 and "00470a104a57f5a5be22cc8a0f234c4e" in result.stderr


def test_fetch_overwrites_nothing(serve, tmp_path):
    class_folders(tmp_path / "tuner-data/usptex")
    result = run("fetch", "usptex", "--url", serve(zipped(IMAGES)))
    assert result.exit_code == 2 and "holds something else" in result.stderr


def test_synth_is_listed_and_checked_as_synthetic(tmp_path):
    folder = tmp_path / "tuner-data/rawfoot"
    assert as_json("synth", folder, "--classes", 2, "--side", 64)["images"] == 92
    assert statuses()["rawfoot"] == "synthetic"
    assert sum(as_json("check", "--dataset", "rawfoot")["splits_by_task"].values()) == 478
    assert "(synthetic)" in run("check", "rawfoot").stdout
    assert "from 2 to 68" in run("synth", folder, "--classes", 69).stderr


def test_check_lists_faults_with_status_2(tmp_path):
    (class_folders(tmp_path / "set") / "sand/3.png").write_text("?")
    result = run("check", tmp_path / "set", "--per-class", 4)
    assert result.exit_code == 2
    assert "sand/3.png" in result.stderr and "wool (3)" in result.stderr


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_unpacking_needs_no_data_filter_and_takes_windows_names(pack, tmp_path, monkeypatch):
    monkeypatch.delattr(tarfile, "data_filter", raising=False)  # as before Python 3.11.4
    (tmp_path / "archive").write_bytes(pack({"set\\a.png": b"a"}))
    archives.unpack(tmp_path / "archive", tmp_path / "out", lambda *_: None)
    assert (tmp_path / "out/set/a.png").read_bytes() == b"a"
