"""Installs the chart against a real API server, and runs the real binary as its pods would."""

import base64
import json
import re
import secrets
import shlex
import tomllib
from datetime import datetime

import pytest
import yaml
from chart_cluster import CHART, Release, api_server
from chart_node import Container
from support import BINARY, ROOT, clean_env, eventually, fetch, need, run

MODES = ["sqlite", "external", "cloudnative-pg"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("cluster")) as env:
        yield env


@pytest.fixture
def install(cluster, request, tmp_path):
    """Installs a mode, and makes the Secrets that its operator, CloudNativePG or cert-manager would."""

    def install(mode=None, **values):
        release = Release(cluster)
        release.deploy("install", mode, **values)
        if database := {"external": "postgres", "cloudnative-pg": "ai-memory-db-app"}.get(mode):
            release.create_secret(database, {"uri": request.getfixturevalue("postgres").new_database()})
        if mode == "external":
            keys = ["seed", "token", "api-key", "embed-api-key"]
            release.create_secret("ours", {key: secrets.token_hex(32) + "\n" for key in keys})
        if mode == "cloudnative-pg":
            secret = release.get("certificate", "ai-memory-peer")["spec"]["secretName"]
            make_peer_secret(release, secret, tmp_path)
        return release

    return install


def make_peer_secret(release, name, home):
    folder = home / f"{release.namespace}.keys"
    run(need(BINARY), "federation", "init", "--name=site", "--dir", folder, env=clean_env(home))
    release.kubectl(
        "create", "secret", "tls", name, "--cert", folder / "site.crt", "--key", folder / "site.key"
    )


def shell(script, env):
    return run("bash", "-euo", "pipefail", "-c", script, env=env)


def commands(release):
    return [line.strip() for line in release.notes.splitlines() if line.startswith("  ")]


def follow_the_notes(release, daemon, home):
    """Returns the first API key. `exec` and `port-forward` need a kubelet, so they are played here."""
    kubectl, in_the_pod = f"kubectl -n {release.namespace}", [f"{n}={v}" for n, v in daemon.env.items()]
    wait, tunnel, *rest = commands(release)
    release.get(*wait.removeprefix(f"{kubectl} rollout status ").split("/"))
    service, here, there = re.fullmatch(rf"{kubectl} port-forward service/(\S+) (\d+):(\d+)", tunnel).groups()
    (port,) = (
        port for port in release.get("service", service)["spec"]["ports"] if port["port"] == int(there)
    )
    script = "\n".join([f'ai-memory() {{ {shlex.quote(need(BINARY))} "$@"; }}', *rest, 'echo "$key"'])
    script = script.replace(f"http://127.0.0.1:{here}", daemon.url(port["targetPort"])).replace(
        f"{kubectl} exec {daemon.root.name} -- ai-memory",
        shlex.join(["env", "-i", *in_the_pod, need(BINARY)]),
    )
    output = shell(script, release.env | {"HOME": str(home / f"{release.namespace}.home")})
    assert "We deploy on Tuesdays." in output
    return output.split()[-1]


def memories(daemon, key):
    answer = fetch(daemon.url("http") + "/api/v1/memories", headers={"x-api-key": key})
    assert answer.status == 200, answer.text
    return {memory["title"]: memory for memory in answer.json()["memories"]}


def store(release, home, title):
    env = clean_env(home / f"{release.namespace}.home")
    return json.loads(run(need(BINARY), "--json", "store", "-T", title, "-c", title, env=env))


def is_signed(memory):
    return memory["metadata"]["attest_level"] == "agent_attested"


def back_up(release, node):
    """Returns the file's name, which the job's log gives."""
    job = release.get("cronjob", "ai-memory-backup")["spec"]["jobTemplate"]
    log = Container(release, release.create_job_pod(job), node).finish()
    return re.search(r"ai-memory-[^/\s]+\.db", log)[0]


def restore(release, node, file=None):
    """By the commands in the manual."""
    manual = (ROOT / "docs/operations/kubernetes.md").read_text()
    newest, named = re.findall(r"^kubectl create job restore (?:.*\\\n)*.*", manual, re.MULTILINE)
    command = named.replace("FILE", file) if file else newest
    shell(command.replace("kubectl", f"kubectl -n {release.namespace}"), release.env)
    Container(release, release.create_job_pod(release.get("job", "restore")), node).finish()
    release.kubectl("delete", "job", "restore")


def selected(release, labels):
    pods = release.get("pods")
    return [pod["metadata"]["name"] for pod in pods if labels.items() <= pod["metadata"]["labels"].items()]


@pytest.mark.parametrize("mode", MODES)
def test_a_mode_serves_backs_up_and_restores(mode, install, tmp_path):
    release = install(mode)
    with Container(release, release.create_replica(0), tmp_path).serving() as daemon:
        assert "ai_memory_ready 1" in fetch(daemon.url("metrics") + "/metrics").text
        assert fetch(daemon.url("http") + "/metrics").status == 401
        key = follow_the_notes(release, daemon, tmp_path)
        assert is_signed(memories(daemon, key)["Deploy day"])

        first = back_up(release, tmp_path)
        store(release, tmp_path, "Second")
        back_up(release, tmp_path)
        store(release, tmp_path, "Third")
        restore(release, tmp_path)
        eventually("the newest is back", lambda: memories(daemon, key).keys() == {"Deploy day", "Second"})
        restore(release, tmp_path, first)
        eventually("the first is back", lambda: memories(daemon, key).keys() == {"Deploy day"})


