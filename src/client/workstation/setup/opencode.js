// `opencode run` puts quotes around an argument with spaces.
const QUOTED = /^"([^"]*)"$/;

export const AiMemory = async ({ directory }) => {
  const sessions = new Map();
  // A subagent's session counts as part of the one that started it.
  const parents = new Map();
  const rootOf = (id) => (parents.has(id) ? rootOf(parents.get(id)) : id);

  const scripted = process.argv[2] === "run";
  const send = (event, id, more) => tell(event, id, directory, { scripted, ...more });

  const toolEnded = (sessionID, callID, tool, args, outcome) =>
    send("PostToolUse", rootOf(sessionID), { tool_use_id: callID, tool_name: tool, tool_input: args, ...outcome });

  const end = (id) => {
    if (sessions.delete(id)) send("SessionEnd", id);
  };

  return {
    // A session that is resumed has no event of its own, so each starts at its first prompt.
    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (parents.has(sessionID)) return;
      if (!sessions.has(sessionID)) {
        // Whoever turns to another session has left the last.
        [...sessions].filter(([, session]) => session.isIdle).forEach(([id]) => end(id));
        sessions.set(sessionID, { briefing: send("SessionStart", sessionID) });
      }
      Object.assign(sessions.get(sessionID), { isIdle: false, reply: "" });
      const text = send("UserPromptSubmit", sessionID, { prompt: textOf(parts).replace(QUOTED, "$1") });
      if (text && parts.length) {
        parts.push({ id: `${parts.at(-1).id}m`, sessionID, messageID: message.id, type: "text", text, synthetic: true });
      }
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const briefing = sessions.get(sessionID)?.briefing;
      if (briefing) system.push(briefing);
    },
    "experimental.text.complete": async ({ sessionID }, { text }) => {
      if (sessions.has(sessionID)) sessions.get(sessionID).reply = text;
    },
    "tool.execute.after": async ({ sessionID, callID, tool, args }, result) => {
      const response = { output: result?.output, exit_code: result?.metadata?.exit };
      const reminder = toolEnded(sessionID, callID, tool, args, { tool_response: response });
      if (reminder && typeof result?.output === "string") result.output += `\n\n${reminder}`;
    },
    event: async ({ event: { type, properties } }) => {
      const { info, part, sessionID } = properties ?? {};
      if (type === "session.created" && info?.parentID) parents.set(info.id, info.parentID);
      if (type === "session.deleted") end(info?.id);
      if (type === "message.part.updated" && part?.type === "tool" && part.state?.status === "error") {
        toolEnded(part.sessionID, part.callID, part.tool, part.state.input, { error: part.state.error });
      }
      if (!sessions.has(sessionID)) return;
      if (type === "session.compacted") send("PostCompact", sessionID);
      if (type === "session.idle") {
        sessions.get(sessionID).isIdle = true;
        send("Stop", sessionID, { last_assistant_message: sessions.get(sessionID).reply });
      }
    },
    dispose: async () => [...sessions.keys()].forEach(end),
  };
};
