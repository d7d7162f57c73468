import asyncio
import json
from collections import Counter

import pytest
from inline_snapshot import snapshot
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF
from opentelemetry.trace import StatusCode

from harness import tool
from support.provider import Raw, Say, call, refusal
from support.spans import span_tree
from support.telemetry import events, lookup, span_text, the_journal, troubled_script

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


async def test_a_run_is_one_tree_and_the_journal_has_the_same_one(serve, agent_on, observed):
    result = await agent_on(serve(*troubled_script()), tools=[lookup], name="support").run("Go.")

    assert span_tree(observed.spans()) == snapshot("""\
invoke_agent support outcome=success reason=answered
  step
    chat scripted status=server ERROR(server)
    retry target=model cause=server
    chat scripted
    execute_tool lookup status=error ERROR(RuntimeError)
      retry target=tool cause=error (x2)
    execute_tool lookup status=refused
  step
    chat scripted
    execute_tool _unknown status=unknown_tool ERROR(unknown_tool)
    execute_tool lookup status=invalid_arguments ERROR(invalid_arguments)
  step
    chat scripted
    execute_tool lookup
  step
    chat scripted
  terminate reason=answered
""")
    assert {f"{span.context.trace_id:032x}" for span in observed.spans()} == {result.trace_id}
    assert [(e.title, e.span_id, e.parent_id, e.started, e.ended) for e in events(result.run_id) if e.HAS_SPAN] == [
        (s.name, f"{s.context.span_id:016x}", f"{s.parent.span_id:016x}" if s.parent else "", s.start_time, s.end_time)
        for s in observed.spans()
    ]


@pytest.mark.parametrize(
    ("script", "ending", "status", "cause"),
    [
        (["Done."], ("success", "answered", "none"), StatusCode.UNSET, None),
        ([call("lookup", {"key": "crash"}), "No idea."], ("partial", "answered", "tool"), StatusCode.ERROR, "corrupt"),
        ([refusal(503, "Overloaded.")], ("failure", "model_error", "system"), StatusCode.ERROR, "Overloaded"),
    ],
)
async def test_the_root_carries_every_search_key(serve, agent_on, observed, script, ending, status, cause):
    agent = agent_on(serve(*script), tools=[lookup], policy={"name": "mine"})
    result = await agent.run("Go.", run_id="run-1", user="u7", tags=["team=blue", "canary"])

    (root,) = observed.spans("invoke_agent")
    assert tuple(root.attributes[f"harness.{word}"] for word in ("outcome", "reason", "blame")) == ending
    keys = {"run_id": "run-1", "variant": "mine", "user": "u7", "tag.team": "blue", "tag.canary": "true"}
    assert {key: root.attributes[f"harness.{key}"] for key in keys} == keys
    assert root.status.status_code == status
    if cause:
        assert cause in root.status.description
        assert root.status.description == result.cause


async def test_a_chat_span_follows_the_genai_conventions(serve, agent_on, observed):
    usage = {"prompt_tokens": 30, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 20}}
    provider = serve(Say("Done.", usage=usage))
    await agent_on(provider, model={"temperature": 0}).run("Go.")

    expected = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "scripted",
        "gen_ai.request.temperature": 0,
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.input_tokens": 30,
        "gen_ai.usage.output_tokens": 5,
        "gen_ai.usage.cache_read.input_tokens": 20,
        "server.port": provider.server_port,
    }
    (chat,) = observed.spans("chat")
    assert {name: chat.attributes.get(name) for name in expected} == expected


async def test_a_retry_span_covers_the_wait(serve, agent_on, observed):
    await agent_on(serve(refusal(503, "Busy."), "Done."), policy={"retry_seconds": 0.1}).run("Go.")

    (failed, succeeded), (retry,) = observed.spans("chat"), observed.spans("retry")
    assert failed.end_time <= retry.start_time < retry.end_time <= succeeded.start_time
    assert (retry.end_time - retry.start_time) / 1e9 >= retry.attributes["harness.wait_seconds"] - 0.005 > 0


