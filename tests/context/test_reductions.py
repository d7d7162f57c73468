"""Capping, masking, summarising and dropping, and what each leaves for the model."""

import itertools
import re

import pytest
from inline_snapshot import snapshot

from harness import Variant, tool
from support.pages import NOTES, acts, pager, reading
from support.provider import Say, call, refusal
from support.spans import span_tree
from support.watched import watch

SMALL = {"context_window": 2000}
both = pytest.mark.parametrize("name", ["classic", "default"])


def variant(name="default", **changes):
    return Variant.load(name).replace(**{"max_steps": 60, "retry_seconds": 0.001, "reflect": "never", **changes})


def strategies(run):
    return {each.strategy for each in run.of("context.trim")}


@both
async def test_rows_1_3_4_and_5_a_long_tool_chain_is_summarised_again_and_again(serve, agent_on, observed, name):
    provider = serve(reading(40), window=2000)
    agent = agent_on(provider, SMALL, tools=[pager()], variant=variant(name), instructions="Be brief.")
    run = await watch(agent, "Find the needle.")

    assert (run.ending, set(run.statuses("context.compress"))) == (("success", "answered", "none"), {"ok"})
    assert len(run.of("context.compress")) >= 2
    assert all(each["messages"][1]["content"] == "Find the needle." for each in acts(provider))
    assert [each["role"] for each in acts(provider)[-1]["messages"] if NOTES in each["content"]] == ["user"]
    assert all(each.tokens_after < each.tokens_before and each.dropped for each in run.of("context.compress"))
    assert observed.total("harness_context_compressions_total") == len(observed.spans("context.compress"))
    assert [each.about for each in run.of("warn")] == ["context"]


@pytest.mark.parametrize(
    ("aside", "status"),
    [(refusal(429, "Slow down"), "failed"), ("", "failed"), ("Ok.", "useless"), ("long " * 900, "useless")],
)
async def test_row_2_a_bad_summary_is_not_kept_and_a_trim_takes_its_place(serve, agent_on, aside, status):
    provider = serve(reading(14, aside))
    run = await watch(agent_on(provider, SMALL, tools=[pager()], variant=variant("classic")))

    assert (run.result.output, set(run.statuses("context.compress"))) == ("Done.", {status})
    assert f"summary_{status}" in {each.trigger for each in run.of("context.trim")}
    assert not any("Summary" in each.text or "Slow down" in each.text for each in acts(provider))


@pytest.mark.parametrize("aside", [NOTES, refusal(400, "No.")], ids=["summarised", "dropped"])
async def test_what_a_write_returned_outlives_its_turn(serve, agent_on, aside):
    async def pay() -> str:
        """Pay."""
        return "receipt R-77"

    read = reading(20, aside)
    provider = serve(lambda request: read(request) if len(provider.requests) > 1 else call("pay"))
    await agent_on(provider, SMALL, tools=[pay, pager()], variant=variant(mask=False)).run("Go.")

    assert "receipt R-77" not in acts(provider)[-1].results
    assert acts(provider)[-1].text.count("receipt R-77") == 1


async def test_a_summary_nests_its_request_and_a_trim_follows_one_that_failed(serve, agent_on, observed):
    asides = iter([NOTES, refusal(400, "No.")])
    read = reading(7)
    provider = serve(lambda request: read(request) if "tools" in request else next(asides))
    agent = agent_on(provider, SMALL, tools=[pager()], variant=variant(mask=False), constraints=["No refunds"])
    await agent.run("Go.")
    assert span_tree(observed.spans()) == snapshot("""\
invoke_agent agent outcome=success reason=answered
  step (x3)
    chat scripted
    execute_tool page
  step
    warn about=context
    chat scripted
    execute_tool page
  step
    chat scripted
    execute_tool page
  step
    context.compress trigger=reduce_at
      chat scripted purpose=summarize
    context.inject
    chat scripted
    execute_tool page
  step
    chat scripted
    execute_tool page
  step
    context.compress status=failed trigger=reduce_at ERROR(bad_request)
      chat scripted purpose=summarize status=bad_request ERROR(bad_request)
    context.trim strategy=truncate trigger=summary_failed
    context.inject
    chat scripted
  terminate reason=answered
""")


