export default function (pi) {
  let briefing = "";
  const send = (event, context, more) => tell(event, context.sessionManager.getSessionId(), context.cwd, more);

  pi.on("session_start", async ({ reason }, context) => {
    if (reason !== "reload") briefing = send("SessionStart", context);
  });
  pi.on("before_agent_start", async ({ prompt }, context) => {
    const reminder = prompt ? send("UserPromptSubmit", context, { prompt }) : "";
    const content = [briefing, reminder].filter(Boolean).join("\n");
    briefing = "";
    return content ? { message: { customType: "ai-memory", content, display: false } } : undefined;
  });
  pi.on("tool_result", async ({ toolCallId, toolName, input, content, isError }, context) => {
    const response = { output: textOf(content), isError };
    send("PostToolUse", context, { tool_use_id: toolCallId, tool_name: toolName, tool_input: input, tool_response: response });
  });
  pi.on("agent_end", async ({ messages }, context) => {
    const reply = messages?.findLast((message) => message.role === "assistant");
    send("Stop", context, { last_assistant_message: textOf(reply?.content) });
  });
  pi.on("session_compact", async ({ compactionEntry }, context) => {
    send("PostCompact", context, { compact_summary: compactionEntry?.summary });
  });
  pi.on("session_shutdown", async ({ reason }, context) => {
    if (reason !== "reload") send("SessionEnd", context);
  });
}
