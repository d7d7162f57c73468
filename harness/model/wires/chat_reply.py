"""Reads a chat completion, whole or in chunks, as servers really send it."""

import json
from collections.abc import Callable
from typing import Any

from harness.model.failures import ModelFailure, classify_parsed
from harness.model.reply import Reply
from harness.model.wires.calls import Drafts
from harness_telemetry.redaction import clean, clean_all, sentence
from harness_telemetry.vocabulary import CAPPED

_BROKEN_OFF = ("error", "insufficient_system_resource", "aborted", "abort", "network_error")


class ReplyReader:
    """A whole response is read as a stream of one chunk."""

    def __init__(self, on_text: Callable[[str], None] | None = None) -> None:
        self.reply = Reply()
        self._on_text = on_text
        self._text: list[str] = []
        self._thoughts: dict[str, list[str]] = {}
        self._details: list[Any] = []
        self._drafts = Drafts()
        self._has_choice = False

    @property
    def has_begun(self) -> bool:
        return bool(self._text or self._thoughts or self._details or self._drafts.all)

    def read(self, data: bytes) -> None:
        try:
            self._read(json.loads(data))
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError) as error:
            what = "a web page" if data.lstrip().startswith(b"<") else "something"
            raise ModelFailure("incomplete", f"The server sent {what} that is not a chat completion.", 200) from error

    def _read(self, chunk: dict[str, Any]) -> None:
        choice = (chunk.get("choices") or [{}])[0]
        if error := chunk.get("error") or choice.get("error") or (chunk.get("object") == "error" and chunk):
            raise classify_parsed(200, {}, error)
        reply = self.reply
        reply.response_id = reply.response_id or _label(chunk.get("id"))
        reply.response_model = reply.response_model or _label(chunk.get("model"))
        reply.finish_reason = _label(choice.get("finish_reason")) or reply.finish_reason
        if isinstance(usage := chunk.get("usage") or choice.get("usage"), dict):
            _read_usage(reply, usage)
        if choice:
            self._has_choice = True
            self._read_message(choice.get("delta") or choice.get("message") or {}, whole=not choice.get("delta"))

    def _read_message(self, message: dict[str, Any], whole: bool) -> None:
        text = message.get("content") or message.get("refusal") or ""
        if not isinstance(text, str):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        if text:
            self._text.append(text)
            if self._on_text:
                self._on_text(clean(text))
        for name in ("reasoning_content", "reasoning"):
            if (thought := message.get(name)) and isinstance(thought, str):
                self._thoughts.setdefault(name, []).append(thought)
        self._details += message.get("reasoning_details") or ()
        for piece in message.get("tool_calls") or ():
            self._drafts.add(piece, whole)

    def finish(self, max_tokens: int | None) -> Reply:
        reply = self.reply
        if not self._has_choice:
            raise ModelFailure("incomplete", "The server sent a response without a reply.", 200)
        if reply.finish_reason in _BROKEN_OFF:
            raise ModelFailure("server", f"The server broke the reply off ({reply.finish_reason}).", 200)
        capped = reply.finish_reason in CAPPED or bool(max_tokens and reply.output_tokens >= max_tokens)
        reply.text = clean("".join(self._text))
        reply.calls, reply.repairs = self._drafts.finish(capped)
        reasoning: dict[str, Any] = {name: "".join(pieces) for name, pieces in self._thoughts.items()}
        if self._details:
            reasoning["reasoning_details"] = self._details
        reply.reasoning = clean_all(reasoning) if reasoning else None
        return reply


def _label(value: object) -> str:
    return sentence(str(value), 200) if value else ""


def _read_usage(reply: Reply, usage: dict[str, Any]) -> None:
    prompt = usage.get("prompt_tokens_details")
    reply.input_tokens = _count(usage, "prompt_tokens")
    # Gemini counts thinking in the total alone, and bills it as output.
    beyond_input = _count(usage, "total_tokens") - reply.input_tokens if reply.input_tokens else 0
    reply.output_tokens = max(_count(usage, "completion_tokens"), beyond_input)
    reply.cached_tokens = (
        _count(prompt, "cached_tokens")
        or _count(prompt, "prompt_cache_hit_tokens")
        or _count(usage, "prompt_cache_hit_tokens")
        or _count(usage, "cached_tokens")
    )
    reply.reasoning_tokens = _count(usage.get("completion_tokens_details"), "reasoning_tokens")
    if isinstance(cost := usage.get("cost"), int | float) and 0 <= cost < 1e9:
        reply.cost = float(cost)


def _count(figures: Any, name: str) -> int:
    value = figures.get(name) if isinstance(figures, dict) else None
    return int(value) if isinstance(value, int | float) and 0 < value < 2**40 else 0