async def test_a_summary_is_asked_for_in_characters_when_the_task_is_chinese(serve, agent_on):
    provider = serve(reading(14))
    await agent_on(provider, SMALL, tools=[pager()], variant=variant("classic")).run("请阅读所有页面并找出答案。")
    assert any("200 Chinese characters" in each.text for each in provider.requests)


async def test_row_10_default_only_appends_between_rare_reductions(serve, agent_on):
    provider = serve(reading(25))
    run = await watch(agent_on(provider, {"context_window": 6000}, tools=[pager()], variant=variant()))

    sent = [each["messages"] for each in acts(provider)]
    rewrites = sum(later[: len(earlier)] != earlier for earlier, later in itertools.pairwise(sent))
    assert (strategies(run), run.of("context.compress")) == ({"mask"}, [])
    assert 1 <= rewrites == len(run.of("context.trim")) <= 3


async def test_the_last_request_keeps_the_results_that_another_step_would_have_masked(serve, agent_on):
    unlimited = await watch(agent_on(serve(reading(14)), SMALL, tools=[pager()], variant=variant()))
    steps = next(each.step for each in unlimited.of("context.trim") if each.strategy == "mask") - 1
    run = await watch(agent_on(serve(reading(14)), SMALL, tools=[pager()], variant=variant(max_steps=steps)))
    assert (run.ending[1], strategies(run)) == ("max_steps", set())


async def test_a_model_that_cannot_wrap_up_leaves_each_result_once(serve, agent_on):
    numbers = iter((1, 2, 1))
    provider = serve(lambda request: call("page", {"number": next(numbers)}) if "tools" in request else "")
    result = await agent_on(provider, tools=[pager(words=1)], variant=variant(max_steps=3)).run("Go.")
    assert result.output.count("page returned") == 2


async def test_results_of_writes_are_never_masked(serve, agent_on):
    run = await watch(agent_on(serve(reading(14)), SMALL, tools=[pager(idempotent=False)], variant=variant()))
    assert "mask" not in strategies(run)
    assert run.of("context.compress")


async def test_row_9_a_huge_result_is_capped_on_arrival_and_can_be_searched_and_paged(serve, agent_on, observed):
    text = "".join(f"line {number}: nothing\n" for number in range(5000)).replace("2500: nothing", "2500: the Needle")

    def reply(request):
        if not request.results:
            return call("dump")
        result, offset = map(int, re.search(r"result=(\d+) .* offset=(\d+)", request.results[0]).groups())
        reads = [call("read_result", {"result": result, **more}) for more in ({"search": "needle"}, {"offset": offset})]
        return "Done." if request.results[1:] else [*reads, call("read_result", {"result": 99})]

    provider = serve(reply, window=4000)
    dump = tool(lambda: text, name="dump", description="Dump.", idempotent=True)
    run = await watch(agent_on(provider, {"context_window": 4000}, {"result_cap": "scaled"}, tools=[dump]))

    capped, found, page, missing = provider.requests[-1].results
    assert text.startswith(capped.partition("\n[Truncated")[0] + page.partition("\n[Go on")[0])
    assert (capped.endswith("line 4999: nothing"), "2500: the Needle" in found, "no result 99" in missing) == (
        True,
    ) * 3
    assert run.of("execute_tool")[0].messages[0].text == text
    assert [len(each["tools"]) for each in provider.requests] == [1, 2, 2]
    assert span_tree(observed.spans()) == snapshot("""\
invoke_agent agent outcome=success reason=answered
  step
    chat scripted
    execute_tool dump
  step
    context.trim strategy=cap trigger=result_over_cap
    chat scripted
    execute_tool read_result (x2)
    execute_tool read_result status=refused
  step
    warn about=context
    chat scripted
  terminate reason=answered
""")


@pytest.mark.parametrize(("name", "most", "least"), [("bare", 20_000, 10_000), ("classic", 2800, 2200)])
async def test_each_variant_has_its_own_cap(serve, agent_on, name, most, least):
    provider = serve(reading(1))
    await agent_on(provider, tools=[pager(words=3000)], variant=name).run("Go.")
    assert least < len(provider.requests[-1].results[0]) < most


async def test_many_results_at_once_are_cut_to_fit_and_short_ones_stay_whole(serve, agent_on):
    async def note() -> str:
        """Give a note."""
        return "a short note"

    provider = serve([call("note"), *(call("page", {"number": n}) for n in range(8))], "Done.", window=2000)
    run = await watch(agent_on(provider, SMALL, tools=[note, pager(words=350)]))
    assert (run.result.output, len(provider.requests[-1].results)) == ("Done.", 9)
    assert provider.requests[-1].results[0] == "a short note"


