"""Reads a reply of the Messages API, whole or as events."""

from typing import Any

from harness.model.failures import classify_parsed
from harness.model.request import Request
from harness.model.wires.chat_reply import ReplyReader
from harness.model.wires.chat_usage import update_usage
from harness.model.wires.pieces import joined
from harness.state.signatures import THINKING
from harness_telemetry.redaction import clean_all

_REASONS = {"end_turn": "stop", "stop_sequence": "stop", "tool_use": "tool_calls", "refusal": "content_filter"}
_REASONS |= {"max_tokens": "length", "model_context_window_exceeded": "length"}
_CACHE = ("cache_read_input_tokens", "cache_creation_input_tokens")


class MessageReader(ReplyReader):
    FORMAT = "a reply of the Messages API"
    ENDS_WITH_DONE = False

    def __init__(self, request: Request) -> None:
        super().__init__(request.on_text, [each.name for each in request.tools])
        self._blocks: dict[int, dict[str, Any]] = {}
        self._pieces: dict[int, dict[str, list[str]]] = {}  # of each block's fields
        self._open_calls: set[int] = set()
        self._reported: dict[str, Any] = {}

    def _read(self, chunk: dict[str, Any]) -> None:
        if chunk.get("error"):
            raise classify_parsed(200, {}, chunk)
        match chunk.get("type"):
            case "message_start":
                self._note(chunk["message"])
            case "content_block_start":
                self._open(chunk["index"], chunk["content_block"], whole=False)
            case "content_block_delta":
                self._add(chunk["index"], chunk["delta"])
            case "content_block_stop":
                self._close(chunk["index"])
            case "message_delta":
                self._note({**chunk["delta"], "usage": chunk.get("usage")})
            case "message" | None:
                for index, block in enumerate(chunk["content"] or ()):
                    self._open(index, block, whole=True)
                self._note(chunk | {"stop_reason": chunk.get("stop_reason") or "end_turn"})

    def _open(self, index: int, block: dict[str, Any], whole: bool) -> None:
        self._blocks[index], self._pieces[index], self.has_begun, self._has_choice = block, {}, True, True
        if block["type"] == "tool_use":
            self._open_calls.add(index)
        elif block["type"] == "text":
            self._read_message({"content": block.get("text")}, whole)

    def _add(self, index: int, delta: dict[str, Any]) -> None:
        for name in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
            self._pieces[index].setdefault(name, []).append(delta[name])
        self._read_message({"content": delta.get("text")}, whole=False)

    def _close(self, index: int) -> None:
        if index in self._open_calls:
            self._open_calls.remove(index)
            block, streamed = self._blocks[index], joined(self._pieces[index].get("partial_json", []))
            function = {"name": block.get("name"), "arguments": streamed or block.get("input")}
            self._read_message({"tool_calls": [{"id": block.get("id"), "function": function}]}, whole=True)

    def _note(self, message: dict[str, Any]) -> None:
        update_usage(self._reported, message.get("usage") or {})
        reported, reason = self._reported, message.get("stop_reason")
        for index in sorted(self._open_calls) if reason else ():
            self._close(index)
        ending = _REASONS.get(reason or "", reason)
        if ending == "content_filter":  # the filter may have stopped a call at any point
            self._drafts.all.clear()
        if ending == "length" and self._drafts.all and [*self._blocks.values()][-1]["type"] == "tool_use":
            # The server hands on what it could parse of a call that was cut off, which must not be run.
            self._drafts.all[-1].pieces = ["".join(self._drafts.all[-1].pieces).rstrip("} ") or "{"]
        usage = {
            "prompt_tokens": sum(reported.get(name) or 0 for name in ("input_tokens", *_CACHE)),
            "completion_tokens": reported.get("output_tokens"),
            "completion_tokens_details": {
                "reasoning_tokens": (reported.get("output_tokens_details") or {}).get("thinking_tokens")
            },
            **{name: reported.get(name) for name in (*_CACHE, "cost")},
        }
        named = {name: message.get(name) for name in ("id", "model")}
        super()._read({**named, "usage": usage, "choices": [{"finish_reason": ending}]})

    def _sealed_reasoning(self) -> dict[str, Any]:
        layout: list[dict[str, Any]] = []
        for index, block in self._blocks.items():
            whole = block | {name: (block.get(name) or "") + joined(each) for name, each in self._pieces[index].items()}
            if block["type"] in ("thinking", "redacted_thinking"):
                layout.append({"signature": ""} | whole if block["type"] == "thinking" else whole)
            elif block["type"] in ("text", "tool_use"):
                layout.append({"length": len(whole.get("text") or "")} if block["type"] == "text" else {"call": True})
        return {THINKING: clean_all(layout)} if any("type" in each for each in layout) else {}
