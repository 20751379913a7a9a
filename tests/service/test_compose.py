"""The compose file, without Docker's engine: as Compose reads it, and run natively."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from http.client import HTTPConnection
from pathlib import Path

import pytest

from tests.postgres import reserved_port, server_programs
from tests.service.processes import PATIENCE, finish, records, running, trials, wait_for
from tuner.datasets.named.registry import data_folder

yaml = pytest.importorskip("yaml", reason="PyYAML, which comes with the dask extra, is missing")

ROOT = Path(__file__).parents[2]
DOCKERFILE = dict(re.findall(r"^([A-Z]+) (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE))
PASSWORD = "p@ss:w/rd #1"  # it would not survive in a URL


def configured(*options, **variables):
    for command in (["docker", "compose"], ["docker-compose"]):
        if not shutil.which(command[0]):
            continue
        if subprocess.run([*command, "version"], capture_output=True).returncode:
            continue
        files = ["--file", ROOT / "docker-compose.yml", "--env-file", os.devnull]
        env = {k: v for k, v in os.environ.items() if not k.startswith(("TUNER_", "COMPOSE_"))}
        with running(*command, *files, *options, "config", env=env | variables) as process:
            out, warnings = finish(process)
        assert not warnings
        return yaml.safe_load(out)
    pytest.skip("neither `docker compose` nor `docker-compose` is on PATH")


def test_compose_needs_no_variable_for_the_plain_services():
    assert set(configured()["services"]) == {"tuner", "dashboard"}


def test_compose_keeps_the_cluster_private():
    config = configured("--profile", "cluster", TUNER_PASSWORD=PASSWORD, TUNER_DATA="/images")
    services = config["services"]
    ports = {name: service["ports"] for name, service in services.items() if "ports" in service}
    assert set(ports) == {"dashboard", "cluster-dashboard"}
    assert {port["host_ip"] for each in ports.values() for port in each} == {"127.0.0.1"}
    assert config["networks"]["cluster"]["internal"]
    for name in ("postgres", "scheduler", "worker", "cluster-tuner"):
        assert list(services[name]["networks"]) == ["cluster"]
    binds = {
        name: (mount["source"], mount["target"], mount.get("read_only"))
        for name, service in services.items()
        for mount in service.get("volumes", ())
        if mount["type"] == "bind"
    }
    assert binds == dict.fromkeys(["tuner", "cluster-tuner"], ("/images", "/data", True))
    assert services["postgres"]["environment"]["POSTGRES_PASSWORD"] == PASSWORD
    assert int(DOCKERFILE["USER"]) != 0


def mounted_data(**variables):
    volumes = configured(**variables)["services"]["tuner"]["volumes"]
    [mount] = (volume for volume in volumes if volume["target"] == "/data")
    assert mount["type"] == "bind"
    assert not mount["bind"].get("create_host_path")  # some releases leave out what is false
    return Path(mount["source"])


@pytest.mark.parametrize("folder", ["", "datasets", "./my images", "/images"])
def test_the_documented_fetch_writes_where_compose_mounts(folder, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("TUNER_DATA", folder)
    page = (ROOT / "docs" / "service.md").read_text("utf-8")
    [word] = re.findall(r"^tuner data fetch \w+ --data (.*)", page, re.MULTILINE)
    given = subprocess.check_output(["sh", "-c", f"printf %s {word}"], text=True)
    assert data_folder(given).resolve() == mounted_data(TUNER_DATA=folder).resolve()


def test_a_clone_has_the_folder_that_compose_mounts():
    assert (mounted_data() / ".gitignore").is_file()


class Native:
    """Runs services on loopback. Only paths, host names and listening addresses are mapped."""

    def __init__(self, folder, stack, **variables):
        def interpolate(match):
            return "$" if match[0] == "$$" else variables.get(match[1], match[2])

        self.services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
        self._interpolate = lambda text: re.sub(r"\$\$|\$\{(\w+):-([^}]*)\}", interpolate, text)
        self._stack = stack
        self.ports = {
            port: stack.enter_context(reserved_port()) for port in ("5432", "8080", "8081", "8786")
        }
        self.folders = {
            path: Path(folder, path.replace("/", "_"))
            for path in ("/var/lib/postgresql/data", "/store", "/data")
        }
        for path in self.folders.values():
            path.mkdir()

    def mapped(self, text):
        text = re.sub(r"0\.0\.0\.0|(?<=[/@])(scheduler|postgres)(?=:)", "127.0.0.1", text)
        places = self.folders | self.ports
        return self._interpolate(re.sub("|".join(places), lambda m: str(places[m[0]]), text))

    def environment(self, name):
        image = dict(pair.split("=") for pair in DOCKERFILE["ENV"].split())
        own = image | self.services[name].get("environment", {})
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return os.environ | {"PATH": path} | {key: self.mapped(v) for key, v in own.items()}

    def start(self, name, *command):
        """As `docker compose up` starts it, or as `docker compose run` does with a command."""
        service = self.services[name]
        entry = service.get("entrypoint", json.loads(DOCKERFILE["ENTRYPOINT"]))
        words = map(self.mapped, [*entry, *(command or service.get("command", ()))])
        where = {"cwd": self.folders[DOCKERFILE["WORKDIR"]], "env": self.environment(name)}
        return self._stack.enter_context(running(*words, **where))

    def wait_until_healthy(self, name, process, **where):
        """Returns the service's health check, once that has passed."""
        check = list(map(self.mapped, self.services[name]["healthcheck"]["test"][1:]))
        wait_for(lambda: subprocess.run(check, **where).returncode == 0, process)
        return check

    def start_postgres(self):
        """Makes the database as the image's entry point does, round the service's own command."""
        service, env = self.services["postgres"], self.environment("postgres")
        env["PATH"] = f"{server_programs()}{os.pathsep}{env['PATH']}"
        env["PGPASSWORD"], owner = env["POSTGRES_PASSWORD"], env["POSTGRES_USER"]
        data = Path(env["PGDATA"])
        where = {"env": env, "cwd": data, "stdout": subprocess.DEVNULL}
        (data.parent / "password").write_text(env["POSTGRES_PASSWORD"])
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            where["user"] = "nobody"
            data.parent.chmod(0o755)
            shutil.chown(data, "nobody")
        options = ["-U", owner, "--pwfile=../password", "-A", "scram-sha-256", "-E", "UTF8"]
        subprocess.run(["initdb", *options, "--no-locale", "--no-sync"], check=True, **where)
        with (data / "postgresql.conf").open("a") as settings:
            print("unix_socket_directories = ''", file=settings)
        server = self._stack.enter_context(running(*map(self.mapped, service["command"]), **where))
        self._stack.callback(server.wait, PATIENCE)
        self._stack.callback(server.send_signal, signal.SIGINT)
        check = self.wait_until_healthy("postgres", server, **where)
        subprocess.run(["createdb", *check[1:], env["POSTGRES_DB"]], check=True, **where)

    def studies_shown(self, name):
        """By that dashboard service, at the port that it publishes."""
        process = self.start(name)
        [published] = self.services[name]["ports"]

        def answer():
            connection = HTTPConnection("127.0.0.1", self.ports[published.split(":")[-1]])
            with suppress(ConnectionError):
                connection.request("GET", "/api/studies")
                with connection.getresponse() as response:
                    return json.load(response)

        return [study["study_name"] for study in wait_for(answer, process)["study_summaries"]]


