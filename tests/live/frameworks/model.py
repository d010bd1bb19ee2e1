"""A loopback model whose replies are scripted. No real model is called."""

import json
import queue
import select
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]

USAGE = {"input_tokens": 100, "output_tokens": 20}  # What every reply reports, in its protocol's words.


@dataclass
class Step:
    """The reply to the first request that has the words `when`, once the steps in `after` have been asked for."""

    id: str
    agent: str  # Who makes the call. A leading ? says that the traffic does not state the name.
    when: str
    text: str = ""
    call: tuple[str, Json] | None = None
    after: str = ""  # The steps whose output the call receives, with spaces between.


def chat(step: Step, request: Json) -> Json:
    message: Json = {"role": "assistant", "content": step.text or None}
    if step.call:
        function = {"name": step.call[0], "arguments": json.dumps(step.call[1])}
        message["tool_calls"] = [{"id": f"call_{step.id}", "type": "function", "function": function}]
    return {
        "id": f"chatcmpl-{step.id}",
        "object": "chat.completion",
        "created": 1790000000,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if step.call else "stop"}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
    }


def responses(step: Step, request: Json) -> Json:
    items: list[Json] = []
    if step.text:
        content = [{"type": "output_text", "text": step.text, "annotations": [], "logprobs": []}]
        items.append({"id": f"msg_{step.id}", "type": "message", "role": "assistant", "content": content})
    if step.call:
        call = {"call_id": f"call_{step.id}", "name": step.call[0], "arguments": json.dumps(step.call[1])}
        items.append({"id": f"fc_{step.id}", "type": "function_call", **call})
    return {
        "id": f"resp_{step.id}",
        "object": "response",
        "created_at": 1790000000,
        "status": "completed",
        "model": request["model"],
        "output": [{**item, "status": "completed"} for item in items],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        # An instrumentor may read these two from the reply, where the real API repeats them.
        "instructions": request.get("instructions"),
        "tools": request.get("tools", []),
        "usage": {
            **USAGE,
            "total_tokens": 120,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


def messages(step: Step, request: Json) -> Json:
    blocks: list[Json] = [{"type": "text", "text": step.text}] if step.text else []
    if step.call:
        blocks.append({"type": "tool_use", "id": f"toolu_{step.id}", "name": step.call[0], "input": step.call[1]})
    return {
        "id": f"msg_{step.id}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": blocks,
        "stop_reason": "tool_use" if step.call else "end_turn",
        "stop_sequence": None,
        "usage": USAGE,
    }


def gemini(step: Step, streamed: bool) -> Json | list[Json]:
    size = 20 if streamed else len(step.text) + 1
    parts: list[Json] = [{"text": step.text[at : at + size]} for at in range(0, len(step.text), size)]
    if step.call:
        parts.append({"functionCall": {"name": step.call[0], "args": step.call[1]}})
    chunks: list[Json] = [
        {"candidates": [{"index": 0, "content": {"role": "model", "parts": some}}], "modelVersion": "gemini-2.5-flash"}
        for some in ([[part] for part in parts] if streamed else [parts])
    ]
    chunks[-1]["candidates"][0]["finishReason"] = "STOP"
    chunks[-1]["usageMetadata"] = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}
    return chunks if streamed else chunks[0]


@dataclass
class Request:
    step: str | None  # None if the script has no reply to it.
    route: str
    body: str


class Model(ThreadingHTTPServer):
    """Serves `steps` inside a `with` block, and logs each request. A `silent` one never answers."""

    def __init__(self, steps: list[Step], silent: bool = False) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps = steps
        self.silent = silent
        self.requests: list[Request] = []
        self.hung_up_after: queue.Queue[float] = queue.Queue()  # Seconds, for each call to a silent one.
        self.lock = threading.Lock()

    def __enter__(self) -> "Model":
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def take(self, route: str, request: Json) -> Step | None:
        said = json.dumps({key: value for key, value in request.items() if key != "tools"})
        with self.lock:
            used = {earlier.step for earlier in self.requests}
            ready = (step for step in self.steps if step.id not in used and used.issuperset(step.after.split()))
            step = next((step for step in ready if step.when in said), None)
            self.requests.append(Request(step.id if step else None, route, said))
        return step


class Handler(BaseHTTPRequestHandler):
    server: Model

    def log_message(self, *_: object) -> None:
        pass

    def send(self, status: int, body: Json | list[Json]) -> None:
        streamed = isinstance(body, list)
        data = "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in body) if streamed else json.dumps(body)
        self.send_response(status)
        self.send_header("content-type", "text/event-stream" if streamed else "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data.encode())

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        route = self.path.split("?")[0]
        if self.server.silent:
            began = time.monotonic()
            select.select([self.connection], [], [])
            self.server.hung_up_after.put(time.monotonic() - began)
        elif not (step := self.server.take(route, request)):
            self.send(400, {"error": {"message": "the script has no step for this request"}})
        elif route.endswith("enerateContent"):
            self.send(200, gemini(step, route.endswith(":streamGenerateContent")))
        else:
            write = {"/v1/chat/completions": chat, "/v1/responses": responses, "/v1/messages": messages}[route]
            self.send(200, write(step, request))
