"""Claude Code, Codex, Gemini CLI and OpenCode, as their makers ship them, with what `install` sets up."""

import re

import pytest
from mock_model import REPLY
from workstation import AGENTS

# Made up, and in two parts so that no scanner takes it for a leak.
KEY = "AKIA" + "Q7ZP4XW2M6RT3KLB"
REDACTED = "[REDACTED:aws_access_key]"


@pytest.mark.parametrize("agent", AGENTS)
def test_the_agent_lists_our_server_until_it_is_uninstalled(station, agent):
    station.install(agent)
    # Codex lists its settings, and does not connect.
    state = "enabled" if agent == "codex" else "connected"
    assert re.search(rf"ai-memory.*(?<!dis){state}", station.mcp_list(agent), re.IGNORECASE)

    station.install(agent, "--uninstall")
    assert "ai-memory" not in station.mcp_list(agent)


def test_each_agent_starts_with_the_handoff_of_the_last(station):
    for agent in AGENTS:
        station.install(agent)
    relay = {
        "parser": "claude-code",
        "cache": "codex",
        "router": "gemini-cli",
        "logger": "opencode",
        "mailer": "claude-code",
    }
    handoff = []
    for topic, agent in relay.items():
        session = station.session(agent, topic, f"Mend the {topic} with {KEY} today")
        for line in handoff:
            assert re.search(line, session.opening), f"{agent} was not told: {line}"
        # Agents list the folder's files themselves, so a bare name would prove nothing.
        handoff = [
            f"Handoff from {agent}",
            re.escape(f"Mend the {topic} with {REDACTED} today"),
            rf"Failed:\\n- \w+: {session.command}",
            f"Files changed: {session.file}",
        ]

    captured = []
    for session in station.sessions():
        shown = station.memory("sessions", "show", session["session_id"])
        # `opencode run` puts quotes around a prompt.
        prompts = [it["text"] for it in shown["observations"] if it["kind"] == "user-prompt"]
        captured.append((session["agent"], prompts))
    assert captured == [(agent, [f"Mend the {it} with {REDACTED} today"]) for it, agent in relay.items()]

    # Nothing may move or remove a file while it is searched.
    station.end_processes()
    stored = {file: file.read_bytes() for file in station.data.rglob("*") if file.is_file()}
    assert any(REDACTED.encode() in content for content in stored.values())
    assert [file for file, content in stored.items() if KEY.encode() in content] == []


@pytest.mark.parametrize(("writer", "reader"), [("claude-code", "codex"), ("codex", "claude-code")])
def test_a_fact_stored_over_mcp_lasts_and_briefs_only_its_repository(station, writer, reader):
    station.install(writer)
    station.install(reader)
    # No prompt has these words, so a handoff cannot carry them.
    fact = "Releases leave on Thursdays"
    station.session(writer, "parser", "Note that down", fact=fact)

    # The session's own page may have been delivered too.
    [stored] = [it for it in station.memory("list")["memories"] if it["title"] == fact]
    assert (stored["content"], stored["namespace"], stored["tier"]) == (fact, "project", "long")
    assert stored.get("expires_at") is None
    for agent in (reader, writer):
        station.enter("project")
        assert fact in station.session(agent, f"{agent}-here", "Mend it").opening
        station.enter("elsewhere")
        assert fact not in station.session(agent, f"{agent}-there", "Mend it").opening


def test_a_workstream_passes_its_ledger_on_and_resumes_a_session(station):
    station.install("claude-code")
    station.install("codex")

    station.session("claude-code", "parser", "Mend the parser", through="run")
    [first] = station.sessions()

    codex = station.session("codex", "cache", "Mend the cache", through="run")
    # A handoff has no reply of the model's; only a ledger does.
    assert "Mend the parser" in codex.opening
    assert REPLY in codex.opening

    again = station.session("claude-code", "router", "Mend the router", through="run")
    assert "Mend the cache" in again.opening
    # The call comes from the conversation that Claude Code has kept.
    assert '{"command": "ls no-such-parser"}' in again.opening
    ids = [it["session_id"] for it in station.sessions() if it["agent"] == "claude-code"]
    assert ids == [first["session_id"]]


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_wrap_briefs_an_agent_that_has_no_hooks(station, agent):
    station.memory("store", "--title", "Releases leave on Thursdays", "--content", "Never on a Friday.")
    assert (
        "Releases leave on Thursdays" in station.session(agent, "parser", "Mend it", through="wrap").opening
    )