def test_with_only_the_image_and_later_a_move_to_postgres(install, postgres, tmp_path):
    release = install()
    with Container(release, release.create_replica(0), tmp_path).serving() as daemon:
        key = follow_the_notes(release, daemon, tmp_path)
    assert not release.get("poddisruptionbudgets"), "it would only block the drain of the one pod's node"

    release.deploy("upgrade", "sqlite")
    back_up(release, tmp_path)
    release.create_secret("postgres", {"uri": postgres.new_database()})
    release.deploy(
        "upgrade", "sqlite", database={"mode": "external", "external": {"existingSecret": "postgres"}}
    )
    with Container(release, release.create_replica(1), tmp_path).serving() as daemon:
        assert fetch(daemon.url("http") + "/api/v1/memories", headers={"x-api-key": key}).status == 401
        restore(release, tmp_path)
        assert is_signed(memories(daemon, key)["Deploy day"])
        run(BINARY, "doctor", "--fail-on-warn", env=daemon.env)


def test_replicas_share_their_settings_and_drain_in_time(install, tmp_path):
    release = install("external")
    one, other = (Container(release, release.create_replica(ordinal), tmp_path) for ordinal in [0, 1])
    with one.serving(), other.serving():
        key = follow_the_notes(release, one, tmp_path)
        assert "Deploy day" in memories(other, key)
        logged_in = release.env | {"HOME": str(tmp_path / f"{release.namespace}.home")}
        run(BINARY, "store", "--tier", "mid", "Sprint goal", env=logged_in)
        memory = memories(other, key)["Sprint goal"]
        lifetime = datetime.fromisoformat(memory["expires_at"]) - datetime.fromisoformat(memory["created_at"])
        assert round(lifetime.total_seconds() / 86400) == 30
        token = base64.b64decode(release.get("secret", "ours")["data"]["token"]).decode().strip()
        assert fetch(other.url("http") + "/api/v1/tenants", headers={"x-api-key": token}).status == 200

        other.process.terminate()
        eventually("it is not ready", lambda: other.probe("readiness") == 503)
        assert other.probe("liveness") == 200
        assert "Deploy day" in memories(other, key)
        assert other.process.wait(other.pod["spec"]["terminationGracePeriodSeconds"]) == 0

    config = tomllib.loads(release.get("configmap", "ai-memory")["data"]["config.toml"])
    assert config == yaml.safe_load(release.helm("get", "values", "ai-memory", "-oyaml"))["config"]
    opaque = [secret["metadata"]["name"] for secret in release.get("secrets") if secret["type"] == "Opaque"]
    assert opaque == ["ours", "postgres"], "none is generated"


def test_peers_are_added_without_a_restart(install, tmp_path):
    federation = {"enabled": True, "tls": {"existingSecret": "site"}}
    oslo, paris = install("cloudnative-pg"), install(federation=federation)
    make_peer_secret(paris, "site", tmp_path)
    in_oslo, in_paris = (Container(site, site.create_replica(0), tmp_path) for site in [oslo, paris])

    def as_a_peer(daemon):
        pin = shell(commands(daemon.release)[-1], daemon.release.env).strip()
        url = daemon.url("peer").replace("http:", "https:")
        return {"name": daemon.release.namespace, "url": url, "pins": [pin], "share": [{"tenant": "default"}]}

    with in_oslo.serving(), in_paris.serving():
        before = oslo.get("statefulset", "ai-memory")["spec"]["template"]
        oslo.deploy("upgrade", "cloudnative-pg", federation={"peers": [as_a_peer(in_paris)], "writes": 2})
        paris.deploy("upgrade", federation=federation | {"peers": [as_a_peer(in_oslo)]})
        assert oslo.get("statefulset", "ai-memory")["spec"]["template"] == before
        in_oslo.mount()
        in_paris.mount()
        for daemon in [in_oslo, in_paris]:
            url = daemon.url("metrics") + "/metrics"
            eventually("it knows its peer", lambda url=url: "ai_memory_peer_up{" in fetch(url).text)

        key = follow_the_notes(oslo, in_oslo, tmp_path)
        assert store(oslo, tmp_path, "Second")["quorum_acks"] == 2
        assert "Second" in memories(in_paris, key)

    opened = [rule["ports"] for rule in oslo.get("networkpolicy", "ai-memory")["spec"]["egress"]]
    assert [{"port": in_paris.ports["9078"], "protocol": "TCP"}] in opened
    assert oslo.get("service", "ai-memory-peer")["spec"]["publishNotReadyAddresses"]


def test_other_settings_replace_the_pods(install):
    release = install()
    before = release.get("statefulset", "ai-memory")["spec"]["template"]
    release.deploy("upgrade", config={"tier": "keyword"})
    assert release.get("statefulset", "ai-memory")["spec"]["template"] != before


