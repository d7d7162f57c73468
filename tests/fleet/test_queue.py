import asyncio
import json
import os
import re
import signal
import subprocess
import uuid
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from harness import UsageError
from harness.fleet import TaskQueue
from support.cli import harness, on, started, wait_for
from support.exporter import serving
from support.fleet import temporal_server
from support.otlp import Receiver, dead_endpoint
from support.provider import call, refusal
from support.services import free_port
from support.telemetry import events, the_journal

TOOLS = '''
import asyncio, os
from harness import ToolContext, tool

@tool(approval=lambda what: what == "large", timeout=100)
async def pay(what: str, context: ToolContext) -> str:
    """Pay."""
    with open("paid", "a") as file:
        print(context.run_id, os.getpid(), file=file)
    await asyncio.sleep({"slow": 3, "endless": 99}.get(what, 0.3))
    return "paid"
'''


def payer(request):
    task = request["messages"][0]["content"]
    return request.results[-1] if request.results else call("pay", {"what": task})


def paid():
    return [line.split() for line in Path("paid").read_text().splitlines()]


@pytest.fixture(scope="module")
def address():
    with temporal_server() as found:
        yield found


@pytest.fixture
def worker(address, monkeypatch):
    """Starts workers on a queue of this test's own."""
    monkeypatch.setenv("HARNESS_TEMPORAL", address)
    monkeypatch.setenv("HARNESS_QUEUE", queue := uuid.uuid4().hex)
    Path("tools.py").write_text(TOOLS)
    Path("paid").touch()
    with ExitStack() as stack:

        def start(provider, *flags):
            command = "worker", *on(provider), "--tools", "tools.py", *flags
            return stack.enter_context(started(*command, stderr=subprocess.DEVNULL))

        start.connect = lambda: TaskQueue.connect(address, queue)
        yield start


@pytest.mark.timeout(400)
async def test_200_tasks_outlive_a_kill_a_freeze_and_a_restart_of_postgres(on_postgres, worker, serve):
    provider, queue = serve(payer), await worker.connect()
    killed, frozen, _ = [worker(provider, "--concurrency", 5) for _ in range(3)]
    ids = await asyncio.gather(*(queue.submit("small") for _ in range(200)))

    def interrupt(process, number):
        def writes():
            return sum(pid == str(process.pid) for _, pid in paid())

        before = writes()
        wait_for(lambda: writes() > before)
        process.send_signal(number)

    def is_rid_of(process):
        return not [run for run in the_journal().select("outcome = ''") if f"|{process.pid}@" in run.owner]

    interrupt(killed, signal.SIGKILL)
    interrupt(frozen, signal.SIGSTOP)
    on_postgres.restart()
    wait_for(lambda: is_rid_of(frozen))
    frozen.send_signal(signal.SIGCONT)
    results = [await queue.result(each) for each in ids]

    assert Counter(each.outcome for each in results) == {"success": 200}
    times_paid = Counter(run_id for run_id, _ in paid())
    assert max(times_paid.values()) == 1
    assert all("unknown" in each.output or (each.output, times_paid[each.run_id]) == ("paid", 1) for each in results)
    with serving() as served:
        assert served.total("harness_tasks_total") == served.total("harness_tasks_total", outcome="success") == 200
        assert served.total("harness_takeovers_total") >= 2
        assert served.total("harness_tasks_in_flight") == 0
    assert frozen.poll() is None


def test_one_id_runs_once_and_its_trace_starts_at_the_submitter(worker, serve, monkeypatch):
    with Receiver() as receiver:
        for name, value in receiver.env.items():
            monkeypatch.setenv(name, value)
        assert harness("submit", "small", "--run-id", "once").out == "once\n"
        worker(serve(payer))
        first, second = (harness("submit", "small", "--run-id", "once", "--wait", "--json").json for _ in range(2))
        wait_for(lambda: any(span.kind == "invoke_agent" for span in receiver.spans))

    assert (first["output"], second, len(paid())) == ("paid", first, 1)
    (root,) = (span for span in receiver.spans if span.kind == "invoke_agent")
    assert [span.name for span in receiver.spans if span.span_id == root.parent_id] == ["submit"]


async def test_an_outage_is_resumed_a_bounded_number_of_times_and_other_failures_never(worker, serve):
    asked = Counter()

    def reply(request):
        asked[task := request.text] += 1
        return "Done." if (task, asked[task]) == ("brief", 2) else refusal(400 if task == "hopeless" else 503, "No.")

    worker(serve(reply), "--variant", "bare", "--outage-retries", 1)
    queue = await worker.connect()
    ids = [await queue.submit(task) for task in ("brief", "long", "hopeless")]

    assert [(await queue.result(each)).blame for each in ids] == ["none", "system", "harness"]
    assert asked == {"brief": 2, "long": 2, "hopeless": 1}
    assert [[each.counted for each in events(run_id, "invoke_agent")] for run_id in ids] == [
        [False, True],
        [False, True],
        [True],
    ]


