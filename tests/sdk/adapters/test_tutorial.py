"""Runs docs/start/application.md as a newcomer would: a new daemon with no key, and no set-up."""

import re
import sys

from support import BINARY, ROOT, clean_env, eventually, fetch, free_port, need, run, running


def test_an_agent_remembers_each_of_two_customers_in_ten_lines(model, tmp_path):
    page = (ROOT / "docs/start/application.md").read_text()
    agent, remembering, erasing = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert "memory" not in agent and len(list(filter(None, remembering.splitlines()))) <= 10

    port = free_port()
    url = f"http://127.0.0.1:{port}"
    variables = clean_env(tmp_path, AI_MEMORY_URL=url, OPENAI_BASE_URL=model.url, OPENAI_API_KEY="unused")
    with running([need(BINARY), "serve", "--port", port], tmp_path / "log", env=clean_env(tmp_path)):
        eventually("the daemon is healthy", lambda: fetch(f"{url}/api/v1/health").status == 200)
        model.script = ["Noted.", "Noted.", "First answer.", "Second answer."]
        printed = run(sys.executable, "-c", agent + remembering + erasing, env=variables)
        users = fetch(f"{url}/api/v1/users").json()["users"]

    for_ana, for_bo = (request["messages"][0]["content"] for request in model.requests[2:])
    assert "Lisbon" in for_ana and "Oslo" not in for_ana
    assert "Oslo" in for_bo and "Lisbon" not in for_bo
    assert printed.startswith("First answer.\nSecond answer.\n") and "I live in Lisbon." in printed
    assert [user["user_id"] for user in users] == ["bo@example.com"]
