"""A home folder and a git checkout, in which the makers' own CLIs talk to the mock model."""

import contextlib
import json
import os
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from mock_model import Plan
from support import BINARY, ROOT, clean_env, need, run

PROGRAMS = Path(os.environ.get("AI_MEMORY_TEST_AGENTS", ROOT / "target/agents/node_modules/.bin")).resolve()

# By our name for each agent: its program, and the arguments before the prompt of an unattended session.
AGENTS = {
    "claude-code": ("claude", "--permission-mode acceptEdits --allowedTools Bash,mcp__ai-memory -p"),
    # Codex skips a hook until a person has trusted it at its prompt.
    "codex": ("codex", "exec --dangerously-bypass-hook-trust"),
    "gemini-cli": ("gemini", "--model gemini-2.5-flash --yolo -p"),
    "opencode": ("opencode", "run"),
}

SWITCHES = {
    "DO_NOT_TRACK": 1,
    "NO_COLOR": 1,
    "DISABLE_AUTOUPDATER": 1,
    "DISABLE_TELEMETRY": 1,
    "DISABLE_ERROR_REPORTING": 1,
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1,
    "OPENCODE_DISABLE_AUTOUPDATE": 1,
    "OPENCODE_DISABLE_MODELS_FETCH": 1,
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": 1,
    "OPENCODE_DISABLE_LSP_DOWNLOAD": 1,
    # With any plugin, OpenCode waits for an `npm install` as it starts. This fails that at once.
    "npm_config_offline": "true",
}

# These sessions are scripted, but stand for a person's. A debug build needs more time than the hook allows.
CONFIG = 'tier = "keyword"\n[capture]\nattend_scripts = true\nremind_timeout_ms = 4000\n'


def settings(url, project):
    """The files that a user of the mock has before our install, by their paths in the home folder."""
    return {
        # Codex starts an MCP server without AI_MEMORY_TIER.
        ".config/ai-memory/config.toml": CONFIG,
        ".claude.json": {"projects": {project: {"hasTrustDialogAccepted": True}}},
        ".claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": url}},
        ".codex/config.toml": f"""\
model = "gpt-5.5"
model_provider = "mock"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
""",
        ".gemini/trustedFolders.json": {project: "TRUST_FOLDER"},
        ".gemini/settings.json": {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        },
        ".config/opencode/opencode.json": {
            "model": "mock/mock",
            "share": "disabled",
            "provider": {
                "mock": {
                    "npm": "@ai-sdk/openai-compatible",
                    "models": {"mock": {}},
                    "options": {"baseURL": f"{url}/v1", "apiKey": "mock"},
                }
            },
        },
    }


@dataclass
class Session:
    command: str
    file: str
    # The first request, in which the model has only what the session started with.
    opening: str
    # The last request, which has all that the session was told.
    closing: str


class Workstation:
    def __init__(self, folder, model):
        self.model, self.home, self.project = model, folder / "home", folder / "project"
        self.data = self.home / ".local/share/ai-memory"
        self.env = clean_env(
            self.home,
            PATH=f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}",
            TMPDIR=folder / "tmp",
            LANG="C.UTF-8",
            ANTHROPIC_API_KEY="mock",
            GEMINI_API_KEY="mock",
            GOOGLE_GEMINI_BASE_URL=model.url,
            **SWITCHES,
        )
        for name, content in settings(model.url, str(self.project)).items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(content if isinstance(content, str) else json.dumps(content))
        (folder / "tmp").mkdir()
        self.enter("project")

    def enter(self, name):
        """Goes to the repository of that name, which is made if need be."""
        self.project = self.project.with_name(name)
        self.project.mkdir(exist_ok=True)
        self.run("git", "init", "--quiet")

    def run(self, *command):
        return run(*command, cwd=self.project, env=self.env, stdin=subprocess.DEVNULL)

    def memory(self, *arguments):
        return json.loads(self.run(need(BINARY), "--json", *arguments))

    def sessions(self):
        """All that were captured, oldest first."""
        self.memory("spool", "--flush")
        return sorted(self.memory("sessions", "list")["sessions"], key=lambda it: it["started_at"])

    def configure(self, toml):
        (self.home / ".config/ai-memory/config.toml").write_text(toml)

    def install(self, agent, *flags):
        self.run(need(BINARY), "install", agent, "--apply", *flags)

    def mcp_list(self, agent):
        # Gemini CLI writes the list to stderr.
        return self.run("sh", "-c", '"$0" mcp list 2>&1', need(PROGRAMS / AGENTS[agent][0]))

    def session(self, agent, topic, prompt, through=None, fact=None):
        """Has the agent run a command that fails and write a file, both named after `topic`.

        `through` is the command of ours that starts it, if one does. With `fact`, it only stores that.
        """
        program, arguments = need(PROGRAMS / AGENTS[agent][0]), AGENTS[agent][1].split()
        command, file = f"ls no-such-{topic}", f"{topic}.txt"
        self.model.prepare(Plan(command, self.project / file, fact))
        self.run(*([need(BINARY), through, agent] if through else [program]), *arguments, prompt)
        return Session(command, file, self.model.requests[0], self.model.requests[-1])

    def end_processes(self):
        """Hooks deliver from process groups of their own, so what we started is known by its HOME."""
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if b"HOME=" + bytes(self.home) in (process / "environ").read_bytes().split(b"\0"):
                    os.kill(int(process.name), signal.SIGKILL)
