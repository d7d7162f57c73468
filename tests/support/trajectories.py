"""Plays a recorded conversation through the harness: the model says, and the tools return, what they did then."""

import json
import os
from dataclasses import dataclass

from harness import Agent, Model, Variant, tool
from support.provider import Provider, Request, Say

READS = ("get_", "search_", "list_", "calculate", "think")


@dataclass
class Played:
    finished: bool
    invalid: list
    refused: int
    sent_tokens: int
    cacheable_tokens: int
    mended: list  # the repairs and second looks


def _tools(messages, results):
    seen = {}
    for each in (call["function"] for message in messages for call in message.get("tool_calls") or ()):
        seen.setdefault(each["name"], {}).update({key: {} for key in json.loads(each["arguments"])})

    async def recorded(_):
        return results.pop(0)

    return [
        tool(recorded, name=name, description=name, parameters={"properties": keys}, idempotent=name.startswith(READS))
        for name, keys in seen.items()
    ]


def _tight_window(messages, tools):
    """The system prompt, the schemas, a third of the rest, and an eighth of the whole for the answer."""
    schemas = [{"type": "function", "function": {"name": t.name, "parameters": t.spec.parameters}} for t in tools]
    fixed = Request(messages=messages[:1], tools=schemas).tokens
    return (fixed + Request(messages=messages[1:]).tokens // 3) * 8 // 7


async def play(path, variant, tight=True):
    messages = json.loads(path.read_text("utf-8"))["messages"]
    replies = [each for each in messages if each["role"] == "assistant"]
    tools = _tools(messages, [each["content"] for each in messages if each["role"] == "tool"])

    def reply(request):
        if "tools" not in request:
            return "A note of about the length that a model writes. " * 15
        said = replies.pop(0) if replies else {"content": "Goodbye."}
        return Say(said["content"], said.get("tool_calls") or [])

    window = _tight_window(messages, tools) if tight else None
    provider = Provider(reply, window=window)
    model = Model("recorded", base_url=provider.url, context_window=window)
    policy = Variant.load(variant).replace(max_steps=100)
    agent = Agent(model, instructions=messages[0]["content"], tools=tools, variant=policy)
    name, tasks = os.urandom(8).hex(), [each["content"] for each in messages if each["role"] == "user"]
    events = []
    reasons = {(await agent.run(task, conversation=name, on_event=events.append)).reason for task in tasks}
    mended = [each for each in events if each.KIND in ("repair", "second_look")]
    provider.close()
    refused = sum(bool(window) and each.tokens > window for each in provider.requests)
    return Played(
        not replies and reasons == {"answered"}, provider.faults, refused, *_traffic(provider.requests), mended
    )


def _traffic(requests):
    """Tokens sent, and those that repeat the beginning of an earlier request."""
    texts = [json.dumps([each.get("tools", []), each["messages"]], ensure_ascii=False) for each in requests]
    shared = [max((len(_common(text, old)) for old in texts[:n]), default=0) for n, text in enumerate(texts)]
    return sum(map(len, texts)) // 4, sum(shared) // 4


def _common(one, other):
    return os.path.commonprefix([one, other])  # noqa: RUF071
