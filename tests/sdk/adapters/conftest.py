import os
import re
import sys

import pytest
from ai_memory_client import Client
from scripted import scripted_model
from support import ROOT, run

# The frameworks read these as they are imported.
NO_TELEMETRY = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TESTING": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
}
os.environ |= NO_TELEMETRY


@pytest.fixture(scope="session")
def new_store():
    """An adapter only calls the client, whose own tests cover Postgres."""
    return dict


@pytest.fixture
def model(monkeypatch):
    """Every OpenAI client gets this one, even one that a framework makes by itself."""
    with scripted_model() as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        yield model


@pytest.fixture
def credential(site, name):
    """Of a new tenant, so that every test can have a user named Ana."""
    site.ask("/tenants", {"name": name})
    return site.ask("/keys", {"principal": "shop", "tenant": name}).json()["key"]


@pytest.fixture
def client(site, credential):
    with Client(site.url, credential, ca_cert=site.tls.authority) as client:
        yield client


@pytest.fixture
def remembered(client):
    return lambda user_id: {row["memory"] for row in client.get_all(user_id=user_id)["results"]}


@pytest.fixture
def run_example(site, credential, model, tmp_path):
    """Runs the Python under a heading of the frameworks' guide, and returns what it printed."""

    def run_example(heading):
        section = (
            (ROOT / "docs/guides/frameworks.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
        )
        [example] = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
        variables = site.variables(tmp_path, credential) | NO_TELEMETRY
        variables |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "unused"}
        return run(sys.executable, "-c", example, env=variables, cwd=tmp_path, timeout=300)

    return run_example
