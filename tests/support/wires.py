"""A scripted server for all three APIs. It holds each request to the vendors' own types, and signs its thinking."""

import hashlib
import json
import time
from collections.abc import Iterator
from functools import cache

from pydantic import TypeAdapter

from support.provider import Provider, Raw, Request, refusal

APIS = ("chat", "responses", "messages")


@cache
def _adapter(api, streams):
    import anthropic.types.message_create_params as messages
    import openai.types.chat.completion_create_params as chat
    import openai.types.responses.response_create_params as responses

    module, name = {
        "chat": (chat, "Completion"),
        "responses": (responses, "Response"),
        "messages": (messages, "Message"),
    }[api]
    return TypeAdapter(getattr(module, f"{name}CreateParams{'' if streams else 'Non'}Streaming"))


def _drained(value):
    """Pydantic checks an Iterable only as it is read."""
    if isinstance(value, dict):
        return {name: _drained(each) for name, each in value.items()}
    return [_drained(each) for each in value] if isinstance(value, list | Iterator) else value


def type_fault(api, body):
    body = {name: each for name, each in body.items() if (api, name) != ("messages", "temperature")}
    try:
        known = _drained(_adapter(api, bool(body.get("stream"))).validate_python(body))
    except ValueError as error:
        return str(error)[:1000]
    return None if known == body else f"fields that the SDK does not know: {body}"


def without_breakpoints(value):
    if isinstance(value, dict):
        return {name: without_breakpoints(each) for name, each in value.items() if name != "cache_control"}
    return [without_breakpoints(each) for each in value] if isinstance(value, list) else value


def _signature(body, turns):
    prefix = without_breakpoints([body["model"], body.get("system"), body.get("tools"), body["messages"][:turns]])
    return hashlib.sha256(json.dumps(prefix).encode()).hexdigest()


def _messages_fault(body):
    turns = body["messages"]
    if [each["role"] for each in turns] != ["user", "assistant"] * (len(turns) // 2) + ["user"]:
        return "roles must alternate"
    ids = [block["id"] for turn in turns for block in turn["content"] if block["type"] == "tool_use"]
    if len(ids) != len(set(ids)) or not all(each.replace("_", "").replace("-", "").isalnum() for each in ids):
        return "tool_use ids must be unique and match the pattern"
    for place, turn in enumerate(turns):
        if any(each["type"] == "thinking" and each["signature"] != _signature(body, place) for each in turn["content"]):
            return "The block is bound to a different conversation."
    return "too many breakpoints" if json.dumps(body).count('"cache_control"') > 4 else None


def _text(content):
    return content if isinstance(content, str) else "".join(each.get("text", "") for each in content)


def _call(id, name, arguments):
    return {"id": id, "function": {"name": name, "arguments": arguments}}


def _from_messages(body):
    for turn in body["messages"]:
        blocks = turn["content"]
        for each in (each for each in blocks if each["type"] == "tool_result"):
            yield {"role": "tool", "tool_call_id": each["tool_use_id"], "content": _text(each["content"])}
        calls = [_call(b["id"], b["name"], json.dumps(b["input"])) for b in blocks if b["type"] == "tool_use"]
        if calls or _text(blocks):
            yield {"role": turn["role"], "content": _text(blocks), **({"tool_calls": calls} if calls else {})}


def _from_responses(body):
    messages = []
    for item in body["input"]:
        if item.get("type") == "function_call":
            if messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": ""})
            messages[-1].setdefault("tool_calls", []).append(_call(item["call_id"], item["name"], item["arguments"]))
        elif item.get("type") == "function_call_output":
            messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": _text(item["output"])})
        elif "role" in item:
            messages.append({"role": item["role"], "content": _text(item["content"])})
    return messages


def _as_chat(api, body):
    messages = {"chat": lambda body: body["messages"], "responses": _from_responses, "messages": _from_messages}[api](
        body
    )
    system = _text(body.get("system") or body.get("instructions") or "")
    messages = [{"role": "system", "content": system}] * bool(system) + [
        e | {"content": _text(e["content"])} for e in messages
    ]
    offers = "tools" in body and body.get("tool_choice") != {"type": "none"}
    request = Request(messages=messages, stream=body.get("stream"), **({"tools": body["tools"]} if offers else {}))
    request.api, request.body = api, body
    return request


def events(*chunks):
    frames = (f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in chunks)
    return Raw("".join(frames), headers={"content-type": "text/event-stream"})


def _pieces(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]


def _message(say, request, thinks):
    signature = _signature(request.body, len(request.body["messages"]))
    blocks = [{"type": "thinking", "thinking": "Let me see.", "signature": signature}] * thinks
    blocks += [{"type": "text", "text": say.text}] if say.text else []
    blocks += [
        {
            "type": "tool_use",
            "id": each["id"],
            "name": each["function"]["name"],
            "input": json.loads(each["function"]["arguments"]),
        }
        for each in say.calls
    ]
    reason = {"length": "max_tokens", "content_filter": "refusal"}.get(
        say.finish, "tool_use" if say.calls else "end_turn"
    )
    usage = {"input_tokens": request.tokens - 5, "cache_read_input_tokens": 3, "cache_creation_input_tokens": 2}
    head = {"type": "message", "id": "msg_1", "role": "assistant", "model": "served"}
    if not request["stream"]:
        return Raw(
            json.dumps({**head, "content": blocks, "stop_reason": reason, "usage": usage | {"output_tokens": 7}})
        )
    chunks = [{"type": "message_start", "message": {**head, "content": [], "usage": usage | {"output_tokens": 1}}}]
    for index, block in enumerate(blocks):
        fields = {name: block[name] for name in ("text", "thinking", "signature") if name in block}
        deltas = [{"type": f"{name}_delta", name: piece} for name in fields for piece in _pieces(fields[name])]
        deltas += [
            {"type": "input_json_delta", "partial_json": each}
            for each in _pieces(json.dumps(block["input"]) if "input" in block else "")
        ]
        empty = block | dict.fromkeys(fields, "") | ({"input": {}} if "input" in block else {})
        chunks += [{"type": "content_block_start", "index": index, "content_block": empty}, {"type": "ping"}]
        chunks += [{"type": "content_block_delta", "index": index, "delta": each} for each in deltas]
        chunks.append({"type": "content_block_stop", "index": index})
    ending = {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 7}}
    return events(*chunks, ending, {"type": "message_stop"})


