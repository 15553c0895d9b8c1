"""The Compose files, with no engine: each service that Compose describes is run as a process on loopback."""

import collections
import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml
from support import (
    BINARY,
    ROOT,
    Postgres,
    clean_env,
    eventually,
    fetch,
    free_port,
    need,
    run,
    running,
    unprivileged,
)

IMAGE_ENV = re.search(r"\nENV (.*\\\n)*.*", (ROOT / "Dockerfile").read_text())[0]
IMAGE_VARIABLES = dict(re.findall(r"(\w+)=(\S+)", IMAGE_ENV))
IMAGE_USER = 65532


@pytest.fixture(scope="module")
def checkout():
    """A copy of what Compose reads, in which an ordinary user has run setup.sh."""
    need("openssl")
    # Not under tmp_path, which other users could not enter.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        for part in ("deploy/compose", "helm/ai-memory/files"):
            shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("secrets*", ".env"))
        shutil.copy(need(BINARY), folder / "binary")
        run("./setup.sh", **unprivileged(folder / "deploy/compose"))
        yield folder


def describe(checkout, file):
    config = ["-f", checkout / "deploy/compose" / file, "config", "--format", "json"]
    model = json.loads(run(need("docker-compose"), *config))
    for service in model["services"].values():
        for secret in service.setdefault("secrets", []):
            secret["target"] = os.path.join("/run/secrets", secret["target"])
    return model


class Stack:
    """Gives each service a folder for its root, and a loopback port for each of its own."""

    def __init__(self, checkout, file):
        self.checkout, self.model = checkout, describe(checkout, file)
        self.services = self.model["services"]
        self.ports = collections.defaultdict(free_port)
        self.credential = {}

    def url(self, name):
        """Where the service's published port leads."""
        return f"http://127.0.0.1:{self.ports[name, self.services[name]['ports'][0]['target']]}"

    def moved(self, name, text):
        def address(found):
            host = found[1] if found[1] in self.services else name
            return f"{'127.0.0.1:' if found[1] else ''}{self.ports[host, int(found[2])]}"

        hosts = "|".join([*self.services, "127.0.0.1"])
        text = re.sub(rf"(?:({hosts}):|^|(?<=port = ))(\d{{4}})\b", address, text)
        text = re.sub(r"(?<![\w/])/(run|var|etc|opt|prometheus)\b", rf"{self.checkout / name}\g<0>", text)
        return text.replace("0.0.0.0", "127.0.0.1")

    def mount(self, name):
        """Lays out the service's volumes, and its files with the owners and modes that they have here."""
        service, root = self.services[name], self.checkout / name
        files = {each["target"]: self.model["secrets"][each["source"]]["file"] for each in service["secrets"]}
        for volume in service["volumes"]:
            if volume["type"] == "bind":
                files[volume["target"]] = volume["source"]
            else:
                (folder := root / volume["target"][1:]).mkdir(parents=True)
                if os.geteuid() == 0:
                    os.chown(folder, IMAGE_USER, IMAGE_USER)
        for target, source in files.items():
            (file := root / target[1:]).parent.mkdir(parents=True, exist_ok=True)
            text = Path(source).read_text()
            file.write_text(self.moved(name, text))
            shutil.copymode(source, file)
            os.chown(file, os.stat(source).st_uid, os.stat(source).st_gid)

    def options(self, name):
        """The service's variables and, if root runs the tests, its user and groups."""
        service = self.services[name]
        variables = {
            key: self.moved(name, value) for key, value in (IMAGE_VARIABLES | service["environment"]).items()
        }
        options = {"env": clean_env(variables.pop("HOME"), **variables), "cwd": self.checkout}
        if os.geteuid() == 0:
            groups = list(map(int, service["group_add"]))
            options |= {"user": IMAGE_USER, "group": IMAGE_USER, "extra_groups": groups}
        return options

    def command(self, name, words):
        return [self.checkout / "binary", *(self.moved(name, word) for word in words)]

    def serve(self, name):
        self.mount(name)
        command = self.command(name, self.services[name]["command"])
        return running(command, self.checkout / f"{name}.log", **self.options(name))

    def is_healthy(self, name):
        form, program, *words = self.services[name]["healthcheck"]["test"]
        assert (form, program) == ("CMD", "ai-memory"), "the image has no shell"
        options = {"capture_output": True, "timeout": 30, **self.options(name)}
        return subprocess.run(self.command(name, words), check=False, **options).returncode == 0

    def cli(self, name, *words):
        """As in docs/operations/compose.md: by the operator, and by Ana once she is enrolled."""
        options = self.options(name)
        options["env"] |= self.credential
        return run(*self.command(name, ["--url", "http://127.0.0.1:9077", *words]), **options)

    def enrol(self, name):
        self.credential = {
            "AI_MEMORY_API_KEY": self.cli(name, "keys", "create", "--principal", "ana").strip()
        }
        self.cli(name, "identity", "generate", "--agent-id", "ana", "--bind")

    def write(self, name, title):
        return json.loads(self.cli(name, "store", "--sign", "-T", title, "-c", "On Tuesdays.", "--json"))