@pytest.mark.parametrize(
    ("task", "fact"), [("What is the zebra's code?", "zebra code 41"), ("斑马的编号是多少？", "斑马编号为41")]
)
async def test_the_window_slides_and_recalls_an_old_turn_by_keyword(serve, agent_on, task, fact):
    async def page(number: int) -> str:
        """Read a page."""
        return fact if number == 1 else f"filler {number}"

    provider = serve(reading(16))
    run = await watch(agent_on(provider, tools=[tool(page, idempotent=True)], variant=variant("classic")), task)

    assert provider.requests[-1].results == [fact, *(f"filler {number}" for number in range(6, 16))]
    assert strategies(run) == {"window"}


async def test_at_ninety_percent_the_last_five_turns_stay(serve, agent_on):
    provider = serve(reading(14))
    run = await watch(agent_on(provider, SMALL, tools=[pager()], variant=variant(reduce_at=None)))
    first = run.of("context.trim")[0]
    assert (first.strategy, first.trigger) == ("truncate", "truncate_at")
    assert len(provider.requests[first.step - 1].results) == 5


@pytest.mark.parametrize(("name", "reminded"), [("bare", "never"), ("classic", "always"), ("default", "after")])
async def test_constraints_are_restated_as_the_variant_says(serve, agent_on, name, reminded):
    provider = serve(reading(9))
    window = {"context_window": 2200} if name == "default" else {}
    run = await watch(agent_on(provider, window, tools=[pager()], variant=variant(name), constraints=["No refunds"]))

    copies = [each.text.count("No refunds") for each in acts(provider)]
    first = {"never": 10, "always": 1}.get(reminded) or run.of("context.inject")[0].step - 1
    assert copies[: first + 1] == [*[1] * first, 2][:10]


async def test_row_6_a_conversation_pins_its_current_task(serve, agent_on):
    provider = serve(lambda request: NOTES if "tools" not in request else "Answer. " * 100, window=2000)
    agent = agent_on(provider, SMALL, tools=[pager()])
    for number in range(20):
        assert (await agent.run(f"Task number {number}.", conversation="long")).outcome == "success"

    last = acts(provider)[-1]
    assert (last["messages"][-1]["content"], "Task number 0." in last.text) == ("Task number 19.", False)
    assert NOTES in last.text


@pytest.mark.parametrize(("reasoning", "limit"), [({}, 400), ({"reasoning_content": "Hm."}, None)])
async def test_a_summary_cannot_run_on_without_end_unless_the_model_reasons(serve, agent_on, reasoning, limit):
    pages = reading(8)
    provider = serve(lambda r: Say(calls=[line], extra=reasoning) if isinstance(line := pages(r), dict) else line)
    await agent_on(
        provider, tools=[pager()], model={"context_window": 1500}, policy={"mask": False, "stop_runaways": False}
    ).run("Read.")

    assert {request.get("max_tokens") for request in provider.requests if "tools" not in request} == {limit}
    assert not any("max_tokens" in request for request in acts(provider))


async def test_failed_calls_do_not_get_the_last_useful_result_masked(serve, agent_on):
    mistakes = [call("page", {f"wrong{number}": "word " * 60}) for number in range(4)]
    provider = serve(call("page", {"number": 1}), *mistakes, "Done.")
    policy = variant(result_cap="none", summarize=False, reduce_at=0.5, second_look=False)
    run = await watch(agent_on(provider, SMALL, tools=[pager(words=600)], variant=policy))

    assert max(each.fill for each in run.of("chat")) > policy.reduce_at
    assert provider.requests[-1].results[0].endswith("end-1")


async def test_the_reader_takes_the_latest_cut_result_unless_told_and_names_it_after_a_wrong_number(serve, agent_on):
    pages = [call("page", {"number": number}) for number in (1, 2)]
    reads = [call("read_result", {"search": "end-"}), call("read_result", {"result": 798})]
    provider = serve(*pages, reads, "Done.")
    await agent_on(provider, {"context_window": 8000}, tools=[pager(words=3000)]).run("Go.")

    _, second, found, refused = provider.requests[-1].results
    assert found.endswith("end-2")
    assert re.search(r"result=\d+", second)[0] in refused
