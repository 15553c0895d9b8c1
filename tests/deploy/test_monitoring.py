"""The alerts and the dashboard, against what a real Prometheus scrapes from two federated sites."""

import contextlib
import json
import re
import urllib.parse
from dataclasses import dataclass

import pytest
import yaml
from support import BINARY, ROOT, clean_env, eventually, fetch, free_port, need, run, running

ALERTS = ROOT / "helm/ai-memory/files/alerts.yaml"
ALERT_TESTS = ROOT / "tests/deploy/alerts_test.yaml"
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
DASHBOARD = json.loads((ROOT / "helm/ai-memory/files/dashboard.json").read_text())
TOKEN = "the-operators-token-in-this-test"
# A series of this metric appears with its first request, so a scrape need not hold every value.
LAZY = "ai_memory_requests_total"


@dataclass
class Site:
    name: str
    port: int
    metrics_port: int


@contextlib.contextmanager
def two_sites(folder, postgres):
    """Oslo is on Postgres, and Paris on SQLite. Both lack their model, which they report."""
    sites = [Site(name, free_port(), free_port()) for name in ("oslo", "paris")]
    stores = [postgres.new_database(), f"sqlite://{folder}/paris.db"]
    settings = {
        "AI_MEMORY_OPERATOR_TOKEN": TOKEN,
        "AI_MEMORY_TIER": "semantic",
        "AI_MEMORY_EMBED_OFFLINE": 1,
    }
    envs = [
        clean_env(folder / site.name, AI_MEMORY_STORE_URL=store, **settings)
        for site, store in zip(sites, stores)
    ]
    blocks = []
    for site, env in zip(sites, envs):
        init = ["federation", "init", "--name", site.name, "--peer-url", f"https://127.0.0.1:{free_port()}"]
        blocks.append(json.loads(run(need(BINARY), *init, "--json", env=env)))
    with contextlib.ExitStack() as stack:
        for site, env, own, other in zip(sites, envs, blocks, reversed(blocks)):
            config = folder / f"{site.name}.toml"
            config.write_text(f"{own['own_config']}catchup_interval_secs = 1\n{other['peer_config']}")
            serve = ["serve", "--config", config, "--port", site.port, "--metrics-port", site.metrics_port]
            stack.enter_context(running([BINARY, *serve], folder / f"{site.name}.log", env=env))
        for site in sites:
            url = f"http://127.0.0.1:{site.metrics_port}/readyz"
            eventually(f"{site.name} is ready", lambda url=url: fetch(url).status == 200)
        yield sites, envs[0]


def enrolled(site, env):
    """The environment of a principal who has an API key and a signing key."""
    cli = [BINARY, "--url", f"http://127.0.0.1:{site.port}"]
    env = env | {"AI_MEMORY_API_KEY": run(*cli, "keys", "create", "--principal", "ana", env=env).strip()}
    run(*cli, "identity", "generate", "--agent-id", "ana", "--bind", env=env)
    return env


def make_traffic(site, env, title):
    url = f"http://127.0.0.1:{site.port}"
    run(BINARY, "--url", url, "store", "--sign", "-T", title, "-c", "We deploy on Tuesdays.", env=env)
    for command in (["recall", "deploy"], ["search", "deploy"], ["list"], ["health"]):
        run(BINARY, "--url", url, *command, env=env)
    assert fetch(f"{url}/api/v1/memories/missing", headers={"x-api-key": TOKEN}).status == 404
    assert fetch(f"{url}/api/v1/memories").status == 401


@dataclass
class Prometheus:
    url: str
    sites: list[Site]

    def ask(self, path, **parameters):
        return fetch(f"{self.url}/api/v1/{path}?{urllib.parse.urlencode(parameters)}").json()

    def query(self, query):
        answer = self.ask("query", query=query)
        assert answer["status"] == "success", answer
        return answer["data"]["result"]

    def faults(self, query):
        """Why Prometheus refuses a query, or what it names that no scrape has."""
        if error := self.ask("query", query=query).get("error"):
            return [error]
        grouping = r"\b(?:by|without|on|ignoring) \(([^)]*)\)"
        grouped_by = set(re.findall(r"\w+", " ".join(re.findall(grouping, query))))
        selectors = re.findall(r"\b([a-z_]\w*)\b(?! ?\()(\{[^}]*\})?", re.sub(grouping, "(", query))
        faults, labels = [], set()
        for metric, matchers in selectors:
            if metric in ("and", "or", "unless", "offset"):
                continue
            series = [sample["metric"] for sample in self.query(metric)]
            if not series:
                faults.append(f"no metric {metric}")
            labels.update(*series)
            for label, pattern in re.findall(r'(\w+)[=!~]+"([^"]*)"', matchers):
                values = {each[label] for each in series if label in each}
                if not values:
                    faults.append(f"no label {label} on {metric}")
                elif metric != LAZY:
                    faults += [
                        f"no {label}={choice} on {metric}"
                        for choice in pattern.split("|")
                        if not any(re.fullmatch(choice, value) for value in values)
                    ]
        return faults + [f"no label {label} to group by" for label in grouped_by - labels]


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory, postgres):
    program, folder, address = (
        need("prometheus"),
        tmp_path_factory.mktemp("sites"),
        f"127.0.0.1:{free_port()}",
    )
    with two_sites(folder, postgres) as (sites, env):
        # Oslo is labelled as by a ServiceMonitor, and Paris as under Compose.
        jobs = [
            {
                "job_name": f"{site.name}-ai-memory",
                "static_configs": [{"targets": [f"127.0.0.1:{site.metrics_port}"], "labels": labels}],
            }
            for site, labels in zip(sites, [{"namespace": "memory", "pod": "oslo-0"}, {}])
        ]
        intervals = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config = {"global": intervals, "rule_files": [str(ALERTS)], "scrape_configs": jobs}
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=.", f"--web.listen-address={address}"]
        with running([program, *options], folder / "prometheus.log", cwd=folder):
            server = Prometheus(f"http://{address}", sites)
            eventually("Prometheus is ready", lambda: fetch(f"{server.url}/-/ready").status == 200)
            env = enrolled(sites[0], env)
            # A rate needs a counter to rise between two scrapes.
            for count in (1, 2):
                make_traffic(sites[0], env, f"Deploy day {count}")
                last = f'ai_memory_refused_requests_total{{code="UNAUTHORIZED"}} == {count}'
                eventually("the traffic is scraped", lambda last=last: server.query(last))
            eventually("both sites are scraped", lambda: len(server.query("ai_memory_peer_up == 1")) == 2)
            yield server