def test_generated_secrets_and_data_outlive_upgrades_and_the_release(install):
    def generated(release):
        return [
            release.get("secret", f"ai-memory-{name}")["data"][name]
            for name in ["site-key", "operator-token"]
        ]

    release = install("sqlite")
    first = generated(release)
    assert len({*first, *generated(install())}) == 4
    release.deploy("upgrade", "sqlite", podLabels={"changed": "yes"})
    assert generated(release) == first
    release.helm("rollback", "ai-memory")
    release.helm("uninstall", "ai-memory")
    claims = [claim["metadata"] for claim in release.get("persistentvolumeclaims")]
    kept = [claim["name"] for claim in claims if "deletionTimestamp" not in claim]
    assert kept == ["ai-memory-backups", "ai-memory-data"]
    release.deploy("install", "sqlite")
    assert generated(release) == first

    workloads = json.dumps(release.get("statefulsets,cronjobs,configmaps")) + release.notes
    assert not any(base64.b64decode(secret).decode() in workloads for secret in first)
    with pytest.raises(AssertionError, match="immutable"):
        rendered = release.helm("template", "ai-memory", CHART, "--set=image.repository=any")
        release.kubectl("apply", "-f-", input=rendered)


def test_the_namespace_refuses_a_pod_that_is_not_restricted(install):
    release = install()
    spec = release.get("statefulset", "ai-memory")["spec"]["template"]["spec"]
    spec["containers"][0]["securityContext"]["allowPrivilegeEscalation"] = True
    with pytest.raises(AssertionError, match='violates PodSecurity "restricted'):
        release.create("Pod", {"name": "lax"}, spec=spec)


def test_routes_and_selectors_find_the_right_pods(install):
    release = install("cloudnative-pg")
    replicas = [release.create_replica(ordinal) for ordinal in [0, 1]]
    job = release.create_job_pod(release.get("cronjob", "ai-memory-backup")["spec"]["jobTemplate"])
    both = ["ai-memory-0", "ai-memory-1"]
    assert not any(pod["spec"]["enableServiceLinks"] for pod in [*replicas, job])

    def behind(service, port):
        spec = release.get("service", service)["spec"]
        (found,) = (each for each in spec["ports"] if port in [each["name"], each["port"]])
        return found["targetPort"], selected(release, spec["selector"])

    def routes(ingress):
        (rule,) = release.get("ingress", ingress)["spec"]["rules"]
        backends = {path["path"]: path["backend"]["service"] for path in rule["http"]["paths"]}
        return {path: behind(to["name"], *to["port"].values()) for path, to in backends.items()}

    pinned = ("http", ["ai-memory-0"])
    assert routes("ai-memory") == {"/": ("http", both), "/sse": pinned, "/messages": pinned}
    assert routes("ai-memory-peer") == {"/": ("peer", both)}
    (tls,) = release.get("ingress", "ai-memory")["spec"]["tls"]
    assert tls["secretName"] == release.get("certificate", "ai-memory")["spec"]["secretName"]

    monitor = release.get("servicemonitor", "ai-memory")["spec"]
    labels = ",".join(f"{name}={value}" for name, value in monitor["selector"]["matchLabels"].items())
    (scraped,) = release.kubectl("get", "services", "-l", labels, "-ojsonpath={..metadata.name}").split()
    assert behind(scraped, monitor["endpoints"][0]["port"]) == ("metrics", both)

    budget = release.get("poddisruptionbudget", "ai-memory")["spec"]
    assert selected(release, budget["selector"]["matchLabels"]) == both
    policy = release.get("networkpolicy", "ai-memory")["spec"]
    assert selected(release, policy["podSelector"]["matchLabels"]) == [*both, job["metadata"]["name"]]
    admitted = {port["port"] for rule in policy["ingress"] for port in rule["ports"]}
    assert admitted == {port["containerPort"] for port in replicas[0]["spec"]["containers"][0]["ports"]}


def test_what_other_operators_are_given(install):
    release = install("cloudnative-pg")
    alerts, dashboard = ((CHART / "files" / name).read_text() for name in ["alerts.yaml", "dashboard.json"])
    assert release.get("prometheusrule", "ai-memory")["spec"] == yaml.safe_load(alerts)
    assert release.get("configmap", "ai-memory-dashboard")["data"] == {"ai-memory.json": dashboard}
    parameters = release.get("cluster", "ai-memory-db")["spec"]["postgresql"]["parameters"]
    assert parameters["shared_buffers"] == "1GB"
    assert int(parameters["max_connections"]) > 20 * 16, "every replica that the autoscaler may start"


def test_all_replicas_fit_an_external_database_s_default(install):
    release = install("external", autoscaling={"enabled": True})
    most = release.get("horizontalpodautoscaler", "ai-memory")["spec"]["maxReplicas"]
    [container] = release.get("statefulset", "ai-memory")["spec"]["template"]["spec"]["containers"]
    [pool] = [int(it["value"]) for it in container["env"] if it["name"] == "AI_MEMORY_DB_CONNECTIONS"]
    assert 60 <= (most + 2) * pool <= 80
