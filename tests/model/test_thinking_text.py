"""Thinking that a server leaves in the text."""

import pytest

from support.provider import Say
from support.watched import watch

both_ways = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


@both_ways
@pytest.mark.parametrize("start", ["<think>Nine?</think>", "\n<think>\nNine?\n</think>\n\n", "Nine?</think>"])
async def test_thinking_is_kept_apart_from_the_answer(serve, agent_on, streamed, start):
    run = await watch(agent_on(serve(f"{start}Four."), {"stream": streamed}))
    assert run.result.output == "Four."
    assert run.of("chat")[0].messages[0].reasoning == {"reasoning_content": "Nine?"}


async def test_a_stream_withholds_the_block(serve, agent_on):
    items = [each async for each in agent_on(serve("<think>Nine?</think>\nFour boxes.")).stream("Count.")]
    assert "".join(each for each in items if isinstance(each, str)) == "Four boxes."


@both_ways
async def test_a_block_that_never_closes_is_no_answer(serve, agent_on, streamed):
    run = await watch(agent_on(serve(Say("<think>Nine, or", finish="length"), "Four."), {"stream": streamed}))
    assert (run.statuses("chat"), run.result.output) == (["empty", "ok"], "Four.")


@pytest.mark.parametrize(
    "answer",
    [
        "Qwen writes <think>its thoughts</think> first.",
        "It ends with `</think>`, then answers.",
        "The tag </think> ends it.",
        "Split on '</think>' first.",
        "It ends with </think>",
        "Like this:\n```\nhmm\n</think>\nFour\n```",
        '{"tag": "a</think>b"}',
    ],
)
async def test_an_answer_that_quotes_the_tag_stays_whole(serve, agent_on, answer):
    assert (await agent_on(serve(answer)).run("Explain.")).output == answer
