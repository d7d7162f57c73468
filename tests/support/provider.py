"""A chat-completions server on loopback that follows a script and refuses what real providers refuse."""

import itertools
import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_ids = itertools.count(1)


@dataclass
class Say:
    """A well-formed reply. A plain string or a `call(...)` in a script is short for one."""

    text: str | None = None
    calls: list = field(default_factory=list)
    finish: str | None = None
    extra: dict = field(default_factory=dict)
    usage: dict | None = None
    delay: float = 0


@dataclass
class Raw:
    """An exact response. A body that is not a string is an iterable of strings, each sent as it comes."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG_UP = object()


def call(name, arguments=None, id=None):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    return {"id": f"call{next(_ids)}" if id is None else id, "function": {"name": name, "arguments": text}}


def refusal(status, message, code=None, headers=None):
    return Raw(json.dumps({"error": {"message": message, "code": code}}), status, headers or {})


def stream(*chunks, done=True):
    frames = [*map(json.dumps, chunks), *["[DONE]"] * done]
    return Raw("".join(f"data: {frame}\n\n" for frame in frames), headers={"content-type": "text/event-stream"})


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


class Request(dict):
    """A request's JSON body."""

    @property
    def text(self):
        return "\n".join(message.get("content") or "" for message in self["messages"])

    @property
    def results(self):
        return [message["content"] for message in self["messages"] if message["role"] == "tool"]

    @property
    def tokens(self):
        return len(json.dumps([self["messages"], self.get("tools", [])], ensure_ascii=False).encode()) // 4


def shape_fault(messages):
    """What a strict provider would say against this history, if anything."""
    roles = [message["role"] for message in messages]
    if "user" not in roles or "system" in roles[1:] or roles[-1] == "assistant":
        return f"bad order of roles: {roles}"
    owed = []
    for message in messages:
        if not isinstance(message.get("content"), str):
            return "content is not a string"
        if message["role"] == "tool":
            if not owed or owed.pop(0) != message["tool_call_id"]:
                return "a result without its call"
            continue
        if owed:
            return "a call without its result"
        calls = message.get("tool_calls", ())
        owed = [each["id"] for each in calls]
        if calls == [] or not (calls or message["content"]):
            return "an empty message"
        if not all(owed) or len(owed) != len(set(owed)):
            return "an empty or repeated call id"
        if not all(each["function"]["arguments"].lstrip().startswith("{") for each in calls):
            return "arguments that are not an object"
        for each in calls:
            json.loads(each["function"]["arguments"])
    return "a call without its result" if owed else None


class Provider(ThreadingHTTPServer):
    """`script` is a list of replies whose last one repeats, or one function from a Request to a reply.

    With a list, a request without tools that follows one with tools (a summary, a reflection, a wrap-up) gets `aside`.
    """

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, *script, window=None, aside="Notes so far."):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.window, self.aside = list(script), window, aside
        self.requests, self.headers, self.faults = [], [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def respond(self, request):
        self.requests.append(request)
        if fault := shape_fault(request["messages"]):
            self.faults.append(fault)
            return refusal(400, fault)
        if self.window and request.tokens > self.window:
            return refusal(400, f"This model's maximum context length is {self.window} tokens.")
        if not callable(self.script[0]) and "tools" not in request and "tools" in self.requests[0]:
            reply = self.aside
        else:
            reply = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, str):
            reply = Say(reply)
        elif isinstance(reply, dict | list):
            reply = Say(calls=[reply] if isinstance(reply, dict) else reply)
        return self.render(reply, request) if isinstance(reply, Say) else reply

    def render(self, say, request):
        return _render(say, request)


def _render(say, request):
    time.sleep(say.delay)
    finish = say.finish or ("tool_calls" if say.calls else "stop")
    usage = {"prompt_tokens": request.tokens, "completion_tokens": 7} if say.usage is None else say.usage
    if not request.get("stream"):
        message = {"role": "assistant", "content": say.text, **say.extra, "tool_calls": say.calls or None}
        return Raw(json.dumps({"choices": [{"message": message, "finish_reason": finish}], "usage": usage}))
    text = say.text or ""
    words = [delta(content=text[start : start + 5]) for start in range(0, len(text), 5)]
    calls = [delta(tool_calls=[{"index": index, **each}]) for index, each in enumerate(say.calls)]
    return stream(delta(**say.extra), *words, *calls, delta(finish), {"choices": [], "usage": usage})


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = Request(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        request.path = self.path
        self.server.headers.append(self.headers)
        reply = self.server.respond(request)
        if reply is HANG_UP:
            return
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in {"content-type": "application/json", **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            for piece in [reply.body] if isinstance(reply.body, str) else reply.body:
                self.wfile.write(piece if isinstance(piece, bytes) else piece.encode())