def test_promtool_passes_the_metrics(prometheus):
    for site in prometheus.sites:
        metrics = fetch(f"http://127.0.0.1:{site.metrics_port}/metrics").text
        assert "ai_memory_build_info" in metrics
        run(need("promtool"), "check", "metrics", input=metrics)


def test_promtool_passes_the_rules_and_their_tests():
    run(need("promtool"), "check", "rules", "--lint-fatal", ALERTS)
    run(need("promtool"), "test", "rules", ALERT_TESTS)


def test_each_alert_fires_in_a_rule_test_with_the_labels_that_its_summary_uses():
    fired = dict(re.findall(r'alertname="(\w+)"(.*)', ALERT_TESTS.read_text()))
    assert fired.keys() == {rule["alert"] for rule in RULES}
    for rule in RULES:
        for label in re.findall(r"\$labels\.(\w+)", rule["annotations"]["summary"]):
            assert f" {label}=" in fired[rule["alert"]], rule["alert"]


def test_the_runbook_has_each_alert_with_its_severity_and_line():
    rows = re.findall(
        r"^\| `(AiMemory\w+)` \| (\w+) \|.*\| (.*) \|$",
        (ROOT / "docs/operations/runbook.md").read_text(),
        re.MULTILINE,
    )
    assert rows == [
        (rule["alert"], rule["labels"]["severity"], rule["annotations"]["runbook"]) for rule in RULES
    ]


def test_alerts_name_only_what_is_scraped(prometheus):
    assert {rule["alert"]: faults for rule in RULES if (faults := prometheus.faults(rule["expr"]))} == {}


def test_only_the_missing_model_raises_an_alert(prometheus):
    def raised():
        alerts = prometheus.ask("alerts")["data"]["alerts"]
        return sorted(alert["annotations"]["summary"].partition(" of ")[2] or str(alert) for alert in alerts)

    expected = [f"{site.name}-ai-memory recalls without its embedder." for site in prometheus.sites]
    with contextlib.suppress(AssertionError):
        eventually("the alerts settle", lambda: raised() == expected, seconds=10)
    assert raised() == expected
    rules = prometheus.ask("rules")["data"]["groups"][0]["rules"]
    assert [rule["health"] for rule in rules] == ["ok"] * len(RULES)


def filled_in(query, job="oslo-ai-memory"):
    """As Grafana sends it, with all namespaces chosen."""
    return query.replace("$namespace", ".*").replace("$job", job).replace("$__rate_interval", "5m")


def test_each_panel_names_only_what_is_scraped_and_has_data(prometheus):
    for panel in DASHBOARD["panels"]:
        assert panel["datasource"]["uid"] == "${datasource}"
        for target in panel["targets"]:
            query = filled_in(target["expr"])
            assert prometheus.faults(query) == [], query
            samples = prometheus.query(query)
            assert samples, query
            assert (
                set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= samples[0]["metric"].keys()
            )


def test_the_dashboard_offers_sites_with_and_without_a_namespace(prometheus):
    offered = {}
    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled_in(variable["query"])).groups()
        offered[variable["name"]] = prometheus.ask(f"label/{label}/values", **{"match[]": selector})["data"]
    assert offered == {"namespace": ["memory"], "job": ["oslo-ai-memory", "paris-ai-memory"]}
    assert prometheus.query(filled_in(DASHBOARD["panels"][0]["targets"][0]["expr"], "paris-ai-memory"))


@pytest.mark.parametrize(
    ("query", "fault"),
    [
        ("sum(ai_memory_ready", "parse error"),
        ("ai_memory_ready or rate(ai_memory_request_total[5m])", "no metric ai_memory_request_total"),
        ("sum by (job) (ai_memory_redy)", "no metric ai_memory_redy"),
        ('ai_memory_ready{peer="paris"}', "no label peer on ai_memory_ready"),
        ('ai_memory_db_connections{state=~"idle|busy"}', "no state=busy"),
        ("max by (job, tenant) (ai_memory_ready)", "no label tenant to group by"),
    ],
)
def test_a_wrong_query_is_found(prometheus, query, fault):
    assert fault in prometheus.faults(query)[0]
