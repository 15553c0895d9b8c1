// Written by `ai-memory install`, which overwrites any change.
import { spawnSync } from "node:child_process";

const [program, ...flags] = [/* command */];

// Hands the hook one event, and returns what it has for the model. A throw would stop the agent's tool.
function tell(event, sessionId, cwd, more = {}) {
  try {
    const input = JSON.stringify({ hook_event_name: event, session_id: sessionId, cwd, ...more });
    const { stdout } = spawnSync(program, flags, { input, encoding: "utf8", timeout: 5000, windowsHide: true });
    return stdout ? JSON.parse(stdout).hookSpecificOutput.additionalContext : "";
  } catch {
    return "";
  }
}

function textOf(parts) {
  const said = Array.isArray(parts) ? parts.filter((part) => part.type === "text" && !part.synthetic) : [];
  return said.map((part) => part.text).join("\n");
}
