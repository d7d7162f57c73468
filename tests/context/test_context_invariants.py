"""For any history and variant, a request is well formed, keeps the task and fits, or the run fails with the sizes.

The provider counts in its own way, so an estimate can be a little low. The run must then get over the refusal.
"""

import asyncio
import json
import os
import re

import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from harness import Agent, Model, Variant, tool
from support.provider import Say, call, refusal

FILLERS = ["word ", "汉字", '{"a": 1}, ', "x"]
sizes = st.one_of(st.integers(0, 60), st.integers(0, 600), st.integers(0, 6000))
calls = st.tuples(
    st.sampled_from(["read", "read", "write", "invented"]), sizes, st.sampled_from(FILLERS), st.integers(0, 300)
)
tasks = st.tuples(st.integers(0, 500), st.lists(st.lists(calls, min_size=1, max_size=4), max_size=14))


async def give(size: int, filler: str, padding: str) -> str:
    """Give text."""
    return filler * size


TOOLS = [tool(give, name="read", idempotent=True), tool(give, name="write")]
TOKEN = re.compile(r"[A-Za-z]{1,9}|[0-9]{1,3}|[^\w\s]{1,3}|\S")


def tokens(request):
    """The provider's own count, from the body that it received. It shares nothing with the harness's."""
    messages = request["messages"]
    functions = [each["function"] for message in messages for each in message.get("tool_calls", ())]
    texts = [request.text, *(f"{each['name']} {each['arguments']}" for each in functions)]
    texts += map(json.dumps, request.get("tools", ()))
    return 4 * len(messages) + 8 * len(functions) + sum(len(TOKEN.findall(text)) for text in texts)


@pytest.fixture
def provider(serve):
    """One for all of a test's examples."""
    return serve()


# Our vocabulary counts Chinese higher than this provider does, so the estimate is low once other text has replaced it.
CHINESE, JSON = FILLERS[1:3]
CHANGE_OF_SCRIPT = [
    [("write", 297, CHINESE, 43)],
    [("invented", 21, "word ", 151), ("invented", 172, JSON, 110)],
    [("invented", 287, JSON, 160), ("write", 974, "x", 53)],
    [("invented", 2, "x", 76)],
    [("read", 48, "word ", 93), ("read", 32, CHINESE, 8)],
    [("read", 8, "x", 191)],
    [("read", 81, CHINESE, 116)],
    [("write", 1160, CHINESE, 140)],
    [("invented", 159, JSON, 146), ("read", 293, JSON, 287), ("write", 3174, CHINESE, 273)],
]


@pytest.mark.unmeasured
@pytest.mark.parametrize("name", ["bare", "classic", "default"])
@settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],  # shrinking one of these takes minutes
)
@example(conversation=[(242, CHANGE_OF_SCRIPT)], window=1329, aside=refusal(400, "No."))
@given(
    conversation=st.lists(tasks, min_size=1, max_size=3),
    window=st.integers(500, 5000),
    aside=st.sampled_from(["Some notes on the work.", "long " * 700, refusal(400, "No.")]),
)
def test_every_request_is_whole_and_fits(provider, name, conversation, window, aside):
    script = []

    def reply(request):
        usage = {"prompt_tokens": tokens(request), "completion_tokens": 7}
        if tokens(request) > window:
            return refusal(400, f"This model's maximum context length is {window} tokens.")
        if "tools" not in request:
            return Say(aside, usage=usage) if isinstance(aside, str) else aside
        if not script:
            return Say("Done.", usage=usage)
        asked = [call(t, {"size": n, "filler": f, "padding": "pad " * p}) for t, n, f, p in script.pop(0)]
        return Say(calls=asked, usage=usage)

    variant = Variant.load(name).replace(max_steps=20, stuck="never")
    provider.script[:], provider.faults[:] = [reply], []
    model = Model("scripted", base_url=provider.url, context_window=window)
    agent = Agent(model, tools=TOOLS, variant=variant, instructions="Be brief.", constraints=["Be kind."])
    key = os.urandom(8).hex()
    for number, (length, steps) in enumerate(conversation):
        script[:], provider.requests[:], events = steps, [], []
        task = f"Task {number}. " + "more " * length
        result = asyncio.run(agent.run(task, conversation=key, on_event=events.append))
        assert provider.faults == []
        for request, chat in zip(provider.requests, (each for each in events if each.KIND == "chat"), strict=True):
            asked = [each["content"] for each in request["messages"] if re.match(r"Task \d\. ", each["content"])]
            assert chat.purpose == "summarize" or asked[-1] == task
            assert chat.estimated_tokens < window
            assert tokens(request) <= window * 1.05
        assert sum(tokens(each) > window for each in provider.requests) <= 1
        if result.reason != "answered":
            assert result.reason == "context_exhausted"
            assert re.search(r"needs about [\d,]+ tokens .* holds [\d,]+", result.cause)
            assert name == "bare" or length + 400 > window * 0.9
