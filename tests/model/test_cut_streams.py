"""However a reply is cut into deltas, lines and packets, it is the same reply."""

import json
import random

import pytest

from harness.model.request import Request
from harness.model.transport import Response
from harness.model.wires import chat
from harness.model.wires.reading import feed
from harness_telemetry.messages import ToolSpec

TOOLS = tuple(ToolSpec(name, "", {}) for name in ("tide", "tide_table", "aa"))
TEXTS = [
    "  Plain 你好 🌊 <b>",
    "\n<think>Is it `</think>`? 🌊\n```\n9\n```</think>\n\nFour, not </think>.",
    "<think>a</think><think>b</think>Four.",
    "<think>never closed </thi",
    '<think>End with "</think>" or r".*</think>", then `ls`</think>`ls` lists.',
    "<thin ice",
    "<thi",
    "Nine? No.\n</think>\nFour.",
]
USAGE = {"prompt_tokens": 90, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 8}, "cost": 0.5}


def cut(rng, whole, most=6):
    places = sorted(rng.sample(range(1, len(whole)), min(rng.randrange(most), len(whole) - 1)))
    return [whole[start:end] for start, end in zip([0, *places], [*places, len(whole)], strict=True)]


def cut_text(rng, text):
    """As a server in JavaScript would, which can cut a surrogate pair."""
    return cut(rng, text.replace("🌊", "\ud83c\udf0a"), rng.choice([3, 80]))


def message_of(rng):
    arguments = json.dumps({"port": {"name": "Dover 🌊 }{"}}, ensure_ascii=False)
    calls = [
        {
            "id": f"call_{index}xyz",
            "function": {"name": rng.choice(TOOLS).name, "arguments": arguments},
            "extra_content": {"google": {"thought_signature": "c2lnbmVk"}},
        }
        for index in range(rng.randrange(4))
    ]
    message = {"content": rng.choice(TEXTS), "tool_calls": calls}
    if rng.random() < 0.5:
        message["reasoning"] = "so so 🌊"
        message["reasoning_details"] = [
            {"type": "reasoning.text", "index": 0, "text": "haha", "signature": "c2ln"},
            {"type": "reasoning.encrypted", "index": 1, "data": "ZGF0YQ=="},
        ]
    return message


def deltas_of(rng, message):
    yield from (
        {name: each} for name in ("reasoning", "content") if name in message for each in cut_text(rng, message[name])
    )
    for block in message.get("reasoning_details", ()):
        head = {"type": block["type"], "index": block["index"]}
        for name in ("text", "signature", "data"):
            yield from (
                {"reasoning_details": [{**head, name: each}]}
                for each in (cut(rng, block[name]) if name in block else ())
            )
    indexing, fresh_ids = rng.choice(["own", "shared", "none"]), rng.random() < 0.3
    for index, call in enumerate(message["tool_calls"]):
        pieces = [{"id": each} for each in cut(rng, call["id"])]
        pieces += [{"function": {"name": each}} for each in cut(rng, call["function"]["name"])]
        signature = call["extra_content"]["google"]["thought_signature"]
        pieces += [{"extra_content": {"google": {"thought_signature": each}}} for each in cut(rng, signature)]
        for each in cut_text(rng, call["function"]["arguments"]):
            pieces.append({"function": {"arguments": each}, "id": f"t{rng.random()}" if fresh_ids else None})
        place = {"own": {"index": index}, "shared": {"index": 0}, "none": {}}[indexing]
        yield from ({"tool_calls": [place | each]} for each in pieces)


def stream_of(rng, message):
    chunks = [{"choices": [{"delta": each}]} for each in deltas_of(rng, message)]
    chunks.append({"choices": [{"finish_reason": "stop", **rng.choice([{}, {"message": message}])}]})
    chunks += [{"usage": {name: USAGE[name]}} for name in rng.sample(list(USAGE), len(USAGE))]
    end, indent = rng.choice(["\n", "\r", "\r\n"]), rng.choice([None, 1])
    gap = end if indent or rng.random() < 0.7 else ""
    events = [json.dumps(each, indent=indent, ensure_ascii=False).split("\n") for each in chunks]
    body = "".join("".join(f"data: {line}{end}" for line in lines) + gap for lines in [*events, ["[DONE]"]])
    return cut(rng, (rng.choice(["", "\ufeff"]) + body).encode(errors="backslashreplace"), 400)


async def read(packets, kind):
    async def chunks():
        for each in packets:
            yield each

    heard = []
    reader = chat.reader(Request((), TOOLS, on_text=heard.append))
    await feed(reader, Response(200, {"content-type": kind}, chunks()), False, lambda: None)
    return reader.finish(None), "".join(heard)


@pytest.mark.unmeasured
@pytest.mark.parametrize("seed", range(5))
async def test_any_cutting_of_a_reply_gives_the_same_reply(seed):
    rng = random.Random(seed)
    for _ in range(100):
        message = message_of(rng)
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}], "usage": USAGE})
        whole, heard_whole = await read([body.encode()], "application/json")
        streamed, heard = await read(stream_of(rng, message), "text/event-stream")
        assert streamed == whole
        assert [each.name for each in whole.calls] == [each["function"]["name"] for each in message["tool_calls"]]
        assert heard_whole == whole.text
        assert heard == (message["content"] if message["content"].startswith("Nine") else whole.text)


async def calls_in(pieces):
    chunks = [{"choices": [{"delta": {"tool_calls": [each]}}]} for each in pieces]
    chunks.append({"choices": [{"finish_reason": "tool_calls"}]})
    reply, _ = await read([f"data: {json.dumps(each)}\n\n".encode() for each in chunks], "text/event-stream")
    return [(each.name, json.loads(each.arguments)) for each in reply.calls]


@pytest.mark.parametrize("seed", range(3))
async def test_a_new_id_and_the_name_on_every_fragment_add_no_call(seed):
    rng = random.Random(seed)
    for _ in range(200):
        calls = [
            (rng.choice(TOOLS).name, rng.choice([{}, {"order": 7}, {"a": {"b": [{}, {"c": "{} }{"}]}}]))
            for _ in range(rng.randint(1, 3))
        ]
        indexing, pieces = rng.choice(["own", "shared", "none"]), []
        for index, (name, arguments) in enumerate(calls):
            fragments = cut(rng, json.dumps(arguments), rng.choice([2, 12]))
            for _ in range(rng.randrange(4)):
                fragments.insert(rng.randint(0, len(fragments)), "")
            place = {"own": {"index": index}, "shared": {"index": 0}, "none": {}}[indexing]
            pieces += [
                place | {"id": f"t{rng.random()}", "function": {"name": name, "arguments": each}} for each in fragments
            ]
        assert await calls_in(pieces) == calls, pieces


async def test_a_call_without_arguments_counts_where_ids_are_steady():
    heads = [{"index": 0, "id": each, "function": {"name": "tide", "arguments": ""}} for each in "abc"]
    pieces = [*heads[:2], {"index": 0, "function": {"arguments": '{"at": 7}'}}, heads[2]]
    assert await calls_in(pieces) == [("tide", {}), ("tide", {"at": 7}), ("tide", {})]
