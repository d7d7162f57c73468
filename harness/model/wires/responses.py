"""OpenAI's Responses API, with no state on the server: reasoning comes encrypted, and goes back with the history."""

from collections.abc import Iterator
from typing import Any

from msgspec import json

from harness.model.failures import classify_parsed
from harness.model.profiles import Profile
from harness.model.reply import Reply
from harness.model.request import Options, Request
from harness.model.wires.chat_reply import ReplyReader
from harness.model.wires.portable import call_id, data_url, in_order, pdf_name, text_and_files, with_distinct_ids
from harness.state.signatures import RESPONSES
from harness_telemetry.messages import Attachment, Call, Message, ToolSpec
from harness_telemetry.redaction import clean, clean_all

PATH = "/responses"
FEWEST_TOKENS = 16  # the API refuses a lower limit

_IDS = frozenset({"short_ids"})
_ENDS = ("response.completed", "response.incomplete", "response.failed")
_REASONS = {"max_output_tokens": "length", "content_filter": "content_filter"}


def settings(model: str, options: Options, profile: Profile) -> dict[str, Any]:
    return {
        "store": False,
        "include": None if "no_encryption" in profile.habits else ["reasoning.encrypted_content"],
        "temperature": options.temperature,
        "max_output_tokens": options.max_tokens and max(options.max_tokens, FEWEST_TOKENS),
        "stream": options.stream or None,
        "reasoning": options.reasoning_effort and {"effort": options.reasoning_effort},
        "text": options.schema
        and {"format": {"type": "json_schema", "name": "answer", "schema": options.schema, "strict": True}},
    }


def encode(request: Request, settings: dict[str, Any], profile: Profile) -> bytes:
    body: dict[str, Any] = {**settings, "input": []}
    for message in with_distinct_ids(request.messages):
        if message.role == "system":
            body["instructions"] = message.text
        else:
            body["input"] += _items(message, request, profile)
    if request.tools:
        body["tools"] = list(map(_tool, request.tools))
    return json.encode(body)


def _items(message: Message, request: Request, profile: Profile) -> Iterator[dict[str, Any]]:
    if message.role == "assistant":
        yield from _reply_items(message, profile)
        return
    text, files = text_and_files(message, request, profile.habits)
    content = [{"type": "input_text", "text": text}, *(_file(*each) for each in files)] if files else text
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": call_id(message.call_id, _IDS), "output": content}
    else:
        yield {"role": "user", "content": content}


def _reply_items(message: Message, profile: Profile) -> Iterator[dict[str, Any]]:
    for part, own in in_order((message.reasoning or {}).get(RESPONSES, ()), message):
        if isinstance(own, Call):
            yield {
                "type": "function_call",
                "call_id": call_id(own.id, _IDS),
                "name": own.name,
                "arguments": own.arguments,
            }
        elif own:
            yield {"role": "assistant", "content": own, **({"phase": part["phase"]} if part.get("phase") else {})}
        # Without its content, the server would look the item up, and it has stored none.
        elif (part.get("encrypted_content") or part.get("content")) and "no_reasoning" not in profile.habits:
            yield part


def _file(file: Attachment, data: str) -> dict[str, Any]:
    if file.is_image:
        return {"type": "input_image", "image_url": data_url(file, data), "detail": "auto"}
    return {"type": "input_file", "filename": pdf_name(file), "file_data": data_url(file, data)}


def _tool(tool: ToolSpec) -> dict[str, Any]:
    described = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", **described, "strict": False}  # strict would make optional parameters required


def reader(request: Request) -> ReplyReader:
    return _Reader(request)