@pytest.mark.parametrize("sync", [False, True])
async def test_a_run_nests_under_the_callers_span(serve, agent_on, observed, sync):
    agent = agent_on(serve("Done."))
    with observed.tracer_provider.get_tracer("app").start_as_current_span("request") as request:
        result = agent.run_sync("Go.") if sync else await agent.run("Go.")

    assert span_tree(observed.spans()) == snapshot("""\
request
  invoke_agent agent outcome=success reason=answered
    step
      chat scripted
    terminate reason=answered
""")
    assert result.trace_id == f"{request.context.trace_id:032x}"


async def test_an_agent_called_by_a_tool_is_nested(serve, agent_on, observed):
    inner = agent_on(serve("Inner."), name="inner")

    async def ask() -> str:
        """Ask the other agent."""
        return (await inner.run("Go.")).output

    await agent_on(serve(call("ask"), "Outer."), tools=[ask], name="outer").run("Go.")

    assert span_tree(observed.spans()) == snapshot("""\
invoke_agent outer outcome=success reason=answered
  step
    chat scripted
    execute_tool ask
      invoke_agent inner origin=nested outcome=success reason=answered
        step
          chat scripted
        terminate reason=answered
  step
    chat scripted
  terminate reason=answered
""")
    assert observed.total("harness_tasks_total", agent="inner", origin="nested") == 1
    assert observed.total("harness_tasks_total", origin="live") == 1


async def test_row_39_parallel_tools_in_threads_stay_in_the_trace(serve, agent_on, observed):
    @tool(idempotent=True)
    def fetch(name: str) -> str:
        """Fetch something."""
        with observed.tracer_provider.get_tracer("app").start_as_current_span(f"query {name}"):
            return name

    calls = [call("fetch", {"name": name}, id=name) for name in "abc"]
    await agent_on(serve(calls, "Done."), tools=[fetch]).run("Go.")

    assert span_tree(observed.spans(), "gen_ai.tool.call.id") == snapshot("""\
invoke_agent agent outcome=success reason=answered
  step
    chat scripted
    execute_tool fetch gen_ai.tool.call.id=a
      query a
    execute_tool fetch gen_ai.tool.call.id=b
      query b
    execute_tool fetch gen_ai.tool.call.id=c
      query c
  step
    chat scripted
  terminate reason=answered
""")
    assert len({span.context.trace_id for span in observed.spans()}) == 1


async def test_row_39_runs_at_once_keep_their_own_traces(serve, agent_on, observed):
    provider = serve(lambda request: "Done." if request.results else call("lookup", {"key": "a"}))
    agent = agent_on(provider, tools=[lookup])
    results = await asyncio.gather(*(agent.run("Go.") for _ in range(10)))

    assert Counter(f"{s.context.trace_id:032x}" for s in observed.spans()) == {r.trace_id: 7 for r in results}


async def test_sampling_changes_neither_metrics_nor_the_journal(serve, agent_on, observed):
    sampled = await agent_on(serve(*troubled_script()), tools=[lookup], name="on").run("Go.")
    observed.exporter.clear()
    observed.tracer_provider = TracerProvider(sampler=ALWAYS_OFF)
    observed.tracer_provider.add_span_processor(SimpleSpanProcessor(observed.exporter))
    dropped = await agent_on(serve(*troubled_script()), tools=[lookup], name="off").run("Go.")

    assert observed.spans() == []
    assert Counter(e.KIND for e in events(dropped.run_id)) == Counter(e.KIND for e in events(sampled.run_id))
    for counter in ("tasks", "steps", "model_calls", "tool_calls", "retries", "terminations"):
        name = f"harness_{counter}_total"
        assert observed.total(name, agent="off") == observed.total(name, agent="on") > 0


