"""Servers differ in how much of the reasoning that goes back they count."""

import pytest

from support.pages import pager
from support.provider import Say, call
from support.watched import watch

THOUGHT = "well now " * 600  # 1,200 tokens


def thinker(habit, window=10**6):
    """Reads five pages, and then answers."""

    def reply(request):
        messages = request["messages"]
        last_user = max(at for at, each in enumerate(messages) if each["role"] == "user")
        counted = {"none": [], "recent": messages[last_user:], "all": messages}[habit]
        tokens = 100 + sum(len(each["content"].split()) + 12 for each in messages)
        tokens += sum(len(each.get("reasoning_content", "").split()) for each in counted)
        calls = [call("page", {"number": len(request.results)})] if len(request.results) < 5 else []
        usage = {"prompt_tokens": tokens if tokens <= window else window // 2, "completion_tokens": 1215}
        return Say("Done.", calls, extra={"reasoning_content": THOUGHT}, usage=usage)

    return reply


@pytest.mark.parametrize("habit", ["none", "recent", "all"])
@pytest.mark.parametrize("words", [400, 1200])
async def test_reasoning_that_a_server_leaves_out_is_no_overflow(serve, agent_on, habit, words):
    verdicts = iter([False, False, True])
    agent = agent_on(serve(thinker(habit)), tools=[pager(words=words)], checks=[lambda _: next(verdicts)])
    run = await watch(agent)
    assert (run.statuses("chat"), run.of("context.overflow")) == (["ok"] * 8, [])
    assert max(abs(run.of("chat")[at].estimate_error) for at in (3, 4, 5, 7)) < 0.1


@pytest.mark.parametrize("habit", ["recent", "all"])
async def test_the_estimate_loses_the_reasoning_of_dropped_turns(serve, agent_on, habit):
    policy = {"keep_turns": 2, "max_steps": 7, "reflect": "never"}
    run = await watch(agent_on(serve(thinker(habit)), tools=[pager(words=400)], policy=policy))
    assert run.of("context.trim")
    assert run.of("context.overflow") == []


@pytest.mark.parametrize(("habit", "window"), [("none", 2000), ("recent", 5000), ("all", 5000)])
async def test_a_true_cut_is_still_noticed(serve, agent_on, habit, window):
    run = await watch(agent_on(serve(thinker(habit, window)), tools=[pager(words=400)], policy={"max_steps": 7}))
    assert run.of("context.overflow")[0].noticed_by == "usage"
