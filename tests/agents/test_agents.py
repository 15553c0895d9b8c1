"""Claude Code, Codex, Gemini CLI and OpenCode, as their makers ship them, with what `install` sets up."""

import json
import re

import pytest
from mock_model import REPLY, Plan
from workstation import AGENTS, CONFIG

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
    assert "The workstream since" in codex.opening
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


@pytest.mark.parametrize(
    ("teacher", "learner"),
    [
        ("claude-code", "codex"),
        ("codex", "gemini-cli"),
        ("gemini-cli", "opencode"),
        ("opencode", "claude-code"),
    ],
)
def test_a_correction_in_one_agent_is_told_to_another_at_a_prompt_about_it(station, teacher, learner):
    station.install(teacher)
    station.install(learner)
    station.session(teacher, "picker", "No, we use pnpm here, not npm.")
    [note] = station.memory("status")["learnt"] if station.sessions() else []
    assert note["content"] == "We use pnpm here, not npm."
    # The briefing would tell it first, so here it has no room for memories.
    station.configure(CONFIG + "budget_tokens = 300\n")
    for number in range(12):
        rule = station.memory(
            "notes", "add", "--type", "convention", "-c", f"Module {number} has its own queue"
        )
        station.memory("notes", "confirm", rule["id"])
    station.memory("store", "Only the release script may write to lodash.txt")
    station.memory("store", "`ls no-such-lodash` fails until the vendor folder is unpacked")

    reminder = r"This may bear on the request:\\n- We use pnpm here, not npm"
    assert not re.search(reminder, station.session(learner, "logo", "Rename the logo").closing)
    session = station.session(learner, "lodash", "Use npm or pnpm for that?")
    assert re.search(reminder, session.opening)
    assert re.search(r"This may bear on the failure:[^<]*vendor folder", session.closing)
    assert "release script" in session.closing


@pytest.mark.parametrize("agent", ["claude-code", "codex", "opencode"])
def test_a_scripted_run_leaves_the_handoff_for_its_user(station, agent):
    station.configure(CONFIG.replace("attend_scripts = true", ""))
    station.install(agent)
    waiting = station.memory("handoffs", "begin", "Refunds are half done")
    assert "Refunds are half done" not in station.session(agent, "parser", "Mend the parser").closing
    assert len(station.sessions()) == 1
    handoffs = station.memory("handoffs", "list")["handoffs"]
    assert [(it["id"], it["state"]) for it in handoffs] == [(waiting["id"], "open")]


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini-cli"])
def test_an_agent_serves_as_the_llm_without_tools_and_is_not_captured(station, model, agent):
    station.install(agent)
    named = 'model = "gemini-2.5-flash"' if agent == "gemini-cli" else ""
    station.configure(f'{CONFIG}[llm]\nbackend = "{agent}"\ntimeout_secs = 120\n{named}')
    model.prepare(Plan("", station.project, None, reply=json.dumps({"terms": ["reimbursement"]})))
    assert station.memory("expand", "refunds @/etc/hostname")["expanded_terms"] == ["reimbursement"]

    [request] = model.bodies
    assert "refunds" in json.dumps(request)
    declared = [
        it["name"] for tool in request.get("tools", []) for it in tool.get("functionDeclarations", [tool])
    ]
    assert declared == (["list_directory"] if agent == "gemini-cli" else [])
    assert station.sessions() == []
    assert station.memory("chats", "--turns") == []