async def test_without_a_tracer_the_journal_still_has_a_tree(serve, agent_on, observed):
    observed.tracer_provider = None
    result = await agent_on(serve(*troubled_script()), tools=[lookup]).run("Go.")

    *children, root = (event for event in events(result.run_id) if event.HAS_SPAN)
    ids = {event.span_id for event in (*children, root)}
    assert len(ids) == len(children) + 1
    assert {event.parent_id for event in children} <= ids
    assert len(result.trace_id) == 32
    assert int(result.trace_id, 16) > 0


@pytest.mark.parametrize("setting", [None, "NO_CONTENT", "SPAN_ONLY", "span_and_event"])
async def test_row_42_content_is_on_spans_only_when_asked_for(serve, agent_on, observed, monkeypatch, setting):
    if setting:
        monkeypatch.setenv(CAPTURE, setting)
    provider = serve(call("lookup", {"key": "plum"}), "The answer is pear.")
    await agent_on(provider, tools=[lookup]).run("Find the quince.")

    asked = setting not in (None, "NO_CONTENT")
    assert [word in span_text(observed.spans()) for word in ("quince", "plum", "value of", "pear")] == [asked] * 4
    if asked:
        assert json.loads(observed.spans("chat")[-1].attributes["gen_ai.output.messages"]) == [
            {"role": "assistant", "parts": [{"type": "text", "content": "The answer is pear."}]}
        ]


async def test_row_41_spans_stay_small_and_keep_their_attributes(serve, agent_on, observed, monkeypatch):
    monkeypatch.setenv(CAPTURE, "SPAN_ONLY")
    huge = "\N{TEAPOT}" * 30_000

    @tool(idempotent=True)
    async def dump(text: str) -> str:
        """Return much text."""
        return huge

    calls = [call("dump", {"text": huge[:500]}, id=f"{n}{'x' * 30_000}") for n in range(6)]
    choice = {"message": {"content": huge, "tool_calls": calls}, "finish_reason": "tool_calls"}
    reply = Raw(json.dumps({"id": huge, "model": huge, "choices": [choice], "usage": {"prompt_tokens": 9}}))
    agent = agent_on(serve(reply, "Done."), tools=[dump], model={"context_window": 10**7})
    result = await agent.run("Go.", user="u" * 200, tags=[f"tag{n}={'v' * 100}" for n in range(32)])

    assert len(observed.spans("execute_tool")) == 6
    for span in observed.spans():
        assert span.dropped_attributes == 0
        assert len(span_text([span]).encode()) < 100_000
    assert observed.spans("chat")[0].attributes["gen_ai.usage.input_tokens"] == 9
    assert events(result.run_id, "chat")[0].messages[0].text == huge


async def test_row_41_many_tags_evict_nothing_from_the_root(serve, agent_on, observed):
    tags = [f"tag{n}={'v' * 1000}" for n in range(200)]
    result = await agent_on(serve("Done.")).run("Go.", user="u" * 4000, tags=tags)

    (root,) = observed.spans("invoke_agent")
    assert (root.dropped_attributes, root.attributes["harness.outcome"]) == (0, "success")
    assert len(span_text([root]).encode()) < 100_000
    assert the_journal().get(result.run_id).tag_list == tags


async def test_jaegers_genai_tab_begins_its_line_of_attributes_with_the_cause(serve, agent_on, observed):
    """Jaeger UI 2.20 opens a span with any gen_ai key on a tab that shows only those keys, sorted."""
    provider = serve(refusal(503, "Overloaded."), call("lookup", {"key": "crash"}), "No idea.")
    await agent_on(provider, tools=[lookup]).run("Go.", conversation="c")

    failed = [span for span in observed.spans() if not span.status.is_ok]
    assert [span.name.split()[0] for span in failed] == ["chat", "execute_tool", "invoke_agent"]
    for span in failed:
        first = min(key for key in span.attributes if key.startswith("gen_ai."))
        assert span.attributes[first] == span.status.description
    assert all("gen_ai._cause" not in span.attributes for span in observed.spans() if span.status.is_ok)
