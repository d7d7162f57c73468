import csv
import json
import signal
import threading
from pathlib import Path

import pytest

from support.cli import finish, harness, on, started, wait_for
from support.provider import call, refusal
from support.telemetry import events, the_journal

TOOLS = '''
from harness import ToolContext, tool
seen = set()

@tool(idempotent=True)
def fetch(key: str, context: ToolContext) -> str:
    """Fetch a key."""
    if key.startswith("flaky") and context.run_id not in seen:
        seen.add(context.run_id)
        raise ConnectionError("reset")
    return key.upper()
'''
SECRET = "only-the-grader-knows"


def fetcher(request):
    task = next(each["content"] for each in request["messages"] if each["role"] == "user")
    if task.startswith("outage"):
        return refusal(402, "Insufficient Balance")
    return request.results[-1] if request.results else call("fetch", {"key": task})


def write_suite(*tasks):
    rows = [{"id": task, "task": task, "regex": f"{task.upper()}|{SECRET}"} for task in tasks]
    Path("suite.jsonl").write_text("\n".join(map(json.dumps, rows)))


@pytest.fixture
def command(serve):
    Path("tools.py").write_text(TOOLS)
    Path("quick.toml").write_text("retry_seconds = 0\ntool_timeout = 0.5")
    provider = serve(fetcher)
    return provider, ("compare", "suite.jsonl", *on(provider), "--tools", "tools.py")


def test_a_real_difference_is_found_reported_and_not_paid_for_twice(command):
    provider, compare = command
    write_suite(*(f"flaky{n}" for n in range(8)), "plain", "=<b>1</b>", "outage")
    flags = "--variant", "quick.toml", "--variant", "bare", "--repeats", 2

    done = harness(*compare, *flags, "--json", "--fail-if-worse", "--html", "r.html", "--csv", "r.csv")

    assert done.status == 1, done.err
    quick, bare = done.json["variants"]
    assert [(each["name"], each["runs"], each["successes"]) for each in (quick, bare)] == [
        ("quick", 22, 20),
        ("bare", 22, 4),
    ]
    assert (bare["failures_by_blame"], quick["retries"]) == ({"tool": 16, "system": 2}, pytest.approx(16 / 22))
    (found,) = done.json["comparisons"]
    assert (found["variant"], found["baseline"], found["verdict"]) == ("bare", "quick", "worse")
    assert (found["difference"], found["p_value"]) == pytest.approx((-8 / 11, 2 / 2**8))
    assert found["without_outages"]["difference"] == pytest.approx(-0.8)
    assert [each["task"] for each in done.json["flipped"]] == [f"flaky{n}" for n in range(8)]
    lost = done.json["flipped"][0]["under_variant"]
    assert lost["trace"].endswith(the_journal().get(lost["run_id"]).trace_id)
    assert {run.origin for run in the_journal().runs()} == {"experiment"}
    assert SECRET not in json.dumps(provider.requests)
    assert "bare is worse than quick" in Path("r.html").read_text()
    with Path("r.csv").open(encoding="utf-8-sig") as file:
        assert [row["task"] for row in csv.DictReader(file)].count("'=<b>1</b>") == 4

    paid = len(provider.requests)
    again = harness(*compare, *flags)
    assert (again.status, len(provider.requests)) == (0, paid)
    assert all(
        words in again.out for words in ("bare is worse than quick", "Without outages", "44 finished runs reused")
    )


def test_a_pipe_that_closes_early_does_not_cost_the_report(command):
    write_suite("plain")
    with started(*command[1], "--variant", "bare", "--variant", "quick.toml", "--html", "r.html") as process:
        process.stdout.close()
        process.wait(90)
    assert "inconclusive" in Path("r.html").read_text()


def test_a_fault_for_a_tool_without_a_name_is_refused(command):
    write_suite("plain")
    Path("faults.toml").write_text('[[fault]]\nkind = "tool_error"\nrate = 1\ntool = ""')
    assert "fault.0.tool" in harness(*command[1], "--ablate", "--faults", "faults.toml").complaint


def test_changed_tools_are_measured_anew(command):
    provider, compare = command
    write_suite("plain")
    flags = "--variant", "bare", "--variant", "bare", "--json"
    assert [each["successes"] for each in harness(*compare, *flags).json["variants"]] == [1, 1]
    Path("tools.py").write_text(TOOLS.replace("upper", "title"))
    assert [each["successes"] for each in harness(*compare, *flags).json["variants"]] == [0, 0]
    assert len(provider.requests) == 8


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_comparison_goes_on(serve, number):
    write_suite("a", "b", "c")
    may_go_on = threading.Event()

    def answer(request):
        if len(provider.requests) == 5:
            may_go_on.wait(60)
        return request["messages"][-1]["content"].upper()

    provider = serve(answer)
    compare = "compare", "suite.jsonl", *on(provider), "--variant", "bare", "--variant", "classic", "--concurrency", 1
    with started(*compare) as process:
        wait_for(lambda: len(provider.requests) == 5)
        process.send_signal(number)
        stopped = finish(process)
    may_go_on.set()

    assert number == signal.SIGKILL or "Stopped after 4 of 6 runs" in stopped.err
    assert [each["successes"] for each in harness(*compare, "--json").json["variants"]] == [3, 3]
    assert len(provider.requests) == 7


def test_faults_are_the_same_for_each_variant(command):
    _, compare = command
    write_suite(*(f"plain{n}" for n in range(12)))
    kinds = ("tool_error", "tool_hang", "oversized_result", "provider_error")
    Path("faults.toml").write_text("".join(f'[[fault]]\nkind = "{kind}"\nrate = 0.3\n' for kind in kinds))

    done = harness(*compare, "--variant", "quick.toml", "--variant", "quick.toml", "--faults", "faults.toml", "--json")

    assert done.json["faults"] == [f"{kind} at 30%" for kind in kinds]
    met = {"quick": {}, "quick.2": {}}
    for run in the_journal().runs():
        troubles = events(run.run_id, "retry") + events(run.run_id, "context.trim")
        met[run.variant][run.task] = [getattr(each, "cause", "cap") for each in troubles]
    assert met["quick"] == met["quick.2"]
    assert {cause for causes in met["quick"].values() for cause in causes} == {"error", "timeout", "server", "cap"}


def test_ablation_shows_the_mechanism_that_matters(command):
    _, compare = command
    write_suite(*(f"flaky{n}" for n in range(10)))
    found = harness(*compare, "--variant", "quick.toml", "--ablate", "--json").json["comparisons"]
    assert [each["variant"] for each in found if each["verdict"] != "inconclusive"] == ["quick-no-tool-retries"]
    assert all(each["tasks_needed"] > 10 for each in found if each["verdict"] == "inconclusive")


def test_nothing_is_spent_on_a_bad_suite_and_a_dead_model_gives_no_verdict(command):
    provider, compare = command
    flags = "--variant", "bare", "--variant", "default"
    write_suite("a", "a")
    assert "line 2" in harness(*compare, *flags).complaint
    assert not provider.requests
    write_suite("outage")
    assert "balance" in harness(*compare, *flags).complaint
