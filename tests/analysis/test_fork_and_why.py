import json
from pathlib import Path

import pytest

from support.cli import harness, on
from support.provider import call
from support.telemetry import events, the_journal

TOOLS = '''
from pathlib import Path
from harness import tool

@tool(idempotent=True)
def rate() -> str:
    """Get the rate."""
    return Path("rate").read_text()

@tool
def pay(amount: str) -> str:
    """Pay."""
    with open("paid", "a") as file:
        print(amount, file=file)
    return f"paid {amount}"
'''


def payer(request):
    if "tools" not in request or (request.results and "Error" in request.results[0]):
        return "I could not."
    return [call("rate"), call("pay", {"amount": (request.results or [""])[0]}), *request.results[1:]][
        len(request.results)
    ]


@pytest.fixture
def flags(serve):
    Path("tools.py").write_text(TOOLS)
    Path("rate").write_text("5")
    provider = serve(payer)
    return provider, (*on(provider), "--tools", "tools.py", "--instructions", "Be exact.")


def paid():
    return Path("paid").read_text().split() if Path("paid").exists() else []


def test_a_fork_takes_its_edits_warns_of_writes_and_leaves_the_original(flags):
    provider, agent = flags
    harness("run", "Pay.", *agent, "--run-id", "r")
    original = str(events("r")), the_journal().get("r")

    same = harness("fork", "r", "--step", 2, "--json")
    assert (same.status, same.json["output"], paid()) == (0, "paid 5", ["5"])
    assert "may repeat a write: pay" in same.err
    assert provider.requests[3] == provider.requests[1]

    edited = harness("fork", "r", "--step", 2, "--result", 9, "--task", "Pay now.", "--variant", "bare", "--json").json
    assert (edited["output"], paid()) == ("paid 9", ["5", "9"])
    assert provider.requests[-1].text.startswith("Be exact.\nPay now.")
    assert harness("replay", edited["run_id"]).out == "identical\n"
    fork = the_journal().get(edited["run_id"])
    assert (fork.origin, fork.variant, fork.parent_run) == ("fork", "bare", "r")

    harness(
        "fork", "r", "--step", 2, "--edit", "--allow-writes", env={"EDITOR": "sed -i s/exact/quick/", "VISUAL": None}
    )
    assert (provider.requests[-1]["messages"][0]["content"], paid()) == ("Be quick.", ["5", "9", "5"])
    assert "steps 1 to 3, not 4" in harness("fork", "r", "--step", 4).complaint
    assert (str(events("r")), the_journal().get("r")) == original


def test_a_failed_read_is_proved_but_no_write_runs_unless_allowed(flags):
    _, agent = flags
    Path("rate").unlink()
    harness("run", "Pay.", *agent, "--variant", "bare", "--run-id", "r")
    Path("rate").write_text("5")

    inheriting = harness("fork", "r", "--step", 2, "--json").json["run_id"]
    assert [harness("why", inheriting, "--json").json[key] for key in ("blame", "evidence")] == ["tool", None]
    assert "unrecovered_fault" in harness("why", "r").out
    guarded = harness("why", "r", "--prove", "--json")
    assert "10 forks" in guarded.err
    assert (guarded.json["proof"]["settled"], guarded.json["proof"]["changed"]["left_out"], paid()) == (False, 5, [])
    proof = harness("why", "r", "--prove", "--allow-writes", "--json").json["proof"]
    assert (proof["control"]["successes"], proof["changed"]["successes"], proof["settled"]) == (0, 5, True)


def test_a_limit_that_cut_progress_is_proved(serve):
    Path("tools.py").write_text(TOOLS)
    Path("rate").write_text("5")
    harness(
        "run",
        "Rate?",
        *on(serve(lambda r: "5" if r.results else call("rate"))),
        "--tools",
        "tools.py",
        "--max-steps",
        1,
    )
    told = harness("why", "last", "--prove").out
    assert all(
        words in told for words in ("0 of 5 succeeded unchanged", "5 of 5 succeeded with max_steps", "settles it")
    )


def test_a_cut_is_proved_with_the_suites_grade_and_collected_as_a_case(serve):
    Path("tools.py").write_text(TOOLS)
    Path("rate").write_text("filler " * 2000 + "needle")
    Path("suite.csv").write_text("id,task,equals\nfind,Find it.,found")
    provider = serve(lambda r: ("found" if "needle" in r.text else "lost") if r.results else call("rate"))
    harness("compare", "suite.csv", *on(provider), "--tools", "tools.py", "--variant", "bare", "--variant", "classic")

    (group,) = harness("cases", "--json", "-o", "cases.jsonl").json
    proof = harness("why", group["runs"][0], "--prove", "--json").json["proof"]
    assert (proof["change"], proof["control"]["successes"], proof["settled"]) == ("the cut undone", 0, True)
    row = json.loads(Path("cases.jsonl").read_text())
    assert (row["task"], row["equals"]) == ("Find it.", "found")
