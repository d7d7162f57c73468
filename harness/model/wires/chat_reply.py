"""Reads a chat completion, whole or in chunks, as servers really send it."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from harness.model.failures import ModelFailure, classify_parsed
from harness.model.reply import Reply
from harness.model.runaway import ECHO_CHARACTERS, echoes, has_too_many
from harness.model.tokens import ESTIMATE
from harness.model.wires.calls import Drafts
from harness.model.wires.chat_usage import read_usage, update_usage
from harness.model.wires.pieces import Details, joined
from harness.model.wires.thinking import Content
from harness_telemetry.redaction import clean_all, sentence
from harness_telemetry.vocabulary import CAPPED

_BROKEN_OFF = ("error", "insufficient_system_resource", "aborted", "abort", "network_error")


class ReplyReader:
    """A whole response is read as a stream of one chunk. The other wires' readers turn theirs into such chunks."""

    FORMAT = "a chat completion"
    ENDS_WITH_DONE = True

    def __init__(self, on_text: Callable[[str], None] | None = None, offered: Sequence[str] = ()) -> None:
        self.reply = Reply()
        self.has_begun = False
        self._content = Content(on_text)
        self._thoughts: dict[str, list[str]] = {}
        self._details = Details()
        self._drafts = Drafts(offered)
        self._usage: dict[str, Any] = {}
        self._has_choice = self._has_deltas = False
        self._tail, self._watched_calls = "", 0

    def read(self, data: bytes) -> None:
        try:
            self._read(json.loads(data))
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError) as error:
            what = "a web page" if data.lstrip().startswith(b"<") else "something"
            raise ModelFailure("incomplete", f"The server sent {what} that is not {self.FORMAT}.", 200) from error

    def _read(self, chunk: dict[str, Any]) -> None:
        choice = (chunk.get("choices") or [{}])[0]
        if error := chunk.get("error") or choice.get("error") or (chunk.get("object") == "error" and chunk):
            raise classify_parsed(200, {}, error)
        reply = self.reply
        reply.response_id = reply.response_id or _label(chunk.get("id"))
        reply.response_model = reply.response_model or _label(chunk.get("model"))
        reply.finish_reason = _label(choice.get("finish_reason")) or reply.finish_reason
        for usage in (choice.get("usage"), chunk.get("usage")):
            if isinstance(usage, dict):
                update_usage(self._usage, usage)
        self._has_choice |= bool(choice)
        if delta := choice.get("delta"):
            self._read_message(delta, whole=False)
            self._has_deltas = self.has_begun
        elif not self._has_deltas:  # some streams end by repeating the whole message
            self._read_message(choice.get("message") or {}, whole=True)

    def _read_message(self, message: dict[str, Any], whole: bool) -> None:
        text = message.get("content") or message.get("refusal") or ""
        if not isinstance(text, str):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        if text:
            self._content.add(text, more_follows=not whole)
            self._tail += text
        for name in ("reasoning_content", "reasoning"):
            if (thought := message.get(name)) and isinstance(thought, str):
                self._thoughts.setdefault(name, []).append(thought)
        for piece in (details := message.get("reasoning_details") or ()):
            self._details.add(piece, whole)
        for piece in message.get("tool_calls") or ():
            self._drafts.add(piece, whole)
        self.has_begun |= bool(text or details or self._thoughts or self._drafts.all)

    def is_running_away(self, looks_anew: bool = False) -> bool:
        """Looks again only after a new call, or a stretch of text."""
        drafts = self._drafts.all
        if len(drafts) > self._watched_calls:
            self._watched_calls = len(drafts)
            return has_too_many([("".join(each.names), "".join(each.pieces)) for each in drafts[:-1]])
        if len(self._tail) < ECHO_CHARACTERS * 1.1 and not looks_anew:
            return False
        self._tail = self._tail[-ECHO_CHARACTERS:]
        return echoes(self._tail)

    def _sealed_reasoning(self) -> dict[str, Any]:
        return {}

    def finish(self, max_tokens: int | None) -> Reply:
        reply = self.reply
        if not self._has_choice:
            raise ModelFailure("incomplete", "The server sent a response without a reply.", 200)
        if reply.finish_reason in _BROKEN_OFF:
            raise ModelFailure("server", f"The server broke the reply off ({reply.finish_reason}).", 200)
        read_usage(reply, self._usage)
        capped = reply.finish_reason in CAPPED or bool(max_tokens and reply.output_tokens >= max_tokens)
        reply.calls, reply.repairs = self._drafts.finish(capped)
        reasoning: dict[str, Any] = {name: joined(pieces) for name, pieces in self._thoughts.items()}
        if details := self._details.finish():
            reasoning["reasoning_details"] = clean_all(details)
        reasoning |= self._sealed_reasoning()
        reply.text, thought = self._content.finish(has_reasoning=bool(reasoning))
        if thought:
            reasoning.setdefault("reasoning_content", thought)
        reply.reasoning = reasoning or None
        if reasoning or any(each.extra for each in reply.calls):
            reply.kept_reasoning_tokens = reply.reasoning_tokens or _unreported_reasoning(reply)
        return reply


def _unreported_reasoning(reply: Reply) -> int:
    """What the output holds beyond the answer and the calls, and at least our own count."""
    fields = reply.reasoning or {}
    blocks = "".join(str(each.get("text") or each.get("summary") or "") for each in fields.get("reasoning_details", ()))
    text = fields.get("reasoning_content") or fields.get("reasoning") or blocks
    return max(ESTIMATE.text(text), reply.output_tokens - ESTIMATE.message(reply.text, reply.calls))


def _label(value: object) -> str:
    return sentence(str(value), 200) if value else ""