@pytest.fixture(scope="module")
def native():
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        yield Native(folder, stack, TUNER_PASSWORD=PASSWORD, TUNER_WORKER_THREADS="1")


@pytest.fixture(scope="module")
def demo(native):
    """The record and trials that `docker compose up` stores."""
    assert "synthetic" in finish(native.start("tuner"))[0]
    [record] = records(native.folders["/store"] / "tuner.db")
    return record, trials(native.folders["/store"] / "tuner.db")


def test_up_tunes_the_demo_and_serves_it(native, demo):
    assert demo[0].held_out.accuracy > 50
    assert native.studies_shown("dashboard") == [demo[0].study]


def test_run_finds_a_named_dataset_in_the_mounted_folder(native, demo):
    folder = native.folders["/data"] / "rawfoot"
    finish(native.start("tuner", "data", "synth", str(folder), "--classes", "2", "--side", "64"))
    command = ("ga", "--dataset", "rawfoot", "--q", "8", "--generations", "2", "--no-evaluate")
    finish(native.start("tuner", *command, "--storage", "/store/other.db"))
    assert records(native.folders["/store"] / "other.db")[0].finished


def test_no_cluster_service_starts_without_a_password(tmp_path):
    with ExitStack() as stack:
        native = Native(tmp_path, stack)
        check = native.start("password")
        assert "TUNER_PASSWORD" in check.communicate(timeout=PATIENCE)[1]
        assert check.returncode != 0

    def waits(name):
        needs = native.services[name].get("depends_on", {})
        passed = needs.get("password") == {"condition": "service_completed_successfully"}
        return passed or any(map(waits, needs))

    in_profile = {name for name, service in native.services.items() if "profiles" in service}
    assert {name for name in in_profile if not waits(name)} == {"password"}


def test_the_cluster_profile_gives_the_same_study(native, demo, monkeypatch):
    pytest.importorskip("psycopg", reason="psycopg is not installed")
    finish(native.start("password"))
    native.start_postgres()
    scheduler = native.start("scheduler")
    assert native.services["worker"]["depends_on"]["scheduler"]["condition"] == "service_healthy"
    native.wait_until_healthy("scheduler", scheduler, cwd=native.folders[DOCKERFILE["WORKDIR"]])
    for _ in range(native.services["worker"]["deploy"]["replicas"]):
        native.start("worker")
    assert PASSWORD not in "".join(finish(native.start("cluster-tuner")))
    assert native.studies_shown("cluster-dashboard") == [demo[0].study]
    environment = native.environment("cluster-tuner")
    monkeypatch.setenv("PGPASSWORD", environment["PGPASSWORD"])
    assert records(environment["TUNER_STORAGE"]) == [demo[0]]
    assert trials(environment["TUNER_STORAGE"]) == demo[1]
