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
        'Use re.sub(r".*</think>", "", s) or s.split(/</think>/)',
        "Use re.sub(r'.*</think>\\s*', '', s).",
        "The closing tag is **</think>**. Strip it.",
        "The closing tag is _</think>_ here.",
        "The closing tag is <code></think></code> here.",
        "Tags:\n- </think>\n- </answer>",
        "Like this:\n```\nhmm\n</think>\nFour\n```",
        '{"tag": "a</think>b"}',
    ],
)
async def test_an_answer_that_quotes_the_tag_stays_whole(serve, agent_on, answer):
    assert (await agent_on(serve(answer)).run("Explain.")).output == answer


@both_ways
@pytest.mark.parametrize(
    ("thought", "answer"),
    [
        ('I must end with "</think>" then. A draft.', "Final"),
        ("I end with '</think>', **</think>** or “</think>”. A draft.", "Final"),
        ('Try r".*</think>\\s*" on it. A draft.', "Final"),
        ("I will use `ls`", "`ls` lists files."),
        ("I will use `f()`", "`$x` holds it."),
        ('They said "hi."', '"Hi" it is.'),
        ('It is 5" wide, or "so', 'It is "wide".'),
        ("It is **four**", "**Four**"),
    ],
)
@pytest.mark.parametrize("start", ["<think>", ""])
async def test_only_a_tag_outside_quotes_ends_the_thinking(serve, agent_on, streamed, start, thought, answer):
    run = await watch(agent_on(serve(f"{start}{thought}</think>{answer}"), {"stream": streamed}))
    assert (run.result.output, run.of("chat")[0].messages[0].reasoning) == (answer, {"reasoning_content": thought})
