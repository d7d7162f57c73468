"""An MCP server over stdio with no SDK: quick to start, and able to misbehave. Its arguments switch faults on."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

READS, REPEATABLE = {"readOnlyHint": True}, {"idempotentHint": True}
TOOLS = {
    "echo": READS,
    "meta": READS,
    "variable": READS,
    "media": READS,
    "structured": READS,
    "refuse": READS,
    "get": READS,
    "set": REPEATABLE,
    "fail_read": READS,
    "fail_repeatable": REPEATABLE,
    "fail_write": {},
    "send": {},
    "die": {},
    "hang": {},
    "spawn": {},
    "a.b": READS,
    "a/b": READS,
    "9 " + "long" * 30: READS,
}
SLOPPY = [
    {"inputSchema": {}},
    {},
    {"inputSchema": None, "outputSchema": {}},
    {"inputSchema": {"type": "dict", "properties": [], "required": True}},
    {"inputSchema": {"properties": {"x": "string", "y": None}}, "description": 7, "annotations": "none"},
]
PAGE = 5
MEDIA = [
    {"type": "image", "data": "AAAA", "mimeType": "image/png"},
    {"type": "resource", "resource": {"uri": "note://1", "text": "a note"}},
    {"type": "resource", "resource": {"uri": "note://2", "blob": "AAAA"}},
    {"type": "resource_link", "uri": "note://3", "name": "third"},
    {"type": "image", "data": "R0lGODdhAQABAIEAAAAAAAAAAAAAAAAAACwAAAAAAQABAAAIBAABBAQAOw==", "mimeType": "image/gif"},
]
stored, printing = ["old"], threading.Lock()


def note(file, line):
    with Path(file).open("a") as log:
        log.write(f"{line}\n")


def said(text, **others):
    return {"result": {"content": [{"type": "text", "text": text}], **others}}


def spawn():
    sleeper = [sys.executable, "-S", "-c", "import time; time.sleep(170)"]
    for options in ({}, {"start_new_session": True}, {"env": {}}):
        note("pids", subprocess.Popen(sleeper, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, **options).pid)


def call(name, arguments, meta):
    note("calls", name)
    if name.startswith("fail"):
        return {"error": {"code": -32603, "message": f"the store is down {os.environ.get('LOGIN', '')}"}}
    if name == "die":
        print("out of memory", file=sys.stderr, flush=True)
        os._exit(1)
    if name == "hang":
        time.sleep(170)
    if name == "spawn":
        spawn()
    if name == "set":
        time.sleep(0.1)
        stored.append("new")
    return {
        "echo": said(f"{os.environ.get('WHO', '')}{arguments.get('text')}"),
        "meta": said(json.dumps(meta)),
        "variable": said(os.environ.get(arguments.get("name", ""), "unset")),
        "media": {"result": {"content": MEDIA}},
        "structured": {"result": {"content": [], "structuredContent": {"total": 3}}},
        "refuse": said("No such order.", isError=True),
        "get": said(stored[-1]),
    }.get(name, said(f"ran {name}"))


def page(start):
    schemas = {"echo": {"properties": {"text": {"type": "string"}}, "required": ["text"]}}
    tools = [
        {"name": name, "inputSchema": {"type": "object", **schemas.get(name, {})}, "annotations": hints}
        for name, hints in list(TOOLS.items())[start : start + PAGE]
    ]
    if "sloppy" in sys.argv and not start:
        tools += [{"name": f"odd{index}", **entry} for index, entry in enumerate(SLOPPY)] + [{"description": "?"}]
    has_more = start + PAGE < len(TOOLS) or "endless" in sys.argv
    return {"result": {"tools": tools, **({"nextCursor": str(start + PAGE)} if has_more else {})}}


def answer(request):
    method, given = request["method"], request.get("params", {})
    reply = {"error": {"code": -32601, "message": "Method not found"}}
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "plain", "version": "1"}}
        reply = {"result": {"protocolVersion": "2025-06-18", **about}}
    elif method == "tools/list":
        reply = page(int(given.get("cursor", 0)))
    elif method == "tools/call":
        reply = call(given["name"], given.get("arguments", {}), given.get("_meta"))
    with printing:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    if "stubborn" in sys.argv:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    note("pids", os.getpid())
    if "broken" in sys.argv:
        sys.exit(f"cannot log in with {os.environ.get('LOGIN')}")
    if "chatty" in sys.argv:
        print("Server is starting...", flush=True)
    for line in sys.stdin:
        if "id" in (request := json.loads(line)) and "mute" not in sys.argv:
            threading.Thread(target=answer, args=(request,), daemon=True).start()
    if "stubborn" in sys.argv:
        time.sleep(170)
