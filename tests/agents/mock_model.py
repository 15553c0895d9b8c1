"""A scripted model on loopback, for the Anthropic, OpenAI Responses, OpenAI Chat and Gemini APIs.

In every conversation it runs a command, writes a file, and then says REPLY. Over the first two APIs, it can
store a fact over MCP instead. The step is the number of tool results in the request, so a resumed conversation
gets only the reply.
"""

import json
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from uuid import uuid4

REPLY = "That is all from the mock."


@dataclass
class Plan:
    command: str
    file: Path
    fact: str | None
    # With another reply than the usual one, no tool is called.
    reply: str = REPLY


def new_id(prefix):
    return f"{prefix}_{uuid4().hex[:8]}"


def next_call(body, plan, script, done):
    """A tool's name and its input, or two Nones. A request for a title offers no tools."""
    return script[done] if body.get("tools") and plan.reply == REPLY and done < len(script) else (None, None)


def anthropic(body, plan):
    script = [
        ("Bash", {"command": plan.command}),
        ("Write", {"file_path": str(plan.file), "content": "one\n"}),
    ]
    if plan.fact:
        script = [("mcp__ai-memory__memory_store", {"content": plan.fact})]
    blocks = [block for it in body["messages"] if isinstance(it["content"], list) for block in it["content"]]
    tool, arguments = next_call(body, plan, script, sum(block["type"] == "tool_result" for block in blocks))
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": plan.reply}
    if tool:
        block = {"type": "tool_use", "id": new_id("toolu"), "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "content": []}
    return [
        {"type": "message_start", "message": message | {"model": body["model"], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if tool else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def responses(body, plan):
    patch = f"*** Begin Patch\n*** Add File: {plan.file.name}\n+one\n*** End Patch\n"
    script = [
        ("exec_command", {"type": "function_call", "arguments": json.dumps({"cmd": plan.command})}),
        ("apply_patch", {"type": "custom_tool_call", "input": patch}),
    ]
    if plan.fact:
        call = {"type": "function_call", "namespace": "mcp__ai_memory"}
        script = [("memory_store", call | {"arguments": json.dumps({"content": plan.fact})})]
    done = sum(item.get("type", "").endswith("call_output") for item in body["input"])
    tool, call = next_call(body, plan, script, done)
    content = [{"type": "output_text", "text": plan.reply}]
    item = {"type": "message", "role": "assistant", "id": new_id("msg"), "content": content}
    if tool:
        item = call | {"call_id": new_id("call"), "name": tool}
    response = {"id": new_id("resp")}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def chat(body, plan):
    script = [
        ("bash", {"command": plan.command, "description": "Check"}),
        ("write", {"filePath": str(plan.file), "content": "one\n"}),
    ]
    tool, arguments = next_call(body, plan, script, sum(it["role"] == "tool" for it in body["messages"]))
    delta = {"content": plan.reply}
    if tool:
        function = {"name": tool, "arguments": json.dumps(arguments)}
        delta = {"tool_calls": [{"index": 0, "id": new_id("call"), "type": "function", "function": function}]}
    return [
        {"choices": [{"index": 0, "delta": delta | {"role": "assistant"}}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if tool else "stop"}]},
    ]


def gemini(body, plan):
    script = [
        ("run_shell_command", {"command": plan.command}),
        ("write_file", {"file_path": str(plan.file), "content": "one\n"}),
    ]
    done = sum("functionResponse" in part for it in body["contents"] for part in it["parts"])
    tool, arguments = next_call(body, plan, script, done)
    part = {"functionCall": {"name": tool, "args": arguments}} if tool else {"text": plan.reply}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


APIS = {
    "/messages": anthropic,
    "/responses": responses,
    "/chat/completions": chat,
    ":streamGenerateContent": gemini,
}


class Handler(BaseHTTPRequestHandler):
    timeout = 30

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        api = next((api for ending, api in APIS.items() if path.endswith(ending)), None)
        if api is None:
            self.send_error(404)
            return
        self.server.bodies.append(body)
        if body.get("tools"):
            self.server.requests.append(json.dumps(body, ensure_ascii=False))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api(body, self.server.plan):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if api is chat:
            self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_):
        pass


class MockModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def prepare(self, plan):
        """Sets what the next conversation does. `requests` gathers its turns as JSON, and `bodies` all calls."""
        self.plan, self.requests, self.bodies = plan, [], []
