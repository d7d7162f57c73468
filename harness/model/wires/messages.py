"""Anthropic's Messages API, with the breakpoints that make it cache a history."""

import re
from typing import Any

from msgspec import json

from harness.model.profiles import Profile
from harness.model.request import Options, Request
from harness.model.wires.chat_reply import ReplyReader
from harness.model.wires.messages_reply import MessageReader
from harness.model.wires.portable import call_id, in_order, text_and_files, with_distinct_ids
from harness.state.json_text import parsed
from harness.state.signatures import THINKING
from harness_telemetry.messages import Attachment, Call, Message

PATH = "/messages"
VERSION = "2023-06-01"
USUAL_LIMIT = 16_000  # the API requires one

_IDS = frozenset({"short_ids"})
_BREAKPOINT = {"cache_control": {"type": "ephemeral"}}
# Models before 4.6 think to a budget, and later ones by themselves.
_BUDGETED = re.compile(r"claude-(?:3|[a-z]+-4(?:-[015])?(?:$|[-@]\d{8}|-v\d|-latest))")
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 6000}

Block = dict[str, Any]


def settings(model: str, options: Options, profile: Profile) -> dict[str, Any]:
    effort, limit = options.reasoning_effort, options.max_tokens or USUAL_LIMIT
    thinking: Block | None = {"type": "disabled" if effort == "none" else "adaptive"} if effort else None
    if effort and effort != "none" and _BUDGETED.search(model):
        budget, effort = min(_BUDGETS.get(effort, 12_000), limit * 3 // 4), None
        may_think = budget >= _BUDGETS["minimal"] and "no_thinking" not in profile.habits
        thinking = {"type": "enabled", "budget_tokens": budget} if may_think else None
    output: Block = {"effort": "low" if effort == "minimal" else effort} if effort and effort != "none" else {}
    if options.schema:
        output["format"] = {"type": "json_schema", "schema": options.schema}
    stated = {"max_tokens": limit, "temperature": options.temperature, "stream": options.stream or None}
    return stated | {"thinking": thinking, "output_config": output or None}


def encode(request: Request, settings: dict[str, Any], profile: Profile) -> bytes:
    known, body = request.encoded.setdefault((PATH, profile.habits), {}), dict(settings)
    turns: list[Block] = []
    ends: list[tuple[list[Block], int]] = []  # where the kept history stood at each request
    given = body.pop("system", None) or []  # in the extra body
    system = [{"type": "text", "text": given}] if isinstance(given, str) else list(given)
    system += [{"type": "text", "text": m.text} for m in request.messages if m.role == "system" and m.text.strip()]
    body |= {"system": system} if system else {}
    for place, message in enumerate(with_distinct_ids(request.messages)):
        if message.role == "system":
            continue
        role = "assistant" if message.role == "assistant" else "user"
        if not turns and role == "assistant":
            turns.append({"role": "user", "content": [{"type": "text", "text": "[The conversation begins.]"}]})
        if is_new := not turns or turns[-1]["role"] != role:
            turns.append({"role": role, "content": []})
        content = turns[-1]["content"]
        content += known.get(message) or known.setdefault(message, _blocks(message, request, profile))
        if role == "user" and place < len(request.messages) - request.prompt_length:
            ends[len(ends) - (not is_new) :] = [(content, len(content) - 1)]
    # Without its tools, a request would miss the cache, and void every signature.
    if tools := request.tools or request.idle_tools:
        body["tools"] = [
            {"name": t.name, "description": t.description, "input_schema": _object(t.parameters)} for t in tools
        ]
        body |= {} if request.tools else {"tool_choice": {"type": "none"}}
    if ends and "no_cache" not in profile.habits:
        # The cache is searched only 20 blocks back from a breakpoint, so the last request's end keeps its own.
        fixed = system or (tools and body["tools"])
        for blocks, place in [*ends[-2:], *([(fixed, -1)] if fixed else ())]:
            blocks[place] = blocks[place] | _BREAKPOINT
    return json.encode(body | {"messages": turns})


def reader(request: Request) -> ReplyReader:
    return MessageReader(request)


def _object(schema: Block) -> Block:
    return schema if "type" in schema else {"type": "object", **schema}


def _blocks(message: Message, request: Request, profile: Profile) -> list[Block]:
    if message.role == "assistant":
        return _reply_blocks(message, profile) or [{"type": "text", "text": "(no output)"}]
    text, files = text_and_files(message, request, profile.habits)
    blocks = [*(_file(*each) for each in files), {"type": "text", "text": text if text.strip() else "(no output)"}]
    if message.role != "tool":
        return blocks
    content = blocks if files else blocks[0]["text"]
    return [{"type": "tool_result", "tool_use_id": call_id(message.call_id, _IDS), "content": content}]


def _reply_blocks(message: Message, profile: Profile) -> list[Block]:
    blocks: list[Block] = []
    for part, own in in_order((message.reasoning or {}).get(THINKING, ()), message):
        if isinstance(own, Call):
            given = parsed(own.arguments, {})
            blocks.append({"type": "tool_use", "id": call_id(own.id, _IDS), "name": own.name, "input": given})
        elif own:
            blocks.append({"type": "text", "text": own})
        elif "no_reasoning" not in profile.habits:
            blocks.append(part)
    return blocks


def _file(file: Attachment, data: str) -> Block:
    source = {"type": "base64", "media_type": file.media_type, "data": data}
    return {"type": "image" if file.is_image else "document", "source": source}