async def test_a_paused_run_holds_no_worker_and_a_suite_is_graded(worker, serve):
    worker(serve(payer), "--concurrency", 1)
    Path("suite.csv").write_text("id,task,equals\na,large,paid\nb,small,paid\nc,small,other")
    results = harness("submit", "--suite", "suite.csv", "--run-id", "s", "--wait", "--json").json
    assert [each["reason"] for each in results] == ["approval", "answered", "check_failed"]

    assert harness("approve", "s-a").status == 0
    assert (await (await worker.connect()).result("s-a")).outcome == "success"
    assert [each.cause for each in events("s-a", "dequeue")] == ["submit", "approval"]


async def test_the_viewer_puts_a_run_back_in_its_queue_once_every_call_is_decided(worker, serve):
    worker(serve([call("pay", {"what": "large"}), call("pay", {"what": "large"})], "Paid once."))
    queue = await worker.connect()
    first, second = (await queue.result(run_id := await queue.submit("Pay twice."))).pending

    def decide(served, verdict, pending):
        url = f"{served.viewer}/review?run={run_id}"
        form = dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', httpx.get(url).text))
        form |= {"verdict": verdict, "call": pending.call}
        return httpx.post(url, data=form, follow_redirects=True, timeout=30)

    with dead_endpoint() as nowhere, serving("--review", "--temporal", nowhere.removeprefix("http://")) as served:
        assert "Temporal does not answer" in decide(served, "approve", first).text
    assert [each.status for each in events(run_id, "approval")] == ["requested"] * 2
    with serving("--review") as served:
        assert "Approve ticked calls" in decide(served, "approve", first).raise_for_status().text
        decide(served, "deny", second).raise_for_status()
    assert ((await queue.result(run_id)).output, len(paid())) == ("Paid once.", 1)
    assert [each.cause for each in events(run_id, "dequeue")] == ["submit", "approval"]


async def test_a_queued_task_keeps_its_history_and_its_answer(worker, serve):
    worker(provider := serve("It is 4."))
    talk = [("system", "Be brief."), ("user", "Hi."), ("assistant", "Hello."), ("user", "2+2?")]
    messages = [{"role": role, "content": text} for role, text in talk]
    Path("suite.json").write_text(json.dumps([{"chat": messages, "ideal": each} for each in (4, 5)]))
    results = harness("submit", "suite.json", "--task-column", "chat", "--wait", "--json").json
    assert [each["reason"] for each in results] == ["answered", "check_failed"]
    first, *turns = provider.requests[0]["messages"]
    assert (first["content"].startswith("Be brief."), turns) == (True, messages[1:])


async def test_sigterm_drains_and_hands_over_what_is_left(worker, serve):
    Path("tools.py").write_text(f"{TOOLS}\ndel asyncio.SelectorEventLoop.add_signal_handler  # as on Windows\n")
    provider, queue = serve(payer), await worker.connect()
    leaving = worker(provider, "--drain", 8)
    slow, endless = [await queue.submit(task) for task in ("slow", "endless")]
    wait_for(lambda: len(paid()) == 2)
    leaving.terminate()

    assert (leaving.wait(60), the_journal().get(slow).outcome) == (0, "success")
    worker(provider)
    assert ((await queue.result(slow)).output, "unknown" in (await queue.result(endless)).output) == ("paid", True)
    assert [(each.outcome, each.counted) for each in events(endless, "invoke_agent")] == [
        ("cancelled", False),
        ("success", True),
    ]


async def test_a_run_is_cancelled_and_counted_under_way_or_between_attempts(worker, serve):
    worker(
        serve(lambda request: refusal(503, "No.") if request.text == "down" else payer(request)), "--variant", "bare"
    )
    queue = await worker.connect()
    ids = [await queue.submit(task) for task in ("endless", "down")]
    wait_for(lambda: paid() and events(ids[1], "invoke_agent"))
    await queue.cancel(ids[1])
    assert harness("cancel", ids[0]).status == 0

    assert [(await queue.result(each)).outcome for each in ids] == ["cancelled"] * 2
    assert [[e.outcome for e in events(each, "invoke_agent") if e.counted] for each in ids] == [["cancelled"]] * 2


def test_a_missing_temporal_is_one_sentence():
    assert "Temporal does not answer" in harness("submit", "Go.", "--temporal", f"127.0.0.1:{free_port()}").complaint


WHO = '''
from dataclasses import dataclass
from harness import ToolContext, tool

@dataclass
class Guest:
    name: str

@tool(idempotent=True)
def who(context: ToolContext[Guest]) -> str:
    """Say who it is."""
    return context.deps.name
'''


async def test_a_queued_run_takes_typed_deps_and_a_private_conversation(serve, worker, address):
    Path("who.py").write_text(WHO)
    provider = serve(
        lambda request: call("who") if request["messages"][-1]["role"] == "user" else "+".join(request.results)
    )
    worker(provider, "--tools", "who.py")
    queue = await TaskQueue.connect(address, os.environ["HARNESS_QUEUE"])
    turn = {"conversation": "c", "user": "ada", "private": True}
    for name, answer in (("Ada", "Ada"), ("Lovelace", "Ada+Lovelace")):
        assert (await queue.result(await queue.submit("Who?", deps={"name": name}, **turn))).output == answer
    with pytest.raises(UsageError, match="private"):
        await queue.result(await queue.submit("Who?", conversation="c", user="bo"))