def _response(say, request, thinks):
    sealed = f"sealed-by-{request.body['model']}"
    items = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": sealed}] * thinks
    items += [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": say.text}]}] * bool(
        say.text
    )
    items += [{"type": "function_call", "id": "fc_1", "call_id": each["id"], **each["function"]} for each in say.calls]
    why = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(say.finish)
    cache = {"cached_tokens": 3, "cache_write_tokens": 2}
    response = {"id": "resp_1", "model": "served", "output": items, "status": "incomplete" if why else "completed"}
    response["usage"] = {"input_tokens": request.tokens, "input_tokens_details": cache, "output_tokens": 7}
    response["incomplete_details"] = why and {"reason": why}
    if not request["stream"]:
        return Raw(json.dumps(response))
    return events(
        {"type": "response.created", "response": {"output": [], "status": "in_progress"}},
        *({"type": "response.output_text.delta", "delta": each} for each in _pieces(say.text or "")),
        *({"type": "response.output_item.done", "item": each} for each in items),
        {"type": f"response.{response['status']}", "response": response},
    )


class AnyWire(Provider):
    """`requests` are in the form of chat completions. Each has its `api`, and the `body` that really came."""

    thinks = False

    def respond(self, body):
        path = body.path.partition("?")[0]
        api = "chat" if path.endswith("/completions") else "responses" if path.endswith("/responses") else "messages"
        sealed = [each["encrypted_content"] for each in body.get("input", ()) if each.get("type") == "reasoning"]
        fault = type_fault(api, dict(body)) or (api == "messages" and _messages_fault(body))
        if fault := fault or (set(sealed) - {f"sealed-by-{body['model']}"} and "another model's reasoning"):
            self.faults.append(fault)
            return refusal(400, "The request is not valid.")
        return super().respond(_as_chat(api, body))

    def render(self, say, request):
        if request.api == "chat":
            return super().render(say, request)
        time.sleep(say.delay)
        return (_message if request.api == "messages" else _response)(say, request, self.thinks)
