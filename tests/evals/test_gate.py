import json
import random
from pathlib import Path
from xml.etree import ElementTree

import pytest
from scipy import stats

from harness.display.report_for_ci import as_junit, as_markdown
from harness.evals.gate import shown_worse
from harness.evals.report import Finding, Flip, Report, Side, TaskResult
from harness.statistics.differences import fall_p_value
from harness.statistics.rates import Cluster
from support.cli import harness, on
from support.provider import call, refusal


def write_suite(numbers, more=""):
    Path("suite.csv").write_text(
        "id,task,equals\n" + "".join(f"{i},say {n},{n}\n" for i, n in enumerate(numbers)) + more
    )


def sayer(request):
    """Under the prompt `wrong 4` it fails the tasks below 4, and under `down 4` the provider does."""
    messages = request["messages"]
    number = int(next(each["content"] for each in messages if each["role"] == "user").split()[1])
    mood, below, *_ = (*messages[0]["content"].split(), "")
    if mood in ("wrong", "down") and number < int(below):
        return "no" if mood == "wrong" else refusal(401, "Incorrect API key")
    return str(number)


@pytest.fixture
def provider(serve):
    return serve(sayer)


@pytest.fixture
def compare(provider):
    return lambda prompt, *flags: harness("compare", "suite.csv", *on(provider), "--instructions", prompt, *flags)


def test_20_of_20_to_12_of_20_fails_though_only_four_tasks_flipped(compare):
    write_suite(range(10))
    Path("saved.json").write_text(compare("fine", "--repeats", 2, "--json").out, "utf-16")
    flags = "--repeats", 2, "--baseline", "saved.json", "--fail-if-worse", "--junit", "j.xml", "--markdown", "s.md"

    done = compare("wrong 4", *flags, "--json", "--html", "r.html")

    assert (done.status, done.json["comparisons"][0]["verdict"]) == (1, "inconclusive")
    assert "12 of 20 runs and the baseline in 20 of 20: worse" in done.err
    summary, junit = Path("s.md").read_text(), ElementTree.parse("j.xml").getroot()
    assert (summary.splitlines()[0], summary.count("| lost |"), "say 3" in summary) == ("## Failed", 4, True)
    assert [junit.get(each) for each in ("tests", "failures", "errors")] == ["11", "5", "0"]
    assert compare("fine", *flags).status == 0

    shown = compare("wrong 4", *flags).out
    assert "Over tasks like these, default against the baseline is inconclusive" in shown
    assert "3 was lost by default: say 3\n" in shown
    assert "\nFailed: On these very tasks, default" in shown
    assert "inconclusive whether other tasks would suffer too.\nThe gate failed.\n" in shown


def test_tasks_pair_by_what_they_ask_and_expect(compare, provider):
    write_suite(range(6))
    Path("saved.json").write_text(compare("wrong 2", "--json").out, "utf-8-sig")
    write_suite([9, 3, 1, 0], "4,say 4,four\n5,say 5 please,5\n")
    done = compare("wrong 2", "--baseline", "saved.json", "--fail-if-worse", "--json")
    assert (done.status, done.json["comparisons"][0]["tasks"], done.json["flipped"]) == (0, 3, [])
    assert "3 of 6 tasks were compared with it. It has no result for 3" in done.out

    paid, saved = len(provider.requests), done.json
    write_suite([7, 8])
    assert "No task of this suite pairs" in compare("fine", "--baseline", "saved.json").complaint
    for words, content in (("earlier version", {"variants": saved["variants"]}), ("damaged", saved | {"tasks": [1]})):
        Path("saved.json").write_text(json.dumps(content))
        assert words in compare("fine", "--baseline", "saved.json").complaint
    assert len(provider.requests) == paid


def test_saving_a_baseline_says_how_good_it_is(compare):
    write_suite(range(2))
    assert compare("wrong 1", "--json").err == "harness: Success: default 1/2 50%.\n"


def test_the_floor(compare):
    write_suite(range(10))
    assert [compare("wrong 1", "--fail-under", each).status for each in ("90%", "0.91")] == [0, 1]
    assert "write 0.9 or 90%" in compare("fine", "--fail-under", "90").complaint
    assert "from 0 to 1" in compare("fine", "--fail-under", "nan").complaint


def test_the_gate_tests_every_variant_that_gets_traffic(provider):
    write_suite(range(8))
    Path("lazy.toml").write_text('instructions = "wrong 6"')
    Path("app.py").write_text(
        "from harness import Agent, Model\n"
        f"old = Agent(Model('scripted', base_url={provider.url!r}), name='old')\n"
        "new = old.replace(name='new', variant={'default': 1, 'lazy.toml': 9, 'bare': 0}, rollback=True)\n"
        "lazy_first = new.replace(variant={'lazy.toml': 1, 'default': 9})"
    )

    def gate(agent, *flags):
        done = harness("compare", "suite.csv", "--json", "--fail-under", 0.9, "--agent", f"app.py:{agent}", *flags)
        return done.status, {each["name"]: each["successes"] for each in done.json["variants"]}, done.err

    assert gate("new")[:2] == gate("lazy_first")[:2] == (1, {"default": 8, "lazy": 2})
    assert gate("old", "--agent", "app.py:new")[:2] == (1, {"old": 8, "new": 8, "new+lazy": 2})
    status, _, said = gate("new", "--variant", "default")
    assert (status, "lazy gets some of the agent's traffic, and was not tested" in said) == (0, True)


