"""A model on loopback that speaks OpenAI's chat completions, and says what a test tells it to."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Model:
    def __init__(self, url):
        self.url, self.requests = url, []
        self.script = []
        """The next replies: a text, or a tool's name and its arguments. After them it says "Noted."."""

    def heard(self, *roles):
        """The text of the last request's messages, or of those with these roles."""
        messages = self.requests[-1]["messages"]
        return "\n".join(str(one.get("content")) for one in messages if not roles or one["role"] in roles)

    def arguments_of(self, tool):
        [offered] = [one["function"] for one in self.requests[-1]["tools"] if one["function"]["name"] == tool]
        return list(offered["parameters"]["properties"])

    def reply_to(self, request):
        self.requests.append(request)
        step = self.script.pop(0) if self.script else "Noted."
        if isinstance(step, str):
            return {"role": "assistant", "content": step}, "stop"
        function = {"name": step[0], "arguments": json.dumps(step[1])}
        call = {"index": 0, "id": f"call_{len(self.requests)}", "type": "function", "function": function}
        return {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        message, reason = self.server.model.reply_to(request)
        streams = request.get("stream")
        answer = {
            "id": f"reply_{len(self.server.model.requests)}",
            "object": "chat.completion.chunk" if streams else "chat.completion",
            "created": 1,
            "model": request["model"],
            "choices": [{"index": 0, "delta" if streams else "message": message, "finish_reason": reason}],
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        }
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if streams else "application/json")
        self.end_headers()
        text = json.dumps(answer)
        self.wfile.write((f"data: {text}\n\ndata: [DONE]\n\n" if streams else text).encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def scripted_model():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.model = Model(f"http://127.0.0.1:{server.server_port}/v1")
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server.model
        finally:
            server.shutdown()