class _Reader(ReplyReader):
    """Text is taken as it comes, and all else from whole items."""

    FORMAT = "a reply of the Responses API"
    ENDS_WITH_DONE = False

    def __init__(self, request: Request) -> None:
        super().__init__(request.on_text, [each.name for each in request.tools])
        self._items: list[dict[str, Any]] = []
        self._has_streamed_text = False
        self._calls = 0

    def _read(self, chunk: dict[str, Any]) -> None:
        kind = chunk.get("type") or ""
        if kind == "error":
            raise classify_parsed(200, {}, chunk)
        if kind in ("response.output_text.delta", "response.refusal.delta"):
            self._read_message({"content": chunk["delta"]}, whole=False)
            self._has_streamed_text = self._has_choice = True
        elif kind == "response.output_item.done":
            self._items.append(chunk["item"])
            self._read_call(chunk["item"])
        elif kind in _ENDS or not kind or "output" in chunk:  # any other event, such as a keep-alive, is passed over
            self._end(chunk["response"] if kind in _ENDS else chunk)
        self.has_begun |= kind.endswith((".delta", "output_item.added"))

    def _read_call(self, item: dict[str, Any]) -> None:
        if item.get("type") == "function_call":
            self._calls, self._has_choice = self._calls + 1, True
            if item.get("status") == "incomplete" and not item.get("arguments"):
                item = item | {"arguments": "{"}  # cut off before its arguments, so it must not be run without them
            self._read_message({"tool_calls": [{"id": item.get("call_id"), "function": item}]}, whole=True)

    def _end(self, response: dict[str, Any]) -> None:
        if response.get("error") or response.get("status") == "failed":
            raise classify_parsed(200, {}, response.get("error") or "The response failed.")
        self._items = response.get("output") or self._items or response["output"] or []
        for item in [each for each in self._items if each.get("type") == "function_call"][self._calls :]:
            self._read_call(item)
        if not self._has_streamed_text:
            self._read_message({"content": "".join(map(_text, self._items))}, whole=True)
        why = (response.get("incomplete_details") or {}).get("reason")
        is_whole = response.get("status") in (None, "completed")
        ending = ("tool_calls" if self._calls else "stop") if is_whole else _REASONS.get(why or "", "error")
        usage = response.get("usage") or {}
        usage = {
            "prompt_tokens": usage.get("input_tokens"),
            "completion_tokens": usage.get("output_tokens"),
            "prompt_tokens_details": usage.get("input_tokens_details"),
            "completion_tokens_details": usage.get("output_tokens_details"),
            "cost": usage.get("cost"),
        }
        named = {name: response.get(name) for name in ("id", "model")}
        super()._read({**named, "usage": usage, "choices": [{"finish_reason": ending}]})

    def _is_aside(self, item: dict[str, Any]) -> bool:
        """What the model says on its way to an answer is no part of that answer."""
        return item.get("phase") == "commentary" and any(each.get("phase") == "final_answer" for each in self._items)

    def finish(self, max_tokens: int | None) -> Reply:
        reply = super().finish(max_tokens)
        if any(map(self._is_aside, self._items)):
            reply.text = clean("".join(_text(each) for each in self._items if not self._is_aside(each)))
        if reply.finish_reason == "stop" and reply.output_tokens == max_tokens:  # Ollama calls that complete
            reply.finish_reason = "length"
        return reply

    def _sealed_reasoning(self) -> dict[str, Any]:
        layout: list[dict[str, Any]] = []
        for item in self._items:
            if item.get("type") == "reasoning":
                layout.append({"summary": []} | {key: item[key] for key in item if item[key] and key != "status"})
            elif self._is_aside(item):
                layout.append({"role": "assistant", "content": _text(item), "phase": "commentary"})
            elif item.get("type") == "message":
                layout.append({"length": len(_text(item)), "phase": item.get("phase")})
            elif item.get("type") == "function_call":
                layout.append({"call": True})
        return {RESPONSES: clean_all(layout)} if any("type" in each or each.get("phase") for each in layout) else {}


def _text(item: dict[str, Any]) -> str:
    parts = (item.get("content") or ()) if item.get("type") == "message" else ()
    return "".join(each.get("text") or each.get("refusal") or "" for each in parts)