def test_an_outage_is_neither_worse_nor_a_pass(compare):
    write_suite(range(10))
    Path("saved.json").write_text(compare("fine", "--json").out)
    gate = "--baseline", "saved.json", "--fail-if-worse", "--fail-under", 0.9, "--junit", "j.xml", "--markdown", "s.md"
    for prompt in ("down 8", "down 10"):
        done, summary = compare(prompt, *gate), Path("s.md").read_text()
        assert (done.status, summary.splitlines()[0]) == (2, "## Could not run")
        assert "is worse" not in done.out + summary
        assert ElementTree.parse("j.xml").getroot().get("failures") == "0"
    Path("down.toml").write_text('instructions = "down 8"')
    assert compare("fine", "--variant", "default", "--variant", "down.toml", "--fail-if-worse").status == 2


def test_a_failing_grader_is_neither(compare):
    Path("checks.py").write_text("def broken(answer):\n    raise OSError('no database')")
    Path("suite.csv").write_text("task,check\nsay 1,checks.py:broken\n")
    assert compare("fine", "--fail-under", 0.9).status == 2


def test_two_copies_of_a_project_each_get_their_own_modules(provider):
    write_suite(range(8))
    for folder, prompt in (("old", "fine"), ("new", "wrong 7")):
        Path(folder).mkdir()
        Path(folder, "prompts.py").write_text(f"PROMPT = {prompt!r}")
        Path(folder, "app.py").write_text(
            "from harness import Agent, Model\nfrom prompts import PROMPT\n"
            f"agent = Agent(Model('scripted', base_url={provider.url!r}), name='support', instructions=PROMPT)"
        )
    compare = "compare", "suite.csv", "--json", "--fail-if-worse", "--agent", "old/app.py:agent", "--agent"

    done = harness(*compare, "new/app.py:agent")
    found = {each["name"]: each["successes"] for each in done.json["variants"]}
    assert (done.status, found) == (1, {"old/app.py:agent": 8, "new/app.py:agent": 1})
    assert "against itself" not in done.out
    assert "twice" not in done.err
    twice = harness(*compare, "old/app.py:agent")
    assert (twice.status, len(twice.json["variants"]), "against itself" in twice.out) == (0, 2, True)


def test_an_edit_to_a_module_that_a_tool_imports_is_run_anew(serve):
    provider = serve(lambda request: request.results[-1] if request.results else call("look", {}))
    write_suite([1])
    Path("tools.py").write_text("import stock\ndef look() -> str:\n    'Look.'\n    return stock.VALUE")
    for value, status in (("1", 0), ("none", 1)):
        Path("stock.py").write_text(f"VALUE = {value!r}")
        assert harness("compare", "suite.csv", *on(provider), "--tools", "tools.py", "--fail-under", 1).status == status


@pytest.mark.parametrize(("tasks", "repeats"), [(20, 1), (10, 2), (5, 4)])
def test_the_same_fall_fails_however_the_runs_are_laid_out(tasks, repeats):
    pairs = [(Cluster(repeats * (n >= tasks * 0.4), repeats), Cluster(repeats, repeats)) for n in range(tasks)]
    assert shown_worse({"new": pairs}) == {"new"}
    assert shown_worse({"new": [each[::-1] for each in pairs]}) == set()


@pytest.mark.parametrize(("tasks", "new", "old"), [(20, 1, 1), (10, 2, 2), (5, 10, 10), (30, 5, 1), (30, 1, 5)])
def test_equal_agents_seldom_fail(tasks, new, old):
    dice, failed = random.Random(tasks * new), 0
    for trial in range(200):
        eases = [dice.betavariate(0.4, 0.4) if trial % 2 else 0.9 for _ in range(tasks)]
        pairs = [tuple(Cluster(sum(dice.random() < p for _ in range(k)), k) for k in (new, old)) for p in eases]
        failed += bool(shown_worse({"new": pairs}))
    assert failed <= 0.05 * 200


def test_the_test_on_runs_is_fishers_for_one_task_and_mcnemars_for_one_repeat():
    fisher = stats.fisher_exact([[3, 7], [6, 2]], alternative="less").pvalue
    assert fall_p_value([(Cluster(3, 10), Cluster(6, 8))]) == pytest.approx(fisher)
    pairs = [(Cluster(0, 1), Cluster(1, 1))] * 11 + [(Cluster(1, 1), Cluster(0, 1))] * 3
    assert fall_p_value(pairs) == pytest.approx(stats.binomtest(3, 14, alternative="less").pvalue)


def test_what_a_model_wrote_stays_text_and_the_summary_stays_small():
    odd = "\0\x1b[31m\ud800\uffff]]></code><script> | ![x](http://a.example) @all `\n# big " + "&" * 5000
    tasks = [TaskResult("new", f"{n}{odd}", "", odd, 0, 1, 0, 0, "r", "t", odd) for n in range(150)]
    side = Side(0, 1, "r", "t", odd)
    flips = [Flip(each.id, "new", "old", -1, side, side) for each in tasks]
    report = Report(odd, True, 1, [], [], flips, notes=[odd], tasks=tasks, gate=[Finding("floor", "failed", odd)])

    assert ElementTree.fromstring(as_junit(report).encode()).get("failures") == "151"
    summary = as_markdown(report)
    assert len(summary.encode()) < 65_536
    assert not any(each in summary for each in ("<script", "](", "http:", "@", "all `", "\n# ", "\x1b", "\0"))
    assert {line.count("|") for line in summary.splitlines() if line.startswith("| lost")} == {8}