@pytest.mark.parametrize("file", ["one-site.yaml", "three-sites.yaml"])
def test_every_service_is_confined_and_its_files_exist(checkout, file):
    for service in describe(checkout, file)["services"].values():
        assert service["read_only"]
        assert service["cap_drop"] == ["ALL"]
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        assert "image" in service or service["build"] == {
            "context": str(checkout),
            "dockerfile": "Dockerfile",
        }
        assert all(Path(each["source"]).is_file() for each in service["volumes"] if each["type"] == "bind")
        named = {value for key, value in service.get("environment", {}).items() if key.endswith("_FILE")}
        assert named <= {secret["target"] for secret in service["secrets"]}


def test_setup_keeps_secrets_private_and_never_replaces_them(checkout):
    secrets = checkout / "deploy/compose/secrets"
    before = {file: file.read_text() for file in secrets.iterdir()}
    assert len(set(before.values())) == len(before)
    assert secrets.stat().st_mode & 0o777 == 0o700
    assert {file.stat().st_mode & 0o777 for file in before} == {0o640}
    run("./setup.sh", **unprivileged(secrets.parent))
    assert {file: file.read_text() for file in secrets.iterdir()} == before


def test_grafana_is_pointed_at_prometheus_and_the_dashboard(checkout):
    services = describe(checkout, "one-site.yaml")["services"]
    files = {each["target"]: Path(each["source"]) for each in services["grafana"]["volumes"]}
    source = yaml.safe_load(files["/etc/grafana/provisioning/datasources/prometheus.yaml"].read_text())
    assert (
        source["datasources"][0]["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"
    )
    provider = yaml.safe_load(files["/etc/grafana/provisioning/dashboards/ai-memory.yaml"].read_text())
    home = services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert os.path.dirname(home) == provider["providers"][0]["options"]["path"]
    assert json.loads(files[home].read_text())["panels"]


@contextlib.contextmanager
def postgres_service(stack):
    """What the image does at its first start: it runs the SQL file, and then asks for passwords."""
    (folder := stack.checkout / "cluster").mkdir()
    server = Postgres(folder)
    try:
        stack.ports["postgres", 5432] = server.port
        stack.mount("postgres")
        (script,) = (stack.checkout / "postgres/docker-entrypoint-initdb.d").iterdir()
        run(need("psql"), "-Xv", "ON_ERROR_STOP=1", "-f", script, server.url("postgres", "postgres"))
        (folder / "data/pg_hba.conf").write_text("host all all all scram-sha-256\n")
        server.restart()
        yield
    finally:
        server.stop("immediate")


def test_one_site_takes_a_signed_write_as_an_ordinary_role_and_is_scraped(checkout):
    stack = Stack(checkout, "one-site.yaml")
    stack.mount("prometheus")
    prometheus = [
        need("prometheus"),
        *(stack.moved("prometheus", word) for word in stack.services["prometheus"]["command"]),
        f"--web.listen-address={stack.url('prometheus').removeprefix('http://')}",
    ]
    with postgres_service(stack), stack.serve("ai-memory"):
        eventually("the daemon is healthy", lambda: stack.is_healthy("ai-memory"))
        stack.enrol("ai-memory")
        stack.write("ai-memory", "Deploy day")
        assert fetch(f"{stack.url('ai-memory')}/api/v1/memories").status == 401

        store = (checkout / "ai-memory/run/secrets/store-url").read_text().strip()
        role = "SELECT rolsuper OR rolbypassrls, to_regclass('memories') FROM pg_roles WHERE rolname = user"
        assert run(need("psql"), "-XAtc", role, store).strip() == "f|memories"

        with running(prometheus, checkout / "prometheus.log"):
            api = f"{stack.url('prometheus')}/api/v1"
            verified = f'{api}/query?query=ai_memory_attestations_total{{result="verified"}}==1'
            eventually("the write is scraped", lambda: '"value"' in fetch(verified).text, seconds=45)
            assert "AiMemoryDown" in fetch(f"{api}/rules").text


def test_three_sites_meet_a_quorum_with_one_down_but_not_with_two(checkout):
    stack = Stack(checkout, "three-sites.yaml")
    with contextlib.ExitStack() as processes:
        daemons = {name: processes.enter_context(stack.serve(name)) for name in stack.services}
        for name in daemons:
            eventually(f"{name} is healthy", lambda name=name: stack.is_healthy(name))
        stack.enrol("oslo")
        assert stack.write("oslo", "With three")["quorum_acks"] >= 2
        token = {"x-api-key": stack.credential["AI_MEMORY_API_KEY"]}
        for name in daemons:
            url = f"{stack.url(name)}/api/v1/recall?context=Tuesdays"
            eventually(f"{name} has it", lambda url=url: "With three" in fetch(url, headers=token).text, 45)

        daemons["quito"].terminate()
        assert daemons["quito"].wait(60) == 0
        assert stack.write("oslo", "With two")["quorum_acks"] == 2
        daemons["paris"].terminate()
        assert daemons["paris"].wait(60) == 0
        assert stack.write("oslo", "Alone")["quorum_met"] is False
