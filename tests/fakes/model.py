"""A scripted Messages API on loopback.

    with FakeModel([answer("def test_x(): ...")]) as model:
        run(..., env=model.env)
        model.prompts

Each request takes the next step of the script: a text, a `Step`, or a function from the prompt
to either. Past the end, the model has nothing to add. `FakeModel(always=step)` repeats one step.
With `workspace`, the key spans several workspaces, and each request must name that one.

The regression pass asks at the same time, so it has a script of its own, `probing`. Its requests
are in `probing_prompts` alone, and past its end the model finds nothing and bills nothing.
"""

import json
import select
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.repos import source

KEY = "dummy-model-key"


def answer(tests="", *, target=None, plan=None, cases=""):
    """A reply in the form that the prompt asks for. With no target, it is about the first."""
    parts = [f"<plan>\n{json.dumps(plan or {})}\n</plan>"]
    if tests:
        about = f' for="{target}"' if target else ""
        parts.append(f"<tests{about}>\n{source(tests)}\n</tests>")
    return "\n".join([*parts, source(cases)])


@dataclass
class Step:
    text: str = ""
    blocks: list = field(default_factory=list)  # before the text: thinking, or tool calls
    stop_reason: str | None = "end_turn"  # None for a stream that just ends
    status: int = 200
    stream_error: str = ""  # the type of an error event, sent after the text
    headers: dict = field(default_factory=dict)
    usage: dict = field(default_factory=dict)
    wait_for: threading.Event | None = None
    category: str | None = None  # of a refusal


NOTHING_FOUND = Step("<findings>[]</findings>", usage={"input_tokens": 0, "output_tokens": 0})


def tool_call(name, **arguments):
    call = {"type": "tool_use", "id": f"toolu_{name}", "name": name, "input": arguments}
    return Step(blocks=[call], stop_reason="tool_use")


def failure(status, message="It went wrong"):
    return Step(message, status=status, headers={"retry-after": "0"})


class FakeModel:
    def __init__(self, script=(), *, always=None, workspace=None, handler=None, probing=()):
        self.workspace = workspace
        self.script = list(script)
        self.always = answer() if always is None else always
        self.requests = []
        self.probing, self.probing_prompts = list(probing), []
        self.hang_ups = threading.Semaphore(0)  # one for each client that left while it waited
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler or MessagesHandler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def prompts(self):
        return [_prompt_of(request) for request in self.requests]

    def next_step(self, request):
        with self._lock:
            if "You look for regressions" in json.dumps(request.get("system", "")):
                self.probing_prompts.append(_prompt_of(request))
                step = self.probing.pop(0) if self.probing else NOTHING_FOUND
            else:
                self.requests.append(request)
                step = self.script.pop(0) if self.script else self.always
        if callable(step):
            step = step(_prompt_of(request))
        return Step(step) if isinstance(step, str) else step


def _prompt_of(request):
    contents = [request.get("system", ""), *(turn["content"] for turn in request["messages"])]
    return "\n".join(
        content
        if isinstance(content, str)
        else "\n".join(block.get("text") or json.dumps(block) for block in content)
        for content in contents
    )


class MessagesHandler(BaseHTTPRequestHandler):
    stream_type = "text/event-stream"

    def log_message(self, *_):
        pass

    def do_GET(self):
        if self._authorised():
            name = self.path.partition("?")[0].rpartition("/")[2]
            self._send_json(200, {"type": "model", "id": name, "display_name": name})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.partition("?")[0] != "/v1/messages":
            return self._send_json(404, _error("not_found_error", self.path))
        return self._answer(request) if self._authorised() else None

    def _answer(self, request):
        if fault := _fault_in(request):
            return self._send_error(400, fault)
        step = self.server.model.next_step(request)
        if step.wait_for and not self._waited_for(step.wait_for):
            return self.server.model.hang_ups.release()
        try:
            if step.status != 200:
                return self._send_error(step.status, step.text, step.headers)
            self._send_head(200, self.stream_type, step.headers)
            for kind, data in _events(request, step):
                self.wfile.write(self._encoded({**data, "type": kind}))
        except ConnectionError:
            return None  # the client gave up waiting

    def _encoded(self, event):
        return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()

    def _send_error(self, status, message, headers=None):
        kind = {400: "invalid_request_error", 401: "authentication_error"}.get(status, "api_error")
        self._send_json(status, _error(kind, message), headers)

    def _waited_for(self, event):
        """False if the client hangs up first."""
        until = time.monotonic() + 120
        while not event.wait(0.02) and time.monotonic() < until:
            if select.select([self.connection], [], [], 0)[0]:
                return False
        return True

    def _authorised(self):
        given = self.headers.get("x-api-key") or self.headers.get("Authorization", "")
        workspace = self.server.model.workspace
        if given.removeprefix("Bearer ") != KEY:
            self._send_error(401, "invalid key")
        elif workspace and self.headers.get("anthropic-workspace-id") != workspace:
            self._send_error(400, "anthropic-workspace-id is required with this key")
        else:
            return True
        return False

    def _send_head(self, status, content_type, headers):
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_json(self, status, body, headers=None):
        self._send_head(status, "application/json", headers or {})
        self.wfile.write(json.dumps(body).encode())


def _fault_in(request):
    if not request["messages"]:
        return "messages: at least one message is required"
    contents = [turn["content"] for turn in request["messages"]]
    blocks = [block for each in contents if isinstance(each, list) for block in each]
    if any(block["type"] == "text" and not block["text"].strip() for block in blocks):
        return "messages: text content blocks must be non-empty"
    if "haiku-4-5" in request["model"] and "effort" in request.get("output_config", {}):
        return "This model does not support the effort parameter"
    return ""


def _error(kind, message):
    return {"type": "error", "error": {"type": kind, "message": message}}


def _events(request, step):
    usage = {
        "input_tokens": len(_prompt_of(request)) // 4,
        "output_tokens": len(step.text) // 4,
        **step.usage,
    }
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": request["model"]}
    opening = {"content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 0}}
    yield "message_start", {"message": message | opening}
    text = [{"type": "text", "text": step.text}] if step.text else []
    for index, block in enumerate([*step.blocks, *text]):
        empty, delta = block, None
        if block["type"] == "tool_use":
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        elif block["type"] == "text":
            empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        elif block["type"] == "thinking":
            empty = {**block, "thinking": ""}
            delta = {"type": "thinking_delta", "thinking": block["thinking"]}
        yield "content_block_start", {"index": index, "content_block": empty}
        if delta:
            yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    if step.stream_error:
        yield "error", _error(step.stream_error, step.stream_error)
    elif step.stop_reason:
        ending = {"stop_reason": step.stop_reason, "stop_sequence": None}
        if step.stop_reason == "refusal":
            ending["stop_details"] = {"type": "refusal", "category": step.category}
        yield "message_delta", {"delta": ending, "usage": usage}
        yield "message_stop", {}
